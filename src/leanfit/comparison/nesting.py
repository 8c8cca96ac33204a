"""Passing groups and weights on to the searches and pipelines inside a model."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import leanfit
from leanfit._core.arrays import Ints
from leanfit._core.folds import given_folds, shuffled_folds
from leanfit.formula.responses import fits_survival

_USUAL_FOLDS = 5


def set_inner_folds(model: Any, codes: Ints, groups: Any) -> None:
    """Give each search in `model` folds that suit the classes and groups of its training rows."""
    searches = _searches(model)
    counts = np.bincount(codes)
    n_groups = len(codes) if groups is None else len(pd.unique(groups))
    # Censored rows may be few or absent, and no fold needs one.
    counts = counts[1:] if fits_survival(model) else counts
    most = max(2, min(int(counts[counts > 0].min()), n_groups))
    for search in searches:
        is_number = search.cv is None or isinstance(search.cv, Integral)
        n_folds = min(int(search.cv or _USUAL_FOLDS), most) if is_number else 0
        if groups is None:
            if is_number and isinstance(search, leanfit.FSACV):
                search.cv = n_folds
        elif len(_searches(search)) > 1:
            raise ValueError("A search inside another cannot keep the groups together. Use one.")
        elif is_number:
            seed = getattr(search, "random_state", 0)
            search.cv = shuffled_folds(n_folds, np.arange(len(codes)), codes, groups, seed)
        else:
            search.cv = given_folds(search.cv, codes[:, None], codes, groups)


def weight_arguments(model: Any) -> list[str]:
    """Name the arguments of `fit` that take weights: in a pipeline, those of each step that can."""
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return ["sample_weight"]
    *earlier, last = ((name, step) for name, step in model.steps if hasattr(step, "fit"))
    steps = [*(each for each in earlier if has_fit_parameter(each[1], "sample_weight")), last]
    return [f"{name}__{each}" for name, step in steps for each in weight_arguments(step)]


def _searches(model: Any) -> list[Any]:
    """List the estimators in `model`, itself among them, that cross-validate."""
    parts = [model, *model.get_params().values()]
    return [each for each in parts if hasattr(each, "fit") and hasattr(each, "cv")]
