"""Leave-one-out probabilities of a fitted classifier, in closed form or by refitting."""

from typing import Any

import numpy as np
from sklearn.base import clone

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import Progress, tracked
from leanfit.discriminant.data import LabelledRows
from leanfit.discriminant.densities import softmax
from leanfit.discriminant.leave_one_out import densities_without_class, left_out_densities
from leanfit.discriminant.model import Model, log_priors
from leanfit.discriminant.moments import Moments, class_moments
from leanfit.discriminant.pooling import Pooling


def check_training_rows(data: LabelledRows, fitted: Moments, n_jobs: int | None) -> None:
    """Refuse rows other than those the model was fitted on, which it could not remove."""
    given = class_moments(data, pooled=True, n_jobs=n_jobs)
    weights = fitted.class_weights
    same = np.array_equal(given.classes, fitted.classes) and np.allclose(
        given.class_weights, weights, atol=0
    )
    if same:
        squares = sum(scatter.diagonal() for scatter in fitted.scatters)
        margins = 1e-6 * np.sqrt(squares / weights.sum()) + 1e-13 * np.abs(fitted.means)
        same = bool((np.abs(given.means - fitted.means) <= margins).all())
    if not same:
        raise ValueError(
            "leave_one_out needs the X, y and sample_weight that the model was fitted on, and "
            "these differ. For new rows use predict_proba."
        )


def closed_form(
    model: Model, rule: str, data: LabelledRows, codes: Ints, n_jobs: int | None
) -> Floats:
    """Remove each row from the fitted means and covariances."""
    values, pooling = data.table.values, model.pooling
    left_out = pooling.weights_left_out(data.row_weights)
    scores = np.empty((len(model.priors), len(codes)))
    if not (counted := left_out > 0).all():
        scores[:, ~counted] = model.scorer(rule, np.ones(len(scores)))(values[~counted])
    alone = counted & pooling.empties_class(codes, left_out)
    for row in np.flatnonzero(alone):
        scores[:, [row]] = densities_without_class(model, rule, values[[row]], codes[row])

    removable = np.flatnonzero(counted & ~alone)
    rows = slice(None) if len(removable) == len(codes) else removable
    removal = pooling.removal(codes[rows], left_out[rows])
    [scores[:, rows]], is_singular = left_out_densities(
        model, [rule], values[rows], removal, n_jobs
    )
    if is_singular.any():
        raise ValueError(
            f"Without row {data.table.row_label(removable[is_singular.argmax()])} the covariance "
            "is singular. Fit with shrinkage='auto'."
        )
    scores += log_priors(pooling.frequencies)
    return np.ascontiguousarray(softmax(model.posterior_scores(scores, rule, model.priors)).T)


def by_refitting(
    estimator: Any, pooling: Pooling, data: LabelledRows, codes: Ints, progress: Progress
) -> Floats:
    """Fit a copy of `estimator` without each row in turn.

    Only its class priors and its reading of the weights are kept.
    """
    values, classes, weights = data.table.values, estimator.classes_, data.row_weights
    labels, left_out = data.classes[data.codes], pooling.weights_left_out(weights)
    weighting = "relative" if pooling.weighting.kind == "relative" else "counts"
    probabilities = np.zeros((len(codes), len(classes)))
    for row in tracked(range(len(codes)), len(codes), "Leave-one-out", progress):
        remaining = weights.copy()
        remaining[row] -= left_out[row]
        present = np.unique(codes[remaining > 0])
        priors = estimator.priors_[present]
        copy = clone(estimator).set_params(priors=priors / priors.sum(), weighting=weighting)
        try:
            copy.fit(values, labels, remaining)
        except ValueError as error:
            raise ValueError(f"Without row {data.table.row_label(row)}: {error}") from None
        probabilities[row, present] = copy.predict_proba(values[[row]])[0]
    return probabilities
