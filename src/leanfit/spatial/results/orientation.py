"""The user's choices of rotation and direction, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from leanfit._core.arrays import Floats
from leanfit._core.errors import listed, quoted, suggestion
from leanfit._core.options import check_choice, is_number
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.results.rotation import ROTATIONS

_DEFAULT_ROTATION = "geomin"
# A sign is clear if this share of the draws agree on it: the 95% interval excludes 0.
CLEAR_SHARE = 0.975


@dataclass(frozen=True)
class Orientation:
    """How to report the factors. It changes no linear predictor.

    Attributes
    ----------
    rotation : str or None
        A key of `ROTATIONS`, "auto", or None once the factors are known not to rotate.
    signs : tuple of (int, float)
        The position of each item in `direction`, and the sign that it should load with.
    """

    rotation: str | None = "auto"
    signs: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(cls, estimator: Any, items: "pd.Index[Any]") -> Self:
        """Check the options of `estimator` against the items."""
        rotation = check_choice("rotation", estimator.rotation, ("auto", *ROTATIONS))
        return cls(rotation, _read_direction(estimator.direction, items))

    def for_model(self, model: FactorModel) -> "Orientation":
        """Choose the default rotation, and refuse an option that this model cannot follow."""
        if self.signs and model.directions.any():
            raise ValueError(
                "The prior means already choose the factors' directions. Drop them, or direction."
            )
        if model.is_exploratory:
            return replace(self, rotation=_DEFAULT_ROTATION) if self.rotation == "auto" else self
        # One factor is the same in every rotation, and a search over n_factors may try it.
        if self.rotation not in ("auto", None) and len(model.residual_sds) > 1:
            raise ValueError(
                f"rotation is {self.rotation!r}, but the masks, residual_sd or priors tell the "
                "factors apart, so they cannot rotate. Drop those, or rotation."
            )
        return replace(self, rotation=None)

    def reflections(self, discrimination: Floats) -> Floats:
        """Return -1 for each factor that goes against its items, and 1 for the others."""
        factors, signed = self._on_main_factors(discrimination)
        totals = np.bincount(factors, signed.mean(axis=(0, 1)), discrimination.shape[-1])
        return np.where(totals < 0, -1.0, 1.0)

    def warning(self, draws: xr.Dataset) -> str | None:
        """Name the items that do not clearly load with the sign that `direction` gave them."""
        _, signed = self._on_main_factors(draws["discrimination"].to_numpy())
        is_unclear = (signed > 0).mean(axis=(0, 1)) < CLEAR_SHARE
        if not is_unclear.any():
            return None
        names = draws.indexes["item"][[item for item, _ in self.signs]][is_unclear]
        return (
            f"direction does not hold for {listed(names)}: such an item hardly measures a factor, "
            "or goes against another that was named. Name one strong item for each factor; "
            "summary() lists them."
        )

    def _on_main_factors(self, discrimination: Floats) -> tuple[Any, Floats]:
        """Return each named item's main factor, and its draws on it times the item's sign."""
        items = np.array([item for item, _ in self.signs], dtype=np.intp)
        factors = np.abs(discrimination[:, :, items].mean(axis=(0, 1))).argmax(axis=1)
        return factors, discrimination[:, :, items, factors] * [sign for _, sign in self.signs]


def _read_direction(given: Any, items: "pd.Index[Any]") -> tuple[tuple[int, float], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping | pd.Series):
        given = dict.fromkeys(given if pd.api.types.is_list_like(given) else [given], 1)
    positions = {name: position for position, name in enumerate(items)}
    for name, sign in given.items():
        if name not in positions:
            hint = suggestion(str(name), list(map(str, items))) or f"They are {listed(items)}."
            raise ValueError(f"direction names {quoted(name)}, which is no item. {hint}")
        if not is_number(sign, -1, 1) or abs(sign) != 1:
            raise ValueError(f"direction gives {quoted(name)} the sign {sign!r}. Use 1 or -1.")
    return tuple((positions[name], float(sign)) for name, sign in given.items())
