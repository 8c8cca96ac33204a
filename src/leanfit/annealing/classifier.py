"""Sparse linear classifiers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.lazy import lazy_on_chunks, score_by
from leanfit._core.options import check_choice
from leanfit._core.progress import Progress
from leanfit._core.table import Table
from leanfit._core.targets import read_labels
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.data import Response
from leanfit.annealing.losses.margins import MARGIN_LOSSES, Logistic
from leanfit.annealing.losses.multinomial import Multinomial

_MOST_CLASSES = 1000


def _gives_probabilities(model: "FSAClassifier") -> bool:
    if model.loss != "logistic":
        raise AttributeError(
            f"loss={model.loss!r} gives no probabilities. Use decision_function or loss='logistic'."
        )
    return True


class FSAClassifier(ClassifierMixin, FSAEstimator):  # type: ignore[misc]
    """A linear classifier on exactly k features, chosen by annealing.

    If the features separate the training classes, the likelihood has no maximum. The coefficients
    are then those under a weak normal prior, of standard deviation 2.5 on standardised columns.

    Parameters
    ----------
    k : int, default 10
        The number of features. With more than two classes, all share the same k.
    loss : {"logistic", "lorenz", "svm", "hinge"}, default "logistic"
        Only "logistic" gives probabilities and takes more than two classes. "lorenz" grows so
        slowly that wrong labels do little harm. "svm" is the hinge with a rounded corner.
    ridge, include, exclude, standardize, fit_intercept, weighting
        As in `FSARegressor`.
    solver, n_iter, mu, eta, cap_eta, keep_trace, n_jobs, progress
        As in `FSARegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    selected_ : ndarray of shape (k,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        For the second of two classes; with more, the rows sum to 0.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    deviance_, eta_, trace_

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 1000))
    >>> y = np.where(X[:, 7] > X[:, 500], "yes", "no")
    >>> FSAClassifier(k=2, loss="lorenz").fit(X, y).selected_
    array([  7, 500])
    """

    def __init__(
        self,
        k: int = 10,
        *,
        loss: str = "logistic",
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
        self.loss = loss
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

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        assert self._solution
        assert self._labels is not None
        return self._labels

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return the link: of the second of two classes, or one column for each of more."""
        return self.predict_link(X, offset)

    @lazy_on_chunks
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return the class of each row."""
        best = _class_scores(self._link(X, offset)).argmax(axis=1)
        return self.classes_[best]

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_chunks
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return each row's class probabilities, in the order of `classes_`."""
        return softmax(_class_scores(self._link(X, offset)), axis=1)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_chunks
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return the log of `predict_proba`, which stays finite where that underflows."""
        return log_softmax(_class_scores(self._link(X, offset)), axis=1)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of `predict`."""
        return score_by(accuracy_score, y, self.predict(X, offset), sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss == "logistic"
        return tags

    @property
    def _family_name(self) -> str:
        return "multinomial" if self._family is Multinomial else f"{self.loss} loss"

    @property
    def _link_notes(self) -> tuple[str, ...]:
        assert self._labels is not None
        if len(self._labels) > 2:
            return ()
        first, second = map(quoted, self._labels)
        link = "log-odds" if self._family is Logistic else "margin"
        return (f"The model gives the {link} of the class {second} against {first}.",)

    def _by_link(self, values: Floats) -> Floats:
        return values[0] if len(values) == 1 else values

    def _read_response(self, y: Any, table: Table, weights: Floats) -> Response:
        family = MARGIN_LOSSES[check_choice("loss", self.loss, MARGIN_LOSSES)]
        classes, codes = read_labels(y, table)
        # A class whose rows all weigh nothing is as good as absent.
        counted = np.bincount(codes, weights) > 0
        classes, codes = classes[counted], (counted.cumsum() - 1)[codes]
        _check_classes(classes, self.loss)
        needed = {code: f"the class {quoted(label)}" for code, label in enumerate(classes)}
        if len(classes) == 2:
            return Response(
                family, np.where(codes == 1, 1.0, -1.0)[None], 1, classes, codes, needed
            )
        indicators = (codes == np.arange(len(classes))[:, None]).astype(np.float64)
        return Response(Multinomial, indicators, len(classes), classes, codes, needed)


def _class_scores(link: Floats) -> Floats:
    return (np.vstack([np.zeros_like(link), link]) if len(link) == 1 else link).T


def _check_classes(classes: Array, loss: str) -> None:
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {quoted(classes[0])}. A classifier needs two.")
    if len(classes) > 2 and loss != "logistic":
        raise ValueError(
            f"Only binary classification is supported. With loss={loss!r}, y cannot have the "
            f"classes {listed(classes)}. Use loss='logistic' or a OneVsRestClassifier."
        )
    if len(classes) > _MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. "
            "If it holds measurements, use FSARegressor."
        )
