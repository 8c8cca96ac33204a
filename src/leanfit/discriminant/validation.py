"""Leave-one-out probabilities of a fitted classifier, in closed form or by refitting."""

from typing import Any

import numpy as np
from sklearn.base import clone

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import ordered_map, row_slices
from leanfit.discriminant.data import LabelledRows
from leanfit.discriminant.densities import softmax
from leanfit.discriminant.leave_one_out import (
    LeftOutRule,
    left_out_scores,
    rows_per_run,
    scores_without_class,
)
from leanfit.discriminant.model import Model
from leanfit.discriminant.moments import Moments, class_moments

# Below this share of a determinant, what a removal leaves is mostly rounding.
_SINGULAR_SLACK = 1e-12


def check_training_rows(data: LabelledRows, fitted: Moments, n_jobs: int | None) -> None:
    """Refuse rows other than those the model was fitted on, which it could not remove."""
    given = class_moments(data, pooled=True, n_jobs=n_jobs)
    same = np.array_equal(given.classes, fitted.classes) and np.allclose(
        given.counts, fitted.counts
    )
    if same:
        squares = sum(scatter.diagonal() for scatter in fitted.scatters)
        margins = 1e-6 * np.sqrt(squares / fitted.counts.sum()) + 1e-13 * np.abs(fitted.means)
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
    values, counts = data.table.values, model.densities.sizes.counts[:, 0]
    counted = np.ones(len(codes), dtype=np.bool_) if data.weights is None else data.weights > 0
    scores = np.empty((len(counts), len(codes)))
    if not counted.all():
        scores[:, ~counted] = model.scorer(rule, model.priors)(values[~counted])
    alone = counted & (counts[codes] == 1)
    for row in np.flatnonzero(alone):
        scores[:, [row]] = scores_without_class(model, rule, values[[row]], codes[row])

    left_out = LeftOutRule(rule, model.densities)
    removable = np.flatnonzero(counted & ~alone)
    runs = [removable[run] for run in row_slices(len(removable), _rows_per_run(model))]
    results = ordered_map(
        lambda rows: left_out_scores(model, left_out, values[rows], codes[rows]), runs, n_jobs
    )
    for rows, (run_scores, slack) in zip(runs, results, strict=True):
        if slack.min() < _SINGULAR_SLACK:
            raise ValueError(
                f"Without row {data.table.row_label(rows[slack.argmin()])} the covariance is "
                "singular. Fit with shrinkage='auto'."
            )
        scores[:, rows] = run_scores
    return np.ascontiguousarray(softmax(scores).T)


def by_refitting(estimator: Any, data: LabelledRows, codes: Ints, progress: Progress) -> Floats:
    """Fit a copy of `estimator` without each row in turn, keeping only its class priors."""
    values, classes = data.table.values, estimator.classes_
    weights = np.ones(len(codes)) if data.weights is None else data.weights
    labels = data.classes[data.codes]
    probabilities = np.zeros((len(codes), len(classes)))
    for row in tracked(range(len(codes)), len(codes), "Leave-one-out", progress):
        remaining = weights.copy()
        remaining[row] = max(remaining[row] - 1, 0)
        present = np.unique(codes[remaining > 0])
        priors = estimator.priors_[present]
        copy = clone(estimator).set_params(priors=priors / priors.sum())
        try:
            copy.fit(values, labels, remaining)
        except ValueError as error:
            raise ValueError(f"Without row {data.table.row_label(row)}: {error}") from None
        probabilities[row, present] = copy.predict_proba(values[[row]])[0]
    return probabilities


def _rows_per_run(model: Model) -> int:
    sizes, averaged = model.densities.sizes, model.is_averaged
    pairs = len(sizes.widths) * len(sizes.counts) ** 2 if averaged or model.rank else 0
    return rows_per_run(model.densities, pairs + averaged * sizes.n_columns**2)
