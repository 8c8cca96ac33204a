"""What a family declares, and the registry in which all of leanfit finds it by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import log_softmax, softmax

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit._core.options import check_choice
from leanfit._core.table import Table

# At this linear predictor a hinge is flat, and an exponential tail has not yet rounded to 0.
_TAIL = 30.0
# A term that has a minimum is rising again by this linear predictor.
_BEYOND_ANY_TARGET = 1e100
_LARGEST_LOG = np.log(np.finfo(np.float64).max)

FAMILIES: dict[str, type["Family"]] = {}
_Registered = TypeVar("_Registered", bound=type["Family"])


class Link(NamedTuple):
    """A link function, given by its inverse. A classifier's acts on a score for each class.

    Attributes
    ----------
    scale : str
        What a summary calls the linear predictor.
    inverse : callable
    onnx_inverse : callable
        Adds the same function to a `leanfit.export.graph.Graph`, given the name of its argument.
    log_probabilities : callable, optional
        The log of `inverse`, if that gives class probabilities.
    """

    scale: str
    inverse: Callable[[Floats], Floats]
    onnx_inverse: Callable[[Any, str], str]
    log_probabilities: Callable[[Floats], Floats] | None = None


IDENTITY = Link("mean", lambda linpred: linpred, lambda graph, linpred: linpred)
LOG = Link(
    "log mean",
    lambda linpred: np.exp(np.minimum(linpred, _LARGEST_LOG)),
    lambda graph, linpred: graph.apply("Exp", linpred),
)
LOGIT = Link(
    "log-odds",
    partial(softmax, axis=1),
    lambda graph, scores: graph.apply("Softmax", scores, axis=1),
    partial(log_softmax, axis=1),
)


class Response(NamedTuple):
    """A checked y.

    Attributes
    ----------
    family : Family
        It holds the targets of all rows.
    labels : ndarray, optional
        The classes, or the names of several responses.
    strata : ndarray of int, optional
        Groups of rows that cross-validation spreads evenly over its folds.
    needed : dict of int to str, optional
        The strata that every fit needs, and what their rows have, such as "an event".
    """

    family: "Family"
    labels: Array | None = None
    strata: Ints | None = None
    needed: dict[int, str] | None = None


class Loss(NamedTuple):
    """A mean loss and its derivatives in the linear predictor.

    Attributes
    ----------
    value : float
    gradient : ndarray of shape (K, n)
    curvature : ndarray of shape (n,)
        Never negative: the working second derivative of every output.
    hessian_times : callable, optional
        Multiplies by the true Hessian, where that is not `curvature`.
    output_curvatures : callable, optional
        Returns that Hessian's (K, n) diagonal, for outputs that matter only relative to each other.
    """

    value: float
    gradient: Floats
    curvature: Floats
    hessian_times: Callable[[Floats], Floats] | None = None
    output_curvatures: Callable[[], Floats] | None = None


class Cone(NamedTuple):
    """The changes of the linear predictor in which no entry `upper` falls below its entry `lower`.

    The margin of such a pair is the first entry less the second, and its contrast is the gradient
    of that margin. Along a change that makes no margin negative and some positive, the loss keeps
    decreasing.

    Attributes
    ----------
    shape : (K, n)
    upper, lower : ndarray of int, one for each pair
        Positions in the flattened linear predictor. The position after its last stands for 0.
    multipliers : callable or None
        Writes a gradient as minus a weighted sum of the contrasts, and returns the weights. Those
        of two opposite pairs, which together are an equality, are infinite. It is None if the
        gradient does not determine them; the loss must then be a sum of logs of sums.
    """

    shape: tuple[int, ...]
    upper: Ints
    lower: Ints
    multipliers: Callable[[Floats], Floats] | None

    def margins(self, change: Floats) -> Floats:
        """Return each pair's margin under a change of the linear predictor."""
        entries = np.append(change, 0.0)
        return entries.take(self.upper) - entries.take(self.lower)

    def contrast_sum(self, weights: Floats) -> Floats:
        """Return the weighted sum of the pairs' contrasts: the transpose of `margins`."""
        return self._totals(self.upper, weights) - self._totals(self.lower, weights)

    def degrees(self, weights: Floats) -> Floats:
        """Return, for each entry, the total weight of the pairs that it is in."""
        return self._totals(self.upper, weights) + self._totals(self.lower, weights)

    def _totals(self, positions: Ints, weights: Floats) -> Floats:
        size = self.shape[0] * self.shape[1]
        totals: Array = np.bincount(positions, weights, size + 1)
        return totals[:size].reshape(self.shape)


@dataclass(frozen=True)
class Family(ABC):
    """A kind of response with its link and loss. An instance is that loss on some rows.

    A subclass sets `name`, `title`, `task` and `link`, and defines `read` and `evaluate`. Its own
    parameters are further fields. Twice the weighted mean loss is the deviance.

    Attributes
    ----------
    name : str
        Its key in options, in model files and on the command line.
    title : str
        Its name in a summary.
    task : {"regression", "classification", "survival"} or None
        The estimator that offers it; None if only another family chooses it.
    targets : ndarray with one column for each row
    weights : ndarray of shape (n,)
        They sum to 1 and are positive; `on` makes them so.
    offset : ndarray of shape (K, n)
        The linear predictor of a model whose coefficients are all 0.
    loss_scale : float
        The loss in the user's units over this one, if `standardised` rescaled it.
    """

    targets: Floats
    weights: Floats
    offset: Floats
    loss_scale: float = field(default=1.0, kw_only=True)

    name: ClassVar[str]
    title: ClassVar[str]
    task: ClassVar[str | None]
    link: ClassVar[Link]
    # scikit-learn's tags: several responses or over two classes, and no negative y.
    multi_output: ClassVar[bool] = False
    positive_only: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = True
    # The keys of `fitted_parameters` without which a model file is refused.
    required_parameters: ClassVar[tuple[str, ...]] = ()
    is_quadratic: ClassVar[bool] = False
    # For the gradient solver: the paper's step, and the most that a row's curvature can be.
    published_step: ClassVar[float] = 1.0
    curvature_bound: ClassVar[float | None] = None
    # For inference. Only a likelihood has intervals, and only Poisson's is tested for its variance.
    is_likelihood: ClassVar[bool] = True
    may_be_overdispersed: ClassVar[bool] = False
    # What a summary calls the exponential of a coefficient, and what separation divides.
    ratio: ClassVar[str | None] = None
    separated: ClassVar[str] = "some rows from the others"

    @classmethod
    @abstractmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Check `y`, and return it with this family on all rows of `table`, at an offset of 0."""

    @abstractmethod
    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`, which includes the offset."""

    def fitted_parameters(self, linpred: Floats) -> dict[str, Any]:
        """Return the numbers and arrays that a model keeps, and saves, beside its coefficients."""
        return {}

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return that of all rows, if the weights stand for `n_rows`.

        NaN says that y has no known law. Intervals then come from the sandwich variance.
        """
        return np.nan

    @property
    def n_nuisance_parameters(self) -> int:
        """The number of parameters that AIC counts beside the coefficients."""
        return 0

    def with_expected_hessian(self, linpred: Floats) -> Loss:
        """Return the loss with Fisher's information, which a canonical link makes its Hessian."""
        return self.evaluate(linpred)

    def row_gradients(self, linpred: Floats, columns: Floats) -> Floats:
        """Return each row's (K * d, n) share of the gradient in the coefficients of d `columns`."""
        return np.concatenate(self.evaluate(linpred).gradient[:, None] * columns)

    @property
    def event_share(self) -> float | None:
        """The total weight of the events, if y has such a thing."""
        return None

    @property
    def class_shares(self) -> Floats | None:
        """The total weight of each class, if y holds classes."""
        return None

    def identified(self, coefs: Floats) -> Floats:
        """Return the coefficients to report, out of all that give the same loss as `coefs`."""
        return coefs

    def on(self, rows: Ints) -> Self:
        """Return the mean loss over some of the rows."""
        weights = self.weights[rows]
        targets, offset = self.targets.take(rows, axis=1), self.offset.take(rows, axis=1)
        return replace(self, targets=targets, weights=weights / weights.sum(), offset=offset)

    @property
    def informative_weights(self) -> Floats:
        """The weights, with 0 for any row that does not affect the loss."""
        return self.weights

    @property
    def row_blocks(self) -> Ints | None:
        """Each row's block, if the loss ignores a constant in each of several blocks of rows."""
        return None

    @cached_property
    def cone(self) -> Cone | None:
        """The recession cone, or None if the loss always has a minimum.

        This reads it from the gradient at very large linear predictors, which suits any sum of one
        term for each entry. A loss that couples entries must override it.
        """
        may_rise, may_fall = self._always_decreases(1), self._always_decreases(-1)
        return _entrywise_cone(may_rise, may_fall) if (may_rise | may_fall).any() else None

    def _always_decreases(self, sign: int) -> Bools:
        with np.errstate(all="ignore"):
            near, far = (
                sign * self.evaluate(np.full(self.offset.shape, sign * linpred)).gradient
                for linpred in (_TAIL, _BEYOND_ANY_TARGET)
            )
        return (near < 0) & ~(far > 0)

    def held_out(self, train: Ints, test: Ints) -> Callable[[Floats], float]:
        """Return the mean loss of the `test` rows, given the linear predictor of all rows."""
        family = self.on(test)
        return lambda linpred: family.evaluate(linpred[:, test]).value

    def initial_intercept(self) -> Floats:
        """Return a good intercept for a model with no features, one for each output."""
        return np.zeros(len(self.offset))

    def surrogate(self) -> "Family | None":
        """Return a loss on the same scale that screens features more reliably, if there is one."""
        return None

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Return this loss on a unit scale, and the centres and scales that take it back."""
        return self, np.zeros(len(self.offset)), np.ones(len(self.offset))

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return self

    def for_final_fit(self) -> list[Self]:
        """Return the losses to minimise in turn on a chosen support."""
        return [self]


def register(family: _Registered) -> _Registered:
    """Offer a family to the estimators, model files, ONNX export and the command line."""
    FAMILIES[family.name] = family
    return family


def family_named(option: str, name: object, task: str) -> type[Family]:
    """Return the family for `task` that an estimator's `option` names."""
    names = [key for key, family in FAMILIES.items() if family.task == task]
    return FAMILIES[check_choice(option, name, names)]


def _entrywise_cone(may_rise: Bools, may_fall: Bools) -> Cone:
    """Return the cone of a sum of terms, each in one entry of the linear predictor."""
    rising, falling = np.flatnonzero(~may_fall), np.flatnonzero(~may_rise)
    zero = np.full(len(rising) + len(falling), may_rise.size)
    upper, lower = np.append(rising, zero[len(rising) :]), np.append(zero[: len(rising)], falling)
    is_fixed = ~(may_rise | may_fall).ravel()[np.append(rising, falling)]

    def multipliers(gradient: Floats) -> Floats:
        signed = np.append(-gradient.take(rising), gradient.take(falling))
        return np.where(is_fixed, np.inf, signed)

    return Cone(may_rise.shape, upper, lower, multipliers)
