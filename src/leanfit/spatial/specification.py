"""From a checked survey, a structure and the user's priors to the sampler's model."""

import math

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.errors import quoted
from leanfit.spatial.directions import (
    leaves_rotation_free,
    only_picks_sign,
    scale_signed_entries,
    signed_entries,
)
from leanfit.spatial.parameters import AXES, spread
from leanfit.spatial.priors import LKJ, LogNormal, Normal, Priors
from leanfit.spatial.sampler.correlation import lkj_powers
from leanfit.spatial.sampler.model import Blocks, Model
from leanfit.spatial.settings import Settings
from leanfit.spatial.sites import Sites
from leanfit.spatial.structure import Structure
from leanfit.spatial.survey import Survey
from leanfit.spatial.vecchia.ordering import nearest_earlier
from leanfit.spatial.vecchia.table import RangeTable, tabulate

_TABULATED_SDS = 5
# A small survey or a lattice has few short distances, which is no evidence against a short range.
_LEAST_RANGE_SD = 0.7
_NO_TABLE = RangeTable(np.empty((0, 1), np.uint32), np.empty((4, 0), np.float32), 0.0)


def specify(survey: Survey, structure: Structure, settings: Settings) -> Model:
    """Build the model, with covariates in units of their standard deviations."""
    signs, sites, scales = survey.answers.signs, survey.rows.sites, survey.covariates.scales
    (q, n), (m, G), priors = signs.shape, structure.loadings.shape, settings.priors
    free = Blocks.zeros(n, q, m, len(scales), G, 1 if sites is None else len(sites.points))
    means, sds = free.copy(), free.copy()
    _fill_normal_priors(means, sds, priors, structure, scales, sites)
    free.flat[:] = 1
    free.items[:, 1:], free.loadings[:] = structure.discrimination, structure.loadings
    means.flat[:] *= free.flat
    centres, spreads = signed_entries(means), signed_entries(sds)
    is_exploratory = structure.treats_factors_alike and leaves_rotation_free(centres, spreads)
    # Means that only choose directions leave the prior, and turn the draws afterwards.
    scale_signed_entries(means, ~(is_exploratory | only_picks_sign(centres, spreads)))
    free.partials[:] = np.tri(m, k=-1) * (not is_exploratory)
    if priors.correlation is not None and not free.partials.any():
        raise ValueError(
            "A prior on correlation needs several factors, and a discrimination mask that tells "
            "them apart. Without one they are taken to be uncorrelated."
        )
    precisions = free.copy()
    precisions.flat[:] /= np.where(sds.flat > 0, sds.flat, np.inf) ** 2
    table = _NO_TABLE
    if sites is not None:
        sites.check_range_prior(means.ranges, sds.ranges)
        neighbours = nearest_earlier(sites.points, settings.n_neighbors)
        reach = _TABULATED_SDS * sds.ranges + 1
        limits = sites.clip_log_ranges(min(means.ranges - reach), max(means.ranges + reach))
        table = tabulate(sites.points, neighbours, *limits, settings.n_jobs)
    of_rows = np.zeros(n, np.uint32) if sites is None else sites.of_rows
    standardised = np.ascontiguousarray((survey.rows.covariates / scales).T)
    powers = lkj_powers((priors.correlation or LKJ()).eta, m)
    return Model(
        signs,
        standardised,
        of_rows,
        table,
        free,
        means,
        precisions,
        structure.residual_sds,
        powers,
        centres / spreads**2,
    )


def default_range_prior(sites: Sites) -> LogNormal:
    """Return a log-normal that ends, at 2 sds, near the median distance and at a short one.

    The short end reaches twice the spacing of close sites, below which few pairs inform the range.
    A clustered design thus allows a range within the clusters as well as one between them.
    """
    longest = sites.median_distance()
    sd = max(math.log(longest / (2 * sites.short_distance())) / 4, _LEAST_RANGE_SD)
    return LogNormal(longest / 4 * math.exp(-2 * (sd - _LEAST_RANGE_SD)), sd)


def _fill_normal_priors(
    means: Blocks,
    sds: Blocks,
    priors: Priors,
    structure: Structure,
    scales: Floats,
    sites: Sites | None,
) -> None:
    def resolved(block: str, default: Normal | LogNormal) -> Floats:
        prior = getattr(priors, block) or default
        centre, sd = (
            spread(f"The {name} of the prior on {block}", value, AXES[block], structure.labels)
            for name, value in vars(prior).items()
        )
        return np.array([np.log(centre) if isinstance(prior, LogNormal) else centre, sd])

    sds.noise[:] = 1
    means.items[:, 0], sds.items[:, 0] = resolved("easiness", Normal(0, 1.5))
    means.items[:, 1:], sds.items[:, 1:] = resolved("discrimination", Normal(0, 1))
    _check_anchors(means.items[:, 1:], structure, priors.discrimination)
    means.effects[:], sds.effects[:] = resolved("effects", Normal(0, 1 / scales)) * scales
    if sites is not None:
        counts = np.maximum(structure.loadings.sum(axis=1, keepdims=True), 1)
        means.loadings[:], sds.loadings[:] = resolved("loadings", LogNormal(0.8 / counts**0.5, 0.4))
        means.ranges[:], sds.ranges[:] = resolved("range", default_range_prior(sites))


def _check_anchors(means: Floats, structure: Structure, prior: Normal | None) -> None:
    lost = np.argwhere((means != 0) & ~structure.discrimination)
    if prior is not None and np.shape(prior.mean) == means.shape and len(lost) and np.ptp(means):
        item, factor = structure.labels["item"][lost[0, 0]], structure.labels["factor"][lost[0, 1]]
        raise ValueError(
            f"The prior on discrimination has a mean for item {quoted(item)} on factor "
            f"{quoted(factor)}, which the mask fixes at 0. Change one of them."
        )
