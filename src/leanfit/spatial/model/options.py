"""The options of a `SpatialIFA`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.errors import InputTypeError, listed, quoted, suggestion
from leanfit._core.labels import as_pandas
from leanfit._core.memory import check_memory
from leanfit._core.options import check_count, check_flag
from leanfit._core.progress import Progress, check_progress
from leanfit._core.threads import check_n_jobs
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model.parameters import AXES, Labels, as_numbers, broadcast
from leanfit.spatial.model.priors import Priors
from leanfit.spatial.model.vecchia import VecchiaOptions

N_NEIGHBORS = 15
_MOST_NEIGHBORS = 200
_MOST_CHAINS = 1000
_LIMITS = {"item": 10_000, "factor": 30, "covariate": 200, "process": 30}
# With the default loadings, this gives a factor a prior variance near 1.
_SPATIAL_RESIDUAL_SD = 0.5
# A few respondents at one address say too little about the sd of the locations' effects.
_LEAST_SHARING = 0.1
# With n_draws="auto", convergence is checked after this many draws. Beyond `_MOST_KEPT` they are
# thinned, by 2 and then by 4, so each length at which memory is full must be among these.
_ROUND_ENDS, _MOST_KEPT = (300, 500, 750, 1000, 1500, 2000, 3000, 4000), 1000


@dataclass(frozen=True)
class SpatialOptions:
    """The options that do not depend on the data.

    `center` is None if the covariates decide it, and `n_draws` if convergence does.
    """

    priors: Priors
    center: bool | None
    vecchia: VecchiaOptions
    n_chains: int
    n_warmup: int
    n_draws: int | None
    thin: int
    n_jobs: int | None
    progress: Progress

    @classmethod
    def of(cls, estimator: Any, has_coords: bool, has_covariates: bool) -> Self:
        """Check the options of `estimator`, and refuse any that this fit would not use."""
        check_n_jobs(estimator.n_jobs)
        check_progress(estimator.progress)
        priors = Priors() if estimator.priors is None else estimator.priors
        if not isinstance(priors, Priors):
            raise InputTypeError(f"priors must be a leanfit.spatial.Priors; got {priors!r}.")
        center = _flag_or_auto("center", estimator.center)
        n_neighbors = _at_most("n_neighbors", estimator.n_neighbors, _MOST_NEIGHBORS)
        if not has_coords:
            spatial = {
                "loadings": estimator.loadings,
                "n_neighbors": None if n_neighbors == N_NEIGHBORS else n_neighbors,
                "a prior on loadings": priors.loadings,
                "a prior on range": priors.range,
            }
            _refuse_unused(spatial, "coords")
        if not has_covariates:
            _refuse_unused({"center": center, "a prior on effects": priors.effects}, "covariates")
        return cls(
            priors,
            True if center is None and priors.effects is None else center,
            VecchiaOptions(n_neighbors),
            _at_most("n_chains", estimator.n_chains, _MOST_CHAINS),
            check_count("n_warmup", estimator.n_warmup, minimum=0),
            _read_n_draws(estimator.n_draws),
            check_count("thin", estimator.thin),
            estimator.n_jobs,
            estimator.progress,
        )

    @property
    def round_ends(self) -> tuple[int, ...]:
        """The draws that each chain has made at the end of each round."""
        return (self.n_draws,) if self.n_draws else _ROUND_ENDS

    @property
    def most_draws(self) -> int:
        """The most draws that each chain keeps."""
        return self.n_draws or _MOST_KEPT

    def check_memory(self, survey: Survey, structure: "FactorStructure") -> None:
        """Refuse more draws than memory holds."""
        (q, n), (m, G) = survey.answers.shape, structure.loadings.shape
        n_locations = 0 if survey.rows.locations is None else len(survey.rows.locations.points)
        by_item = int(survey.n_levels.max()) - 1 + m + len(structure.item_covariates)
        n_parameters = q * by_item + m * (len(survey.covariates.names) + G + m)
        by_location = G + m * structure.has_location_effects
        # Identifying and describing the parameters takes a few copies of them.
        n_bytes = 4 * (m * n + by_location * n_locations) + 3 * 8 * n_parameters
        n_chains, n_draws = self.n_chains, self.most_draws
        check_memory(
            n_chains * (n_draws * n_bytes + 8 * (G + 2) * n_locations * self.vecchia.n_neighbors),
            f"{n_chains} chains of {n_draws:,} draws for {n:,} respondents",
            "Lower n_draws, and raise thin to sample for as long.",
        )


@dataclass(frozen=True, eq=False)
class FactorStructure:
    """Which items measure which factors and which processes drive them, with each axis's labels.

    `item_covariates` are the positions of the covariates that also act on the items directly.
    """

    labels: Labels
    discrimination: Bools
    loadings: Bools
    residual_sds: Floats
    item_covariates: Ints
    has_location_effects: bool

    @classmethod
    def of(cls, estimator: Any, survey: Survey) -> Self:
        """Check the masks of `estimator` against the survey."""
        m = check_count("n_factors", estimator.n_factors)
        factors = _columns(estimator.discrimination, m)
        if estimator.loadings is None:
            processes = pd.RangeIndex(0) if survey.plane is None else factors
        else:
            count = np.shape(estimator.loadings)[1] if np.ndim(estimator.loadings) == 2 else 1
            processes = _columns(estimator.loadings, count)
        priors = estimator.priors or Priors()
        item_covariates = _read_item_effects(estimator.item_effects, survey.covariates.names)
        if priors.item_effect_sd is not None and not len(item_covariates):
            raise ValueError("A prior on item_effect_sd needs item_effects. Name some, or drop it.")
        labels = {
            "respondent": survey.rows.labels,
            "item": survey.items,
            "threshold": pd.RangeIndex(survey.n_levels.max() - 1),
            "factor": factors,
            "other_factor": factors,
            "covariate": survey.covariates.names,
            "item_covariate": survey.covariates.names[item_covariates],
            "process": processes,
        }
        for axis, limit in _LIMITS.items():
            _at_most(f"The {axis} count", len(labels[axis]), limit, minimum=0)
        everything = np.ones((len(survey.items), m))
        discrimination = _mask("discrimination", estimator.discrimination, everything, labels)
        loadings = _mask("loadings", estimator.loadings, np.eye(m, len(processes)), labels)
        sds = np.where(loadings.any(axis=1), _SPATIAL_RESIDUAL_SD, 1.0)
        if estimator.residual_sd is not None:
            sds = broadcast("residual_sd", estimator.residual_sd, ("factor",), labels)
        return cls(
            labels,
            discrimination,
            loadings,
            as_numbers("residual_sd", sds, positive=True),
            item_covariates,
            _read_location_effects(estimator.location_effects, priors, survey),
        )

    @property
    def shares_processes(self) -> bool:
        """Whether some process drives several factors."""
        return bool((self.loadings.sum(axis=0) > 1).any())

    @property
    def treats_factors_alike(self) -> bool:
        """Whether there are several factors, and nothing here tells them apart."""
        m, G = self.loadings.shape
        is_plain = G == 0 or np.array_equal(self.loadings, np.eye(m))
        return bool(
            m > 1 and is_plain and self.discrimination.all() and not np.ptp(self.residual_sds)
        )


def _read_item_effects(given: Any, names: "pd.Index[Any]") -> Ints:
    """Return the positions of the named covariates, in order. True names them all."""
    if given is None or given is False:
        return np.empty(0, np.intp)
    if given is True:
        chosen = list(names)
    elif isinstance(given, Mapping) or np.ndim(given) > 1:
        raise InputTypeError(f"item_effects must be a list of covariates' names; got {given!r}.")
    else:
        chosen = list(given) if pd.api.types.is_list_like(given) else [given]
    if not len(names) and (chosen or given is True):
        _refuse_unused({"item_effects": given}, "covariates")
    for name in chosen:
        if isinstance(name, bool | np.bool_) or name not in list(names):
            hint = suggestion(str(name), list(map(str, names))) or f"They are {listed(names)}."
            raise ValueError(f"item_effects names {quoted(name)}, which is no covariate. {hint}")
    return np.flatnonzero([name in chosen for name in names])


def _read_location_effects(given: Any, priors: Priors, survey: Survey) -> bool:
    """Tell whether each location has effects of its own."""
    wanted, locations = _flag_or_auto("location_effects", given), survey.rows.locations
    if priors.location_sd is not None and wanted is False:
        raise ValueError("A prior on location_sd needs location effects. Allow them, or drop it.")
    asked = {"location_effects": wanted or None, "a prior on location_sd": priors.location_sd}
    if locations is None:
        _refuse_unused(asked, "coords")
        return False
    sharing = (np.bincount(locations.of_rows)[locations.of_rows] > 1).mean()
    if not sharing:
        _refuse_unused(asked, "coords that several respondents share")
    if wanted is None:
        return bool(sharing >= _LEAST_SHARING) or priors.location_sd is not None
    return wanted


def _flag_or_auto(name: str, value: Any) -> bool | None:
    return None if isinstance(value, str) and value == "auto" else check_flag(name, value)


def _read_n_draws(value: Any) -> int | None:
    if not isinstance(value, str):
        return check_count("n_draws", value)
    if value != "auto":
        raise ValueError(f"n_draws must be 'auto' or a whole number; got {value!r}.")
    return None


def _columns(mask: Any, count: int) -> "pd.Index[Any]":
    mask = as_pandas(mask)
    is_named = isinstance(mask, pd.DataFrame) and mask.shape[1] == count and mask.columns.is_unique
    return mask.columns if is_named else pd.RangeIndex(count)


def _mask(name: str, given: Any, default: Floats, labels: Labels) -> Bools:
    if given is None:
        return default > 0
    rows, columns = AXES[name]
    shape = np.shape(given)
    if (*shape, 1)[:2] != default.shape or not default.size:
        raise ValueError(
            f"{name} has shape {shape}, but needs {default.shape}: a row for each {rows}, and a "
            f"column for each {columns}."
        )
    mask = broadcast(name, given, AXES[name], labels)
    if (faulty := ~np.isin(mask, (0, 1))).any():
        raise ValueError(
            f"{name} is a mask of 0 and 1, but holds {listed(np.unique(mask[faulty]))}. Values "
            "belong in priors or initial."
        )
    if (unused := mask.sum(axis=0) == 0).any():
        raise ValueError(
            f"In {name}, {columns} {listed(labels[columns][unused])} has no {rows}. Give it one, "
            "or leave it out."
        )
    return mask > 0


def _at_most(name: str, value: Any, limit: int, minimum: int = 1) -> int:
    if check_count(name, value, minimum) > limit:
        raise ValueError(f"{name} is {value:,}, and the limit is {limit:,}.")
    return int(value)


def _refuse_unused(options: dict[str, Any], needed: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"The model has {given[0]}, so fit needs {needed}. Pass them, or drop it.")
