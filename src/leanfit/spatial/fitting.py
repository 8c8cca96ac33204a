"""From a checked survey to its posterior."""

from functools import partial
from typing import Any

from numpy.random import Generator

from leanfit.spatial.directions import scale_signed_entries
from leanfit.spatial.identification import identify
from leanfit.spatial.pilot import oriented_start
from leanfit.spatial.posterior import Posterior
from leanfit.spatial.sampler.run import sample
from leanfit.spatial.settings import Settings
from leanfit.spatial.specification import specify
from leanfit.spatial.starts import read_initial, start_state
from leanfit.spatial.structure import Structure
from leanfit.spatial.survey import Survey


def fit_posterior(
    survey: Survey, structure: Structure, settings: Settings, initial: Any, rng: Generator
) -> Posterior:
    """Specify the model, choose a start, sample, and give all draws one orientation."""
    settings.check_memory(survey, structure)
    model, scales = specify(survey, structure, settings), survey.covariates.scales
    given = read_initial(initial, model, structure.labels, scales)
    if structure.shares_processes:
        oriented, signs = oriented_start(survey, structure, settings, rng)
        scale_signed_entries(model.means, signs)
        given = oriented | given
    start = partial(start_state, model, given)
    draws = sample(model, start, settings.schedule, rng, settings.n_jobs, settings.progress)
    identify(draws, model)
    return Posterior.of(draws, model, structure.labels, scales)
