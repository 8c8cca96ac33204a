"""The summary of a fitted classifier."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.summary import Summary
from leanfit._core.table import column_names
from leanfit.discriminant.model import Model
from leanfit.symmetry.covariance import frontend


def summarise(estimator: Any, model: Model) -> Summary:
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
    if model.densities.shares_covariance:
        axes = estimator.get_feature_names_out()
        tables["coefficients"] = pd.DataFrame(estimator.scalings_, index=names, columns=axes)
        tables["discriminants"] = pd.DataFrame(
            [estimator.explained_variance_ratio_], index=["share of trace"], columns=axes
        )

    structures = [covariance.structure for covariance in model.covariances]
    labelled = dict(zip(classes, structures, strict=False))
    if all(structure is structures[0] for structure in structures):
        labelled = {"all classes": structures[0]}
    title = (
        f"{type(estimator).__name__}: {counts.sum():.10g} rows, {len(names)} columns, "
        f"{len(classes)} classes, {estimator.rule} rule"
    )
    return frontend.summary_of(title, tables, labelled, model.scaling, names)
