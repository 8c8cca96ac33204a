"""Item factor analysis in short runs."""

from functools import partial

import numpy as np

from benchmarks.sweep.races import SEED, Race, file_races, plot_race, sweep
from leanfit import SpatialIFA, plot
from leanfit.datasets import make_survey

RUN = {"n_chains": 2, "n_warmup": 100, "n_draws": 100}


def sweep_surveys():
    """Two chains of 100 + 100 iterations on three factors, by households and items."""
    sizes = {
        "60 x 12": (60, 12),
        "250 x 48": (250, 48),
        "2,500 x 48": (2500, 48),
        "250 x 500": (250, 500),
    }
    return sweep(_survey_races, sizes)


def _answers(survey, n_items):
    rng = np.random.default_rng(SEED)
    mask = np.arange(n_items)[:, None] % 3 == np.arange(3)
    discrimination = mask * rng.uniform(0.6, 1.4, mask.shape)
    links = rng.normal(0, 0.5, n_items) + survey.truth["theta"] @ discrimination.T
    return links > rng.standard_normal(links.shape), mask


def _survey_races(n_households, n_items):
    survey = make_survey(n_households, random_state=SEED)
    items, mask = _answers(survey, n_items)
    place = {"coords": survey.coords, "covariates": survey.covariates}
    fits = {"no coordinates": (None, {}), "spatial": (mask, place)}
    for name, (discrimination, data) in fits.items():
        model = SpatialIFA(3, discrimination=discrimination, **RUN)
        yield Race(f"`fit`, {name}", partial(model.fit, items, **data))
    yield from _posterior_races(model, n_households)


def _posterior_races(model, n_sites):
    rng = np.random.default_rng(SEED)
    sites = rng.uniform(0, 1000, (n_sites, 2))
    predict = partial(model.predict, sites, {"wealth": 0})
    yield Race("`predict`, as many new sites", predict)
    yield Race('`summary("theta")`', partial(model.summary, "theta"))
    tree = partial(model.to_arviz, log_likelihood=True)
    yield Race("`to_arviz`, log-likelihood", tree)
    yield from file_races(model)
    for draw in (plot.overview, plot.trace, plot.density, plot.interval):
        yield plot_race(draw, model)
    yield plot_race(plot.factor_map, predict())


TABLES = [sweep_surveys]
