"""The draws as labelled arrays, and choosing among them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from leanfit._core.arrays import Bools, Floats
from leanfit._core.options import check_count
from leanfit.spatial.identification import is_exploratory
from leanfit.spatial.parameters import AXES, Labels, block_named
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.run import Draws

SAMPLE = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws, how the sampler fared, and which entries of each block are estimated."""

    draws: xr.Dataset
    sample_stats: xr.Dataset
    estimated: Mapping[str, Bools]
    is_exploratory: bool

    @classmethod
    def of(cls, draws: Draws, model: Model, labels: Labels, scales: Floats) -> Self:
        """Label identified draws, with the effects in the covariates' own units."""
        blocks = _blocks(draws, model, scales)
        variables = {
            name: (SAMPLE + AXES[name], values)
            for name, (values, _) in blocks.items()
            if values.size
        }
        estimated = {
            name: np.broadcast_to(mask, values.shape[2:])
            for name, (values, mask) in blocks.items()
            if values.size and np.any(mask)
        }
        if draws.fields.size:
            variables["field"] = ((*SAMPLE, "location", "process"), draws.fields.mT)
        counts = dict(zip(SAMPLE, map(np.arange, draws.divergent.shape), strict=True))
        named = {axis: index.to_numpy() for axis, index in labels.items() if len(index)}
        stats = {
            "acceptance_rate": (SAMPLE, draws.acceptance),
            "diverging": (SAMPLE, draws.divergent),
            "n_steps": (SAMPLE, draws.n_steps),
        }
        dataset = xr.Dataset(variables, counts | named)
        return cls(dataset, xr.Dataset(stats, counts), estimated, is_exploratory(model))

    def thinned(self, burnin: int, thin: int) -> "Posterior":
        """Drop the first `burnin` draws of each chain, and keep every `thin`-th of the rest."""
        n_draws = self.draws.sizes["draw"]
        if check_count("burnin", burnin, minimum=0) >= n_draws:
            raise ValueError(f"burnin is {burnin}, but each chain has only {n_draws} draws.")
        kept = slice(burnin, None, check_count("thin", thin))
        draws, stats = self.draws.isel(draw=kept), self.sample_stats.isel(draw=kept)
        return replace(self, draws=draws, sample_stats=stats)

    def blocks(self, select: Any) -> list[str]:
        """Return the blocks that `select` names; by default, all but theta."""
        if select is None:
            return [block for block in self.estimated if block != "theta"]
        names = [select] if isinstance(select, str) or not np.iterable(select) else select
        blocks = list(dict.fromkeys(block_named("select", name) for name in names))
        if not blocks or not set(blocks) <= set(self.estimated):
            raise ValueError(
                f"select is {select!r}, but this model estimates {', '.join(self.estimated)}."
            )
        return blocks

    def scalars(self, block: str) -> tuple[list[str], Floats]:
        """Return the labels and the (chain, draw) values of each estimated entry of a block."""
        array, mask = self.draws[block], self.estimated[block]
        entries = pd.MultiIndex.from_product([array[axis].to_numpy() for axis in AXES[block]])
        names = [", ".join(map(str, entry)) for entry in entries[mask.ravel()]]
        return names, np.moveaxis(array.to_numpy(), (0, 1), (-2, -1))[mask]


def _blocks(draws: Draws, model: Model, scales: Floats) -> dict[str, tuple[Floats, Any]]:
    """Return each block's draws in the users' terms, and a mask of its estimated entries."""
    free = model.free
    effects, loadings, root = np.split(
        draws.weights, np.cumsum([len(scales), len(free.fields)]), -1
    )
    root = root / np.linalg.norm(root, axis=-1, keepdims=True)
    correlation = np.where(free.partials + free.partials.T, root @ root.mT, np.eye(len(free.noise)))
    return {
        "easiness": (draws.items[..., 0], True),
        "discrimination": (draws.items[..., 1:], free.items[:, 1:] > 0),
        "effects": (effects / scales, True),
        "loadings": (loadings, (free.loadings > 0) | is_exploratory(model)),
        "range": (np.exp(draws.log_ranges), True),
        "correlation": (correlation, free.partials > 0),
        "theta": (draws.factors.mT, True),
    }
