"""Metrics of class probabilities.

Each takes `truth`, a boolean array of shape (n_rows, n_classes) that marks each row's class, and
an array of that shape with the predictions. The losses are given for each row, so that callers
can weight them and take their standard errors.
"""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from leanfit._core.arrays import Bools, Floats

_LEAST_PROBABILITY = np.finfo(np.float64).eps


def class_indicators(labels: ArrayLike, classes: ArrayLike) -> Bools:
    """Return `truth` for some labels. The row of a label that is not in `classes` is all False."""
    labels, classes = np.asarray(labels), np.asarray(classes)
    # As objects, labels of different kinds are simply unequal, but slow to compare.
    common = None if labels.dtype.kind == classes.dtype.kind else object
    return np.asarray(labels, common)[:, None] == np.asarray(classes, common)


def log_losses(truth: Bools, probabilities: Floats) -> Floats:
    """Return minus the log of each row's probability of its class, clipped as in scikit-learn.

    Examples
    --------
    >>> log_losses(np.array([[True, False]]), np.array([[0.5, 0.5]])).round(3)
    array([0.693])
    """
    return -np.log(np.maximum((probabilities * truth).sum(axis=1), _LEAST_PROBABILITY))


def brier_scores(truth: Bools, probabilities: Floats) -> Floats:
    """Return each row's squared errors, summed over the classes.

    For two classes the sum is halved, which gives the usual score between 0 and 1.
    """
    squares = np.square(probabilities - truth).sum(axis=1)
    return squares / 2 if truth.shape[1] == 2 else squares


def auc(truth: Bools, scores: Floats, weights: Floats | None = None) -> float:
    """Return the area under the ROC curve of the second of two classes.

    For more classes, return the plain mean of each one's area against the rest. Classes that no
    row of positive weight has are left out, and if only one remains the result is NaN.
    """
    present = np.flatnonzero((truth if weights is None else truth[weights > 0]).any(axis=0))
    if len(present) < 2:
        return np.nan
    compared = present[1:] if truth.shape[1] == 2 else present
    areas = [roc_auc_score(truth[:, at], scores[:, at], sample_weight=weights) for at in compared]
    return float(np.mean(areas))
