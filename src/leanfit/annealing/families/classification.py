"""Families for classes: losses of the margin for two, and the multinomial for more.

The margin is the linear predictor times the label, written as 1 or -1.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats
from leanfit._core.compile import kernel
from leanfit._core.errors import listed, quoted
from leanfit._core.table import Table
from leanfit._core.targets import read_labels
from leanfit.annealing.families.base import (
    IDENTITY,
    LOGIT,
    Cone,
    Family,
    Loss,
    Response,
    family_named,
    register,
)

# Where a loss is flat, this much curvature keeps the Hessian invertible.
_FLAT = 1e-9
# The paper's half-width of the parabola, and a wider one with which the search recovers more.
_SVM_WIDTH, _SEARCH_WIDTH = 0.1, 0.5
# Each narrower parabola starts from the minimum under the one before.
_HINGE_WIDTHS = (0.1, 1e-2, 1e-3, 1e-4)
_MOST_CLASSES = 1000
_SEPARATED = "the classes, in all rows or in some"


@register
class Multinomial(Family):
    """The log loss of a softmax; the targets are one row of 0s and 1s for each class.

    Gradients sum to 0 over the classes, so coefficients that start centred stay so, and no class
    acts as a reference.
    """

    name, title, task, link = "multinomial", "multinomial", None, LOGIT
    published_step, curvature_bound = 20.0, 0.5
    ratio, separated = "odds ratio", _SEPARATED

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read two or more classes."""
        classes, codes = read_labels(y, table)
        # A class whose rows all have weight 0 counts as absent.
        counted = np.bincount(codes, weights) > 0
        classes, codes = classes[counted], (counted.cumsum() - 1)[codes]
        if len(classes) == 1:
            raise ValueError(f"y has only one class, {quoted(classes[0])}. A classifier needs two.")
        if len(classes) > _MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}. "
                "If it holds measurements, use FSARegressor."
            )
        targets = (codes == np.arange(len(classes))[:, None]).astype(np.float64)
        needed = {code: f"the class {quoted(label)}" for code, label in enumerate(classes)}
        return Response(cls(targets, weights, np.zeros(targets.shape)), classes, codes, needed)

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return that of all rows."""
        return -n_rows * self.evaluate(linpred).value

    @property
    def class_shares(self) -> Floats:
        """The total weight of each class."""
        return self.targets @ self.weights

    def identified(self, coefs: Floats) -> Floats:
        """Centre over the classes. The loss ignores their mean, so rounding can collect there."""
        return coefs - coefs.mean(axis=0)

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`."""
        shifted = linpred - np.maximum.reduce(linpred)
        shares, gradient, by_row = (
            np.exp(shifted),
            np.empty(shifted.shape),
            np.zeros((4, len(self.weights))),
        )
        _softmax(shifted, self.targets, self.weights, shares, gradient, by_row)
        _, own_gaps, surpluses, curvature = by_row

        def hessian_times(change: Floats) -> Floats:
            product = np.zeros(shares.shape)
            _softmax_hessian_times(shares, self.weights, change, product)
            return product

        value = float((np.log1p(surpluses) + own_gaps) @ self.weights)
        return Loss(
            value, gradient, curvature, hessian_times, lambda: shares * (1 - shares) * self.weights
        )

    @cached_property
    def cone(self) -> Cone:
        """The changes that leave each row's own class at least level with every other."""
        others, n_rows = np.flatnonzero(self.targets == 0), len(self.weights)
        own = self.targets.argmax(axis=0) * n_rows + np.arange(n_rows)
        return Cone(
            self.targets.shape, own[others % n_rows], others, partial(np.take, indices=others)
        )

    def initial_intercept(self) -> Floats:
        """Return the centred log share of each class, less its mean offset."""
        intercepts: Floats = np.log(self.class_shares) - self.offset @ self.weights
        return intercepts - intercepts.mean()


@kernel
def _softmax(
    shifted: Floats,
    targets: Floats,
    weights: Floats,
    shares: Floats,
    gradient: Floats,
    by_row: Floats,
) -> None:
    """Turn exponentials into shares, and give the gradient and the parts of each row's loss.

    All is written in the wrong classes' exponentials, so that a near-perfect fit does not cancel.
    """
    own, own_gaps, surpluses, curvature = by_row[0], by_row[1], by_row[2], by_row[3]
    for k in range(len(shares)):
        for i in range(len(weights)):
            own[i] += targets[k, i] * shares[k, i]
            own_gaps[i] -= targets[k, i] * shifted[k, i]
            surpluses[i] += (1 - targets[k, i]) * shares[k, i]
    for k in range(len(shares)):
        for i in range(len(weights)):
            scale = 1 / (own[i] + surpluses[i])
            shares[k, i] *= scale
            miss = surpluses[i] * scale
            gradient[k, i] = weights[i] * (-miss if targets[k, i] else shares[k, i])
            # The mean of the K - 1 eigenvalues of the row's Hessian that are not 0.
            rest = miss if targets[k, i] else 1 - shares[k, i]
            curvature[i] += weights[i] * shares[k, i] * rest / (len(shares) - 1)
    for i in range(len(weights)):
        surpluses[i] += own[i] - 1 if own_gaps[i] else 0.0


@kernel
def _softmax_hessian_times(
    shares: Floats, weights: Floats, change: Floats, product: Floats
) -> None:
    # The last row holds each column's mean change until it is written.
    means = product[-1]
    for k in range(len(shares)):
        for i in range(len(weights)):
            means[i] += shares[k, i] * change[k, i]
    for k in range(len(shares)):
        for i in range(len(weights)):
            product[k, i] = weights[i] * shares[k, i] * (change[k, i] - means[i])


class MarginTerms(NamedTuple):
    """Each margin's loss, derivative and working curvature, and any different true curvature."""

    losses: Floats
    derivatives: Floats
    curvatures: Floats
    true_curvatures: Floats | None = None


class MarginFamily(Family):
    """A loss whose targets are 1 or -1. With `multi_output`, more classes are multinomial."""

    task = "classification"
    link = IDENTITY._replace(scale="margin")
    is_likelihood, separated = False, _SEPARATED

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read classes, of which the second of two is written as 1."""
        response = Multinomial.read(y, table, weights)
        indicators = response.family.targets
        if len(indicators) == 2:
            signs = np.diff(indicators, axis=0)
            return response._replace(family=cls(signs, weights, np.zeros(signs.shape)))
        if not cls.multi_output:
            raise ValueError(
                f"Only binary classification is supported. With loss={cls.name!r}, y cannot have "
                f"the classes {listed(np.asarray(response.labels))}. Use loss='logistic' or a "
                "OneVsRestClassifier."
            )
        return response

    @classmethod
    def losses(cls, margins: Floats) -> Floats:
        """Return the loss of each margin."""
        no_rows = np.empty((1, 0))
        terms = cls(no_rows, no_rows[0], no_rows).terms(margins.ravel())
        return terms.losses.reshape(margins.shape)[()]

    @abstractmethod
    def terms(self, margins: Floats) -> MarginTerms:
        """Return the loss of each margin, with its derivatives."""

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`."""
        losses, derivatives, curvatures, true = self.terms(linpred[0] * self._signs)
        return Loss(
            float(losses.dot(self.weights)),
            derivatives * self._signed_weights,
            curvatures * self.weights,
            None if true is None else partial(np.multiply, true * self.weights),
        )

    @property
    def event_share(self) -> float:
        """The total weight of the second class."""
        return float(self.class_shares[1])

    @property
    def class_shares(self) -> Floats:
        """The total weight of each class."""
        return np.array([self._signs < 0, self._signs > 0]) @ self.weights

    @cached_property
    def _signs(self) -> Floats:
        return self.targets[0]

    @cached_property
    def _signed_weights(self) -> Floats:
        return self.targets * self.weights


@register
class Logistic(MarginFamily):
    """log(1 + exp(-margin))."""

    name, title, link = "logistic", "logistic loss", LOGIT
    multi_output, published_step, curvature_bound = True, 20.0, 0.25
    is_likelihood, ratio = True, "odds ratio"

    def terms(self, margins: Floats) -> MarginTerms:
        """Return the loss of each margin, with its derivatives."""
        odds = np.exp(-np.abs(margins))
        terms = MarginTerms(np.log1p(odds), odds, np.empty(odds.shape))
        _logistic_terms(margins, *terms[:3])
        return terms

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return that of all rows."""
        return -n_rows * self.evaluate(linpred).value

    def initial_intercept(self) -> Floats:
        """Return the log odds of the second class, less the mean offset."""
        first, second = self.class_shares
        return np.log(second / first) - self.offset @ self.weights


@kernel
def _logistic_terms(margins: Floats, losses: Floats, odds: Floats, curvatures: Floats) -> None:
    """Complete the losses, and turn the `odds` of the less likely class into the derivatives."""
    for i in range(len(margins)):
        likelier = 1 / (1 + odds[i])
        losses[i] -= min(margins[i], 0.0)
        curvatures[i] = odds[i] * likelier * likelier
        odds[i] = -likelier * (odds[i] if margins[i] > 0 else 1.0)


@register
@dataclass(frozen=True)
class Lorenz(MarginFamily):
    """log(1 + (1 - margin)²) below a margin of 1. It is not convex."""

    name, title = "lorenz", "lorenz loss"
    curvature_bound = 2.0
    searching: bool = False

    def terms(self, margins: Floats) -> MarginTerms:
        """Work with the curvature of a parabola above the loss, since its own can be negative."""
        shortfalls = np.maximum(1 - margins, 0)
        squares = shortfalls**2
        curvatures = np.where(margins < 1, 2 / (1 + squares), _least_curvature(margins))
        true = None if self.searching else curvatures * (1 - squares) / (1 + squares)
        return MarginTerms(np.log1p(squares), -shortfalls * curvatures, curvatures, true)

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return replace(self, searching=True)


@register
@dataclass(frozen=True)
class SmoothedHinge(MarginFamily):
    """The hinge, with its corner replaced by a parabola from 1 - `width` to 1 + `width`."""

    name, title = "svm", "svm loss"
    curvature_bound = 1 / (2 * _SVM_WIDTH)
    width: float = _SVM_WIDTH
    searching: bool = False

    def terms(self, margins: Floats) -> MarginTerms:
        """Work with the curvature of a parabola above the loss, since its own is mostly 0."""
        band = 2 * self.width
        shortfalls = np.maximum(1 + self.width - margins, 0)
        bent = np.minimum(shortfalls, band)
        least = _FLAT if self.searching else _least_curvature(margins)
        curvatures = np.where(shortfalls > 0, 1 / np.maximum(shortfalls, band), least)
        true = None if self.searching else np.where(shortfalls > band, least, curvatures)
        return MarginTerms(bent * (shortfalls - bent / 2) / band, -bent / band, curvatures, true)

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return replace(self, width=_SEARCH_WIDTH, searching=True)


@register
class Hinge(SmoothedHinge):
    """max(0, 1 - margin), reached by narrowing the parabola once the features are chosen."""

    name, title = "hinge", "hinge loss"

    @classmethod
    def losses(cls, margins: Floats) -> Floats:
        """Return the exact hinge."""
        return np.maximum(1 - margins, 0)

    def for_final_fit(self) -> list[Self]:
        """Return ever sharper hinges."""
        return [replace(self, width=width) for width in _HINGE_WIDTHS]


def _least_curvature(margins: Floats) -> Floats:
    """Return a tiny curvature that decays, so that a far outlier cannot shorten a step."""
    return _FLAT / (1 + margins**2)


def margin_loss(margins: ArrayLike, loss: str = "logistic") -> Floats:
    """Return the loss of `FSAClassifier` at each margin.

    Parameters
    ----------
    margins : array-like
        The linear predictor times the label, written as 1 or -1. A wrong prediction is negative.
    loss : {"logistic", "lorenz", "svm", "hinge"}, default "logistic"

    Examples
    --------
    >>> margin_loss([-9, 0, 2], "hinge")
    array([10.,  1.,  0.])
    >>> margin_loss([-9, 0, 2], "lorenz").round(2)
    array([4.62, 0.69, 0.  ])
    """
    family = cast(type[MarginFamily], family_named("loss", loss, "classification"))
    return family.losses(np.asarray(margins, dtype=np.float64))
