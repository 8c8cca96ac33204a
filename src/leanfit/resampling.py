"""Stability selection, for arrays and for formulas."""

from typing import Any

from leanfit._core.options import Seed
from leanfit._core.progress import Progress, check_progress
from leanfit._core.threads import check_n_jobs
from leanfit.annealing.frequencies import Stability, selection_frequencies
from leanfit.formula import Formula


def stability(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    n_pairs: int = 50,
    groups: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    strata: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    progress: Progress = "auto",
) -> Stability:
    """Count how often each term is selected in random halves of the rows.

    Each split shares out the classes, the events or the zero counts evenly, and both of its halves
    are fitted. The frequencies are no p-values.

    Parameters
    ----------
    estimator : FSARegressor, FSAClassifier, FSACox or FSACV, or a Formula of one
        It is left as it is. Its `k` should be somewhat above the number of terms that you expect.
    X, y, sample_weight, offset, strata
        As in its `fit`. For a `Formula`, X is the data frame, and the others may name columns.
    n_pairs : int, default 50
        The number of splits.
    groups : array-like of shape (n_rows,), optional
        Rows that belong together, such as one patient's, and so must share a half.
    random_state : int, Generator or None, default 0
    n_jobs : int, default -1
        Threads for the halves, or the workers of a joblib backend.
    progress : bool or "auto", default "auto"

    References
    ----------
    R. Shah and R. Samworth, "Variable selection with error control: another look at stability
    selection", Journal of the Royal Statistical Society B 75(1), 2013.

    Examples
    --------
    >>> from leanfit import FSARegressor
    >>> from leanfit.datasets import make_sparse
    >>> data = make_sparse(200, k=3)
    >>> sorted(stability(FSARegressor(k=6), data.X, data.y).selected())
    ['x19', 'x29', 'x9']
    """
    check_n_jobs(n_jobs)
    check_progress(progress)
    per_row = {"groups": groups, "sample_weight": sample_weight, "offset": offset, "strata": strata}
    if isinstance(estimator, Formula):
        estimator, X, y, extras = estimator.unwrapped(X, y, **per_row)
        per_row = dict.fromkeys(per_row) | extras
    return selection_frequencies(estimator, X, y, per_row, n_pairs, random_state, n_jobs, progress)
