"""`leanfit compare`."""

import warnings
from argparse import Namespace

from leanfit.cli.training import read_training
from leanfit.comparison import compare
from leanfit.formula.estimator import dropped_note
from leanfit.formula.training import Training


def run(options: Namespace) -> None:
    """Print each classifier's cross-validated scores, and why any could not be fitted."""
    formula, frame, extras = read_training(options, has_classes=True)
    rows = Training.of(
        formula,
        frame,
        None,
        extras,
        subset=options.subset,
        missing=options.missing,
        unseen=options.unseen,
    )
    if rows.extras or not rows.design.has_intercept:
        raise ValueError("compare takes no offset, and keeps the intercept. Change the formula.")
    if rows.n_dropped:
        warnings.warn(dropped_note(rows.n_dropped), stacklevel=1)
    results = compare(rows.X, rows.y, cv=options.cv)
    errors = results.pop("error")
    if (errors != "").all():
        raise ValueError(f"No model could be fitted. {errors.iloc[0]}")
    print(results[errors == ""].rename_axis(None).to_string(float_format="{:.3f}".format))
    for name, error in errors[errors != ""].items():
        print(f"{name} could not be fitted: {error}")
