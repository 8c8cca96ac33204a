"""The layout of the parameter vector, and reading the values that users give for its blocks."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import InputTypeError, listed
from leanfit._core.labels import as_pandas, label_order

# The labels along each axis.
Labels: TypeAlias = Mapping[str, "pd.Index[Any]"]
# This many blocks come first and hold latent variables. The rest are the global parameters.
_N_LATENT_BLOCKS = 3


class Parameters(NamedTuple):
    """A flat vector with an entry for each unknown, and a view of each block of it.

    The fields below, with their axes, are the only declaration of the layout. A *state* holds the
    parameters on their natural scale. A *position* holds them on the unconstrained scale, as do
    gradients, priors and masses. The two scales differ in the blocks below, and in the item
    and location effects, which a position holds whitened by `sampler.hierarchy`.

    =========  ==========================================  =====================================
    Block      In a state                                  In a position
    =========  ==========================================  =====================================
    processes  w                                           u, whitened by `sampler.whitening`
    residuals  v                                           e, where v = L e
    loadings   T                                           log T, or 0 where the mask is 0
    cholesky   L, where L L' is the residual covariance    artanh of the partial correlations
    =========  ==========================================  =====================================
    """

    flat: Floats
    processes: Annotated[Floats, "process", "location"]
    residuals: Annotated[Floats, "factor", "respondent"]
    location_effects: Annotated[Floats, "location_factor", "location"]
    items: Annotated[Floats, "item", "coefficient"]
    log_gaps: Annotated[Floats, "item", "gap"]
    effects: Annotated[Floats, "factor", "covariate"]
    loadings: Annotated[Floats, "factor", "process"]
    log_ranges: Annotated[Floats, "process"]
    cholesky: Annotated[Floats, "factor", "factor"]
    log_item_sds: Annotated[Floats, "item_covariate"]
    log_location_sds: Annotated[Floats, "location_factor"]

    @classmethod
    def zeros(cls, sizes: Mapping[str, int]) -> Self:
        """Allocate a vector, given the size of each axis."""
        hints = list(cls.__annotations__.values())[1:]
        return cls._filled([tuple(sizes[axis] for axis in hint.__metadata__) for hint in hints])

    @classmethod
    def _filled(
        cls, shapes: Sequence[tuple[int, ...]], lead: tuple[int, ...] = (), values: Any = 0.0
    ) -> Self:
        ends = [0, *accumulate(map(math.prod, shapes))]
        flat = np.full((*lead, ends[-1]), values, np.float64)
        blocks = zip(pairwise(ends), shapes, strict=True)
        return cls(flat, *(flat[..., i:j].reshape(lead + shape) for (i, j), shape in blocks))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled one by one, the blocks would no longer be views of `flat`.
        return self._filled, (self._shapes, self.flat.shape[:-1], self.flat)

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [block.shape[self.flat.ndim - 1 :] for block in self[1:]]

    def full(self, values: Floats | float) -> Self:
        """Return a new vector with this layout, filled with `values`."""
        return self._filled(self._shapes, self.flat.shape[:-1], values)

    def copy(self) -> Self:
        """Return the same values in new memory."""
        return self.full(self.flat)

    def global_draws(self, n_chains: int, n_draws: int) -> Self:
        """Allocate draws of the global parameters. The latent blocks are left empty."""
        shapes = [(0,)] * _N_LATENT_BLOCKS + [block.shape for block in self[1 + _N_LATENT_BLOCKS :]]
        return self._filled(shapes, (n_chains, n_draws))

    def block(self, name: str) -> Floats:
        """Return the view that holds a block, by the name that users know."""
        return getattr(self, _FIELDS.get(name, name))

    @property
    def easiness(self) -> Floats:
        """The first coefficient of each item."""
        return self.items[..., 0]

    @property
    def discrimination(self) -> Floats:
        """The next m coefficients of each item."""
        return self.items[..., 1 : 1 + self.cholesky.shape[-1]]

    @property
    def item_effects(self) -> Floats:
        """The last r coefficients of each item."""
        return self.items[..., 1 + self.cholesky.shape[-1] :]

    @property
    def signed(self) -> Floats:
        """A (q + p, m) copy of the discriminations and effects: they change sign with a factor."""
        return np.concatenate([self.discrimination, self.effects.mT], axis=-2)

    def scale_signed(self, by_factor: Floats | Bools) -> None:
        """Multiply each factor's discriminations and effects, in place."""
        self.discrimination[:] *= by_factor
        self.effects[:] *= by_factor[:, None]

    @property
    def n_latent(self) -> int:
        """The number of entries before the global parameters."""
        return sum(block.size for block in self[1 : 1 + _N_LATENT_BLOCKS])


# The blocks that users can name, in the order of the summary.
AXES = {
    "easiness": ("item",),
    "thresholds": ("item", "threshold"),
    "discrimination": ("item", "factor"),
    "effects": ("factor", "covariate"),
    "item_effects": ("item", "item_covariate"),
    "item_effect_sd": ("item_covariate",),
    "loadings": ("factor", "process"),
    "range": ("process",),
    "location_sd": ("factor",),
    "correlation": ("factor", "other_factor"),
    "theta": ("respondent", "factor"),
}
_FIELDS = {
    "gaps": "log_gaps",
    "item_effect_sd": "log_item_sds",
    "range": "log_ranges",
    "location_sd": "log_location_sds",
    "correlation": "cholesky",
}
_LETTERS = {
    "c": "easiness",
    "A": "discrimination",
    "B": "effects",
    "T": "loadings",
    "phi": "range",
    "Corr": "correlation",
}


def block_named(option: str, name: object) -> str:
    """Return the block that a name, or its letter in the literature, stands for."""
    block = _LETTERS.get(name, name) if isinstance(name, str) else None
    if block not in AXES:
        raise ValueError(
            f"{option} has the name {name!r}. Use {', '.join(AXES)}, or {', '.join(_LETTERS)}."
        )
    return str(block)


def as_numbers(what: str, value: Any, positive: bool = False) -> Floats:
    """Return an array of finite numbers."""
    try:
        numbers = np.asarray(as_pandas(value), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{what} must hold numbers ({error}).") from None
    is_valid = np.isfinite(numbers) & ((numbers > 0) | (not positive))
    if not is_valid.all():
        wanted = "finite and above 0" if positive else "finite"
        raise ValueError(f"{what} must be {wanted}; got {listed(numbers[~is_valid])}.")
    return numbers


def broadcast(what: str, value: Any, axes: tuple[str, ...], labels: Labels) -> Floats:
    """Broadcast a value over some axes, matching any labels that it has."""
    shape = tuple(len(labels[axis]) for axis in axes)
    value = as_pandas(value)
    numbers = as_numbers(what, value)
    # A single factor's values may come as a plain list.
    is_column = numbers.ndim == 1 and shape[1:] == (1,)
    covered = axes[:1] if is_column else axes[len(axes) - numbers.ndim :]
    if isinstance(value, pd.Series | pd.DataFrame) and numbers.ndim <= len(axes):
        for position, (axis, given) in enumerate(zip(covered, value.axes, strict=True)):
            numbers = numbers.take(label_order(what, given, labels[axis], axis), position)
    try:
        return np.broadcast_to(numbers[:, None] if is_column else numbers, shape).copy()
    except ValueError:
        raise ValueError(
            f"{what} has shape {numbers.shape}, but needs {shape}: {' by '.join(axes)}."
        ) from None
