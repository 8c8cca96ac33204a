"""One fit from start to end, and the record that it leaves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats
from leanfit._core.options import make_generator
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model.options import FactorStructure, SpatialOptions
from leanfit.spatial.model.specification import linked_factors, specify
from leanfit.spatial.results.autocorrelation import find_patterns
from leanfit.spatial.results.convergence import convergence_warning
from leanfit.spatial.results.identification import identify
from leanfit.spatial.results.orientation import Orientation
from leanfit.spatial.results.posterior import Posterior
from leanfit.spatial.results.prediction import PredictionOptions
from leanfit.spatial.results.summary import describe_blocks
from leanfit.spatial.results.used_priors import describe_priors
from leanfit.spatial.sampler.chains import Draws
from leanfit.spatial.sampler.rounds import sample
from leanfit.spatial.sampler.state import read_initial


@dataclass(frozen=True, eq=False)
class SpatialState:
    """A fitted `SpatialIFA`. `saved_patterns` is the result of the pattern test, from a file.

    `priors` has those that were used, in words. Files of format 1 did not record them.
    """

    posterior: Posterior
    survey: Survey
    prediction: PredictionOptions
    priors: dict[str, str]
    saved_patterns: pd.DataFrame | None = None

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """The test for spatial patterns, which runs on first use."""
        if self.saved_patterns is not None:
            return self.saved_patterns
        return find_patterns(self.posterior, self.survey, make_generator(self.prediction.seed))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The statistics of every block but theta, which a loaded model may never need."""
        return describe_blocks(self.posterior, self.posterior.blocks(None))


def fit_survey(
    survey: Survey,
    structure: FactorStructure,
    options: SpatialOptions,
    orientation: Orientation,
    initial: Any,
    rng: Generator,
) -> SpatialState:
    """Specify the model, choose initial values, sample until converged, and identify the draws."""
    options.check_memory(survey, structure)
    model, scales = specify(survey, structure, options), survey.covariates.scales
    priors = describe_priors(model, options.priors, structure.labels, scales)
    orientation = orientation.for_model(model)
    given = read_initial(initial, model, structure.labels, scales)
    if structure.shares_processes:
        from_pilot, signs = _run_pilot(survey, structure, options, rng)
        model.means.scale_signed(signs)
        given = from_pilot | given

    def identified(draws: Draws, factors: Floats) -> Posterior:
        Q = identify(draws, model, orientation, factors)
        return Posterior.of(draws, Q, model, structure.labels, scales, orientation.rotation)

    for draws in sample(model, given, options, rng):
        if options.n_draws or _has_converged(identified(draws.without_latent(), draws.factors)):
            break
    posterior = identified(draws, draws.factors)
    prediction = PredictionOptions.of(structure.residual_sds, options.vecchia, rng)
    return SpatialState(posterior, survey, prediction, priors)


def _has_converged(posterior: Posterior) -> bool:
    tables = describe_blocks(posterior, posterior.blocks(None))
    return convergence_warning(tables, posterior) is None


def _run_pilot(
    survey: Survey, structure: FactorStructure, options: SpatialOptions, rng: Generator
) -> tuple[dict[str, Floats], Floats]:
    """Find the relative signs of factors that share a process, by a short run with one each.

    The sampler's loadings are positive, so reflecting only one such factor gives another mode,
    which a chain seldom reaches or leaves. `identify` undoes these signs, which makes a loading
    negative where factors are opposed.

    Returns initial values, and -1 for each factor that they reflect against its prior means.
    """
    labels = {**structure.labels, "process": structure.labels["factor"]}
    apart = replace(structure, labels=labels, loadings=np.eye(len(structure.loadings), dtype=bool))
    priors = replace(options.priors, loadings=None, range=None, correlation=None)
    model = specify(survey, apart, replace(options, priors=priors))
    short = replace(options, n_chains=1, n_warmup=150, n_draws=100, thin=1, n_jobs=1)
    [draws] = sample(model, {}, short, rng)
    identify(draws, model, Orientation("varimax" if model.is_exploratory else None), draws.factors)
    # A prior on the loadings and prior means on a factor together fix its sign.
    is_fixed = model.is_anchored & (options.priors.loadings is not None)
    signs = _agreeing_signs(draws.processes[0].mean(axis=0), structure, is_fixed)
    return {
        "easiness": draws.parameters.easiness[0, -1],
        "discrimination": draws.parameters.discrimination[0, -1] * signs,
        "theta": draws.factors[0, -1].T * signs,
    }, signs


def _agreeing_signs(processes: Floats, structure: FactorStructure, is_fixed: Bools) -> Floats:
    """Return signs that align the processes of linked factors with their principal axis."""
    signs = np.ones(len(processes))
    for factors in linked_factors(structure.loadings):
        axis = np.linalg.eigh(np.atleast_2d(np.cov(processes[factors])))[1][:, -1]
        if axis @ is_fixed[factors] < 0:
            axis = -axis
        signs[factors] = np.where(is_fixed[factors] | (axis >= 0), 1, -1)
    return signs
