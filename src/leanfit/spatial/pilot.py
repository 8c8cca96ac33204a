"""A short run that finds in which directions factors can share a process.

The sampler's loadings are positive, so its factors that share a process rise and fall together.
Reflecting just one of them gives another mode, which no chain can reach or leave. The draws are
turned back afterwards, which makes a loading negative where factors are opposed.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats
from leanfit.spatial.identification import identify
from leanfit.spatial.sampler.model import anchored_factors, linked_factors
from leanfit.spatial.sampler.run import Schedule, sample
from leanfit.spatial.settings import Settings
from leanfit.spatial.specification import specify
from leanfit.spatial.starts import start_state
from leanfit.spatial.structure import Structure
from leanfit.spatial.survey import Survey

_SCHEDULE = Schedule(n_chains=1, n_warmup=150, n_draws=100, thin=1)


def oriented_start(
    survey: Survey, structure: Structure, settings: Settings, rng: Generator
) -> tuple[dict[str, Floats], Floats]:
    """Give each factor a process of its own, and turn the factors so that those agree.

    Returns the start, and -1 for each factor that it turns against its prior means.
    """
    labels = {**structure.labels, "process": structure.labels["factor"]}
    apart = replace(structure, labels=labels, loadings=np.eye(len(structure.loadings), dtype=bool))
    priors = replace(settings.priors, loadings=None, range=None, correlation=None)
    model = specify(survey, apart, replace(settings, priors=priors))
    draws = sample(model, partial(start_state, model, {}), _SCHEDULE, rng, 1, settings.progress)
    identify(draws, model)
    # Positive priors on the loadings and means on the factors together state the directions.
    is_held = anchored_factors(model) & (settings.priors.loadings is not None)
    signs = _agreeing_signs(draws.fields[0].mean(axis=0), structure, is_held)
    items, factors = draws.items[0, -1], draws.factors[0, -1]
    return {
        "easiness": items[:, 0],
        "discrimination": items[:, 1:] * signs,
        "theta": factors.T * signs,
    }, signs


def _agreeing_signs(fields: Floats, structure: Structure, is_held: Bools) -> Floats:
    signs = np.ones(len(fields))
    for factors in linked_factors(structure.loadings):
        main = np.linalg.eigh(np.atleast_2d(np.cov(fields[factors])))[1][:, -1]
        if main @ is_held[factors] < 0:
            main = -main
        signs[factors] = np.where(is_held[factors] | (main >= 0), 1, -1)
    return signs
