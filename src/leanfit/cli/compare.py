"""`leanfit compare`."""

from argparse import Namespace

from leanfit.cli.training import read_training
from leanfit.comparison.models import named_models
from leanfit.comparison.rows import formula_entries
from leanfit.comparison.scores import tabulate
from leanfit.comparison.validation import cross_validate
from leanfit.formula import Formula


def run(options: Namespace) -> None:
    """Print each model's cross-validated scores, and why any could not be fitted."""
    formula, frame, extras = read_training(options, has_classes=None)
    choices = {"subset": options.subset, "missing": options.missing, "unseen": "impute"}
    named = options.model and named_models(options.model)
    per_row = {"sample_weight": None, "groups": None, "strata": None} | extras
    entries, rows = formula_entries(frame, None, named, Formula(None, formula, **choices), per_row)
    scores = tabulate(cross_validate(entries, rows, options.cv), rows)
    errors = scores.pop("error")
    failed = errors[errors != ""]
    if len(failed) == len(entries):
        raise ValueError(f"No model could be fitted. {failed.iloc[0]}")
    print(scores[errors == ""].rename_axis(None).to_string(float_format="{:.3f}".format))
    for name, error in failed.items():
        print(f"{name} could not be fitted: {error}")
    if not scores["beats_base_rate"].any():
        print("No model is clearly better than the base rate, which ignores the columns.")
