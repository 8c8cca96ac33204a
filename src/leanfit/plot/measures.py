"""What the forest plot and the plot of effects take, and the scale on which they show it."""

from typing import Any

from leanfit._core.errors import InputTypeError
from leanfit._core.estimator import predictor_of
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.state import SelectionState
from leanfit.formula import Formula
from leanfit.plot.labels import literals


def selection_model(plot: str, model: Any) -> FSAEstimator:
    """Return the FSA estimator that makes a model's predictions, if it has something to draw."""
    estimator = predictor_of(model)
    if hasattr(estimator, "predict_items"):
        raise InputTypeError(
            f"{plot} needs a fitted FSA model or FSACV. For SpatialIFA, summary()['total effects'] "
            "has each covariate's effect on each item. For a response curve, plot "
            "predict_items(...).mean('site') at several values of the covariate, as the spatial "
            "guide does under 'What does a covariate do?'."
        )
    if not isinstance(estimator, FSAEstimator):
        raise InputTypeError(f"{plot} needs a fitted FSA model or FSACV; got {model!r}.")
    if not len(estimator.selected_):
        raise ValueError("This model has no features, so there is nothing to draw.")
    return estimator


def compared_classes(state: SelectionState) -> str:
    """Say which of two classes a ratio is of, as in " of ill against well"."""
    if state.family.task == "regression" or state.labels is None or len(state.labels) != 2:
        return ""
    first, second = literals(state.labels)
    return f" of {second} against {first}"


def curved_terms(model: Any) -> set[str]:
    """Name the selected terms of a formula that hold a spline or a polynomial."""
    if not isinstance(model, Formula):
        return set()
    design = model.fitted_state().compact.design
    bases = {text for text, v in design.variables.items() if not v.levels and v.labels != [v.name]}
    terms = zip(design.term_names, design.terms, strict=True)
    return {name for name, texts in terms if not bases.isdisjoint(texts)}
