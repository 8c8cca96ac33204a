"""Sparse linear and Poisson regression."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import column_or_1d

from leanfit._core.arrays import Floats
from leanfit._core.lazy import lazy_on_chunks, score_by
from leanfit._core.options import check_choice
from leanfit._core.progress import Progress
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.data import Response
from leanfit.annealing.losses.regression import LARGEST_LOG_COUNT, Gaussian, Poisson

_LARGEST_LOG = np.log(np.finfo(np.float64).max)


class FSARegressor(RegressorMixin, FSAEstimator):  # type: ignore[misc]
    """Regression on exactly k features, chosen by annealing.

    Minimises the mean loss plus ``ridge * sum(coefficients**2)``, with at most k features in use.
    With no ridge, the coefficients are those of the ordinary fit on the selected features.

    Parameters
    ----------
    k : int, default 10
        The number of features, included ones among them. At most 2000. With no ridge, a model
        has no more than the rank of X, and names the aliased columns that it left out.
    family : {"gaussian", "poisson"}, default "gaussian"
        Half the squared error, or the Poisson likelihood with a log link. A Gaussian y may have
        several columns, which then share their features.
    ridge : float, default 0
        The weight of the penalty, which spares the intercept.
    include, exclude : column positions or names, or a mask, optional
        Features that are always, or never, in the model.
    standardize : bool, default True
        Penalise and rank coefficients per standard deviation of their column, and weigh several
        responses equally. False uses the original units.
    fit_intercept : bool, default True
    weighting : {"auto", "counts", "relative"}, default "auto"
        How to read `sample_weight`. Counts say how many times each row occurs. Relative weights,
        such as a survey's, are worth (Σw)²/Σw² rows at any scale. "auto" reads whole numbers whose
        smallest positive value is 1 as counts, and all others as relative.
    solver : {"auto", "swap", "gradient"}, default "auto"
        "swap" anneals a pool of promising features and refines it by exchanges. "gradient" is the
        published algorithm. "auto" is "swap" unless `n_iter`, `mu` or `eta` is given.
    n_iter : int, optional
        The gradient solver's iterations; 500 if not given.
    mu : float, optional
        How early it drops features (see `leanfit.annealing.schedule`); 300 if not given.
    eta : float, optional
        Its step; if not given, 20 for the logistic loss and 1 for the others.
    cap_eta : bool, default True
        Lower `eta` to the largest step that is sure to descend.
    keep_trace : bool, default False
        Keep each step's coefficients, for `leanfit.plot.annealing_trace`.
    n_jobs : int, default -1
        Threads for the passes over a dense X.
    progress : bool or "auto", default "auto"

    Attributes
    ----------
    selected_ : ndarray of shape (k,)
    coef_ : ndarray of shape (n_features,) or (n_responses, n_features)
    intercept_ : float or ndarray of shape (n_responses,)
    deviance_, eta_, trace_

    References
    ----------
    A. Barbu, Y. She, L. Ding and G. Gramajo, "Feature selection with annealing for computer vision
    and big data learning", IEEE TPAMI 39(2), 2017.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 1000))
    >>> model = FSARegressor(k=2).fit(X, 3 * X[:, 7] - X[:, 500])
    >>> model.selected_, model.coef_[model.selected_]
    (array([  7, 500]), array([ 3., -1.]))
    """

    def __init__(
        self,
        k: int = 10,
        *,
        family: str = "gaussian",
        ridge: float = 0,
        include: Any = None,
        exclude: Any = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        weighting: str = "auto",
        solver: str = "auto",
        n_iter: int | None = None,
        mu: float | None = None,
        eta: float | None = None,
        cap_eta: bool = True,
        keep_trace: bool = False,
        n_jobs: int | None = -1,
        progress: Progress = "auto",
    ) -> None:
        self.k = k
        self.family = family
        self.ridge = ridge
        self.include = include
        self.exclude = exclude
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.weighting = weighting
        self.solver = solver
        self.n_iter = n_iter
        self.mu = mu
        self.eta = eta
        self.cap_eta = cap_eta
        self.keep_trace = keep_trace
        self.n_jobs = n_jobs
        self.progress = progress

    @lazy_on_chunks
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return the mean response; `predict_link` gives a Poisson model's log mean."""
        link = self.predict_link(X, offset)
        return np.exp(np.minimum(link, _LARGEST_LOG)) if self._family is Poisson else link

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the R² of `predict`."""
        return score_by(r2_score, y, self.predict(X, offset), sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.family != "poisson"
        tags.target_tags.positive_only = self.family == "poisson"
        return tags

    @property
    def _family_name(self) -> str:
        return self._family.__name__

    def _read_response(self, y: Any, table: Table, weights: Floats) -> Response:
        family = check_choice("family", self.family, ("gaussian", "poisson"))
        values = read_numbers("y", y, table)
        if family == "poisson":
            return _counts(values, table, weights)
        if values.ndim == 1:
            return Response(Gaussian, values[None])
        names = getattr(y, "columns", [f"y{number}" for number in range(values.shape[1])])
        return Response(Gaussian, values.T, len(names), np.array(list(names), dtype=object))


def _counts(values: Floats, table: Table, weights: Floats) -> Response:
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(
            f"y has {values.shape[1]} columns, and family='poisson' takes one. Fit each by itself."
        )
    counts = values if values.ndim == 1 else column_or_1d(values, warn=True)
    is_valid = (counts >= 0) & (counts < np.exp(LARGEST_LOG_COUNT))
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"y is {counts[row]:g} in row {table.row_label(row)}, but family='poisson' needs "
            "counts that are not negative, and below 2e17. Correct it, or use family='gaussian'."
        )
    if not counts @ weights:
        raise ValueError("Every count in y is 0, so there is nothing for features to explain.")
    return Response(Poisson, counts[None], strata=(counts > 0) * 1, needed={1: "a count above 0"})
