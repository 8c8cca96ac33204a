"""The options of a `SpatialIFA` that do not depend on the data's shape, checked."""

from dataclasses import dataclass
from typing import Any, Self

from leanfit._core.errors import InputTypeError
from leanfit._core.memory import check_memory
from leanfit._core.options import check_count, check_flag
from leanfit._core.progress import Progress, check_progress
from leanfit._core.threads import check_n_jobs
from leanfit.spatial.priors import Priors
from leanfit.spatial.sampler.run import Schedule
from leanfit.spatial.structure import Structure
from leanfit.spatial.survey import Survey

N_NEIGHBORS = 15
_MOST_NEIGHBORS = 200
_MOST_CHAINS = 1000


@dataclass(frozen=True)
class Settings:
    """Checked options; `center` is None where it is left to the covariates."""

    priors: Priors
    center: bool | None
    n_neighbors: int
    schedule: Schedule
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
        is_automatic = isinstance(estimator.center, str) and estimator.center == "auto"
        center = None if is_automatic else check_flag("center", estimator.center)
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
        schedule = Schedule(
            _at_most("n_chains", estimator.n_chains, _MOST_CHAINS),
            check_count("n_warmup", estimator.n_warmup, minimum=0),
            check_count("n_draws", estimator.n_draws),
            check_count("thin", estimator.thin),
        )
        if is_automatic and priors.effects is None:
            center = True
        return cls(priors, center, n_neighbors, schedule, estimator.n_jobs, estimator.progress)

    def check_memory(self, survey: Survey, structure: Structure) -> None:
        """Refuse more draws than memory holds."""
        (q, n), (m, G) = survey.answers.signs.shape, structure.loadings.shape
        n_sites = 0 if survey.rows.sites is None else len(survey.rows.sites.points)
        n_parameters = q * (1 + m) + m * (len(survey.covariates.names) + G + m)
        # Identifying and describing the parameters takes a few copies of them.
        n_bytes = 4 * (m * n + G * n_sites) + 3 * 8 * n_parameters
        n_chains, n_draws = self.schedule.n_chains, self.schedule.n_draws
        check_memory(
            n_chains * (n_draws * n_bytes + 8 * (G + 2) * n_sites * self.n_neighbors),
            f"{n_chains} chains of {n_draws:,} draws for {n:,} respondents",
            "Lower n_draws, and raise thin to sample for as long.",
        )


def _at_most(name: str, value: Any, limit: int) -> int:
    if check_count(name, value) > limit:
        raise ValueError(f"{name} is {value:,}, and the limit is {limit:,}.")
    return int(value)


def _refuse_unused(options: dict[str, Any], needed: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"The model has {given[0]}, so fit needs {needed}. Pass them, or drop it.")
