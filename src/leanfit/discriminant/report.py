"""The summary of a fitted classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.summary import Summary
from leanfit._core.table import column_names
from leanfit.covariance.report import summary_of
from leanfit.discriminant.model import DiscriminantModel


def summarise(estimator: Any, model: DiscriminantModel) -> Summary:
    """Gather a classifier's tables and notes."""
    names, classes, counts = (
        column_names(estimator),
        pd.Index(estimator.classes_),
        estimator.counts_,
    )
    whole_counts = counts.astype(np.int64) if (counts == counts.round()).all() else counts
    tables = {
        "classes": pd.DataFrame(
            {"count": whole_counts, "prior": model.priors, "shrinkage": estimator.shrinkage_},
            index=classes,
        ),
        "means": pd.DataFrame(estimator.means_.T, index=names, columns=classes),
    }
    weighting = model.pooling.weighting
    if weighting.kind == "relative":
        tables["classes"].insert(1, "effective rows", model.pooling.counts)
    if model.densities.shares_covariance:
        axes = estimator.get_feature_names_out()
        tables["coefficients"] = pd.DataFrame(estimator.scalings_, index=names, columns=axes)
        tables["discriminants"] = pd.DataFrame(
            [estimator.explained_variance_ratio_], index=["share of trace"], columns=axes
        )

    labels = list(classes) if model.estimates.structures[1:] else ["all classes"]
    n_rows = weighting.effective_rows if weighting.kind == "counts" else weighting.n_rows
    title = (
        f"{type(estimator).__name__}: {n_rows:.10g} rows, {len(names)} columns, "
        f"{len(classes)} classes, {estimator.rule} rule"
    )
    summary = summary_of(title, tables, labels, model.estimates, estimator.shrinkage, names)
    notes = *weighting.notes, _calibration_note(model, estimator.rule), *summary.notes
    return replace(summary, notes=notes)


def _calibration_note(model: DiscriminantModel, rule: str) -> str:
    if model.calibration is None:
        return "Probabilities are not calibrated."
    basis = f"leave-one-out on {model.calibration.n_scored:,} rows"
    t = model.inverse_temperatures(rule)
    if not t.size:
        return (
            f"Probabilities are the Gaussian model's: by {basis}, calibration gained nothing clear."
        )
    values = ", ".join(map("{:.3g}".format, t))
    found = f"temperatures {values} by predicted class" if t.size > 1 else f"temperature {values}"
    return f"Probabilities are calibrated by {basis}, with the inverse {found}."
