"""The draws as labelled arrays: selecting from them, and exporting them to ArviZ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats
from leanfit._core.memory import check_memory
from leanfit._core.options import check_count
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model import probit
from leanfit.spatial.model.parameters import AXES, Labels, block_named
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.model.thresholds import thresholds
from leanfit.spatial.results.rotation import unit_rows
from leanfit.spatial.sampler.chains import Draws

SAMPLE = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws, the sampler's statistics, and which entries of each block are estimated."""

    draws: xr.Dataset
    sample_stats: xr.Dataset
    estimated: Mapping[str, Bools]
    rotation: str | None

    @classmethod
    def of(
        cls,
        draws: Draws,
        Q: Floats,
        model: FactorModel,
        labels: Labels,
        scales: Floats,
        rotation: str | None,
    ) -> Self:
        """Label identified draws, with the effects in the covariates' own units.

        `Q` is what `identify` returned.
        """
        masks = _estimated_entries(model, rotation)
        blocks = _reported_blocks(draws, model, scales, masks["correlation"])
        if has_location_effects := model.free.location_effects.size > 0:
            root = Q * blocks["location_sd"][..., None, :]
            blocks["location_sd"] = np.linalg.norm(root, axis=-1)
        variables = {
            name: (SAMPLE + AXES[name], each) for name, each in blocks.items() if each.size
        }
        if draws.processes.size:
            variables["field"] = ((*SAMPLE, "location", "process"), draws.processes.mT)
        if draws.location_effects.size:
            values = draws.location_effects.mT
            variables["location_effect"] = ((*SAMPLE, "location", "factor"), values)
        if has_location_effects and rotation is not None:
            values = unit_rows(root) @ unit_rows(root).mT
            variables["location_correlation"] = (SAMPLE + AXES["correlation"], values)
        estimated = {name: mask for name, mask in masks.items() if mask.any()}
        counts = dict(zip(SAMPLE, map(np.arange, draws.divergent.shape), strict=True))
        named = {axis: index.to_numpy() for axis, index in labels.items() if len(index)}
        stats = {
            "acceptance_rate": (SAMPLE, draws.acceptance),
            "diverging": (SAMPLE, draws.divergent),
            "n_steps": (SAMPLE, draws.n_steps),
            "n_iterations": (SAMPLE, draws.n_iterations),
            "energy": (SAMPLE, draws.energy),
        }
        if "thresholds" not in variables:
            del named["threshold"]
        dataset = xr.Dataset(variables, counts | named)
        return cls(dataset, xr.Dataset(stats, counts), estimated, rotation)

    @property
    def is_exploratory(self) -> bool:
        """Whether the factors were free to rotate. `rotation` names the criterion that did so."""
        return self.rotation is not None

    def thresholds(self) -> xr.DataArray:
        """Return the (chain, draw, item, threshold) draws, also if all items are binary."""
        if "thresholds" in self.draws:
            return self.draws["thresholds"]
        return (-self.draws["easiness"]).expand_dims(threshold=[0], axis=-1).rename("thresholds")

    def item_covariates(self, covariates: Floats) -> Floats:
        """Return the columns of (row, covariate) values that `item_effects` multiplies."""
        if "item_effects" not in self.draws:
            return covariates[:, :0]
        labels = self.draws.indexes
        return covariates[:, labels["covariate"].get_indexer(labels["item_covariate"])]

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


def location_roots(draws: xr.Dataset) -> Floats:
    """Return each draw's square root of the covariance of a new location's effects."""
    sds = draws["location_sd"].to_numpy()[..., None]
    if "location_correlation" not in draws:
        return np.asarray(sds * np.eye(draws.sizes["factor"]))
    return np.asarray(sds * np.linalg.cholesky(draws["location_correlation"].to_numpy()))


def _reported_blocks(
    draws: Draws, model: FactorModel, scales: Floats, is_correlated: Bools
) -> dict[str, Floats]:
    """Return the draws of each block in `AXES`, in the user's units."""
    parameters, is_free = draws.parameters, is_correlated | is_correlated.T
    root = parameters.cholesky / np.linalg.norm(parameters.cholesky, axis=-1, keepdims=True)
    cuts = thresholds(parameters.easiness, parameters.log_gaps, model.n_levels)
    derived = {
        # Where all items are binary, the easiness says it all.
        "thresholds": cuts if model.free.log_gaps.size else cuts[..., :0],
        "effects": parameters.effects / scales,
        "item_effects": parameters.item_effects / scales[model.item_covariates],
        "item_effect_sd": np.exp(parameters.log_item_sds) / scales[model.item_covariates],
        "range": np.exp(parameters.log_ranges),
        "location_sd": np.exp(parameters.log_location_sds),
        "correlation": np.where(is_free, root @ root.mT, np.eye(len(is_free))),
        "theta": draws.factors.mT,
    }
    return {name: derived[name] if name in derived else parameters.block(name) for name in AXES}


def _estimated_entries(model: FactorModel, rotation: str | None) -> dict[str, Bools]:
    counts = model.n_levels[:, None] - 1
    derived = {
        "thresholds": (np.arange(counts.max()) < counts) & (counts > 1),
        # Rotation fills the matrix.
        "loadings": (model.free.loadings > 0) | model.is_exploratory,
        "correlation": np.tri(len(model.residual_sds), k=-1, dtype=bool) & (rotation != "varimax"),
        "theta": model.free.residuals.T > 0,
    }
    return {name: derived[name] if name in derived else model.free.block(name) > 0 for name in AXES}


def inference_data(
    posterior: Posterior, survey: Survey, log_likelihood: bool, replicates: bool, rng: Generator
) -> xr.DataTree:
    """Gather ArviZ's groups. Answers lie along one axis, which leaves out the missing ones."""
    draws, answers = posterior.draws, survey.answers
    respondents, items = (answers.T >= 0).nonzero()
    given = answers[items, respondents]
    shape = draws.sizes["chain"], draws.sizes["draw"], len(given)
    n_bytes = np.prod(shape, dtype=float) * (8 * log_likelihood + replicates)
    check_memory(n_bytes, "A value for each answer in each draw", "Raise thin.")
    logs = np.empty(shape) if log_likelihood else None
    redrawn = np.empty(shape, np.int8) if replicates else None
    A, theta = draws["discrimination"].to_numpy(), draws["theta"].to_numpy()
    cuts = posterior.thresholds().to_numpy()
    x = posterior.item_covariates(survey.rows.covariates)
    direct = draws["item_effects"].to_numpy() if x.size else A[..., :0]
    for at in np.ndindex(shape[:2]) if n_bytes else ():
        predictors = A[at] @ theta[at].T + direct[at] @ x.T
        if logs is not None:
            logs[at] = probit.log_probability(answers, predictors, cuts[at])[items, respondents]
        if redrawn is not None:
            redrawn[at] = probit.simulate(predictors, cuts[at], rng)[items, respondents]
    labels = {
        "respondent": ("answer", draws["respondent"].to_numpy()[respondents]),
        "item": ("answer", draws["item"].to_numpy()[items]),
    }
    groups = {
        "posterior": draws,
        "sample_stats": posterior.sample_stats,
        "observed_data": xr.Dataset({"answers": ("answer", given)}, labels),
    }
    counts = {axis: draws[axis] for axis in SAMPLE}
    for name, values in ("log_likelihood", logs), ("posterior_predictive", redrawn):
        if values is not None:
            groups[name] = xr.Dataset({"answers": ((*SAMPLE, "answer"), values)}, counts | labels)
    return xr.DataTree.from_dict(groups)
