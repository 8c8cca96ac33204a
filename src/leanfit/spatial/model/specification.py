"""The model as arrays: the data, the masks and the priors.

The likelihood does not change when a factor is reflected. A weak prior mean favours one sign by a
few to one at most, so it is left out of the prior and chooses the sign of the draws afterwards.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit._core.errors import quoted
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model.correlation import lkj_powers
from leanfit.spatial.model.options import FactorStructure, SpatialOptions
from leanfit.spatial.model.parameters import AXES, Parameters, broadcast
from leanfit.spatial.model.priors import LKJ, LogNormal, Normal, Priors
from leanfit.spatial.model.vecchia import VecchiaTable, tabulate

# The table of U covers the prior mean of the log range, plus or minus this many sds and 1.
_TABULATED_SDS = 5
# A small survey or a lattice has few short distances, which is no evidence against a short range.
_LEAST_RANGE_SD = 0.7
# A prior mean within this many sds of 0 still allows the other sign.
_WEAK_MEAN_SDS = 2
# Half the default sd. A narrower prior is a statement about the size too.
_NARROW_SD = 0.5
_NO_TABLE = VecchiaTable(np.empty((0, 1), np.uint32), np.empty((4, 0), np.float32), 0.0, 1.0)


class FactorModel(NamedTuple):
    """All that defines the posterior.

    Attributes
    ----------
    answers : ndarray of shape (q, n)
        Coded as in `probit`.
    n_levels : ndarray of shape (q,)
    covariates : ndarray of shape (p, n)
        In units of their standard deviations.
    item_covariates : ndarray of shape (r,)
        The rows of `covariates` that also act on the items directly.
    location : ndarray of shape (n,)
        Of each respondent.
    vecchia : VecchiaTable
    free : Parameters
        1 where a coordinate of the position is sampled. The others stay 0.
    means, precisions : Parameters
        Of the normal priors on the position. Blocks with another prior have a precision of 0.
    residual_sds, lkj_powers : ndarray of shape (m,)
    directions : ndarray of shape (q + p, m)
        The user's prior mean of each discrimination and effect, divided by its variance. Each
        factor is reported with the sign that agrees with its column. Sampling does not use them.
    """

    answers: Array
    n_levels: Ints
    covariates: Floats
    item_covariates: Ints
    location: Ints
    vecchia: VecchiaTable
    free: Parameters
    means: Parameters
    precisions: Parameters
    residual_sds: Floats
    lkj_powers: Floats
    directions: Floats

    @property
    def is_exploratory(self) -> bool:
        """Whether the factors are free to rotate."""
        return len(self.residual_sds) > 1 and not self.free.cholesky.any()

    @property
    def is_anchored(self) -> Bools:
        """For each factor, whether its priors favour one sign."""
        return np.asarray(self.means.signed.any(axis=0))


def specify(survey: Survey, structure: FactorStructure, options: SpatialOptions) -> FactorModel:
    """Build the model from checked input."""
    locations, scales = survey.rows.locations, survey.covariates.scales
    sizes = {axis: len(labels) for axis, labels in structure.labels.items()}
    sizes["coefficient"] = 1 + sizes["factor"] + sizes["item_covariate"]
    sizes["location_factor"] = sizes["factor"] * structure.has_location_effects
    sizes["gap"] = sizes["threshold"] - 1
    sizes["location"] = 1 if locations is None else len(locations.points)
    free = Parameters.zeros(sizes).full(1)
    free.discrimination[:], free.loadings[:] = structure.discrimination, structure.loadings
    free.log_gaps[:] = np.arange(sizes["gap"]) < survey.n_levels[:, None] - 2
    if options.priors.gaps is not None and not sizes["gap"]:
        raise ValueError("A prior on gaps needs an item with more than two levels. Drop it.")
    means, sds = _normal_priors(free, options.priors, structure, survey)
    directions = means.signed / sds.signed**2
    is_exploratory = structure.treats_factors_alike and _allows_rotation(means.signed, sds.signed)
    means.scale_signed(~(is_exploratory | _only_chooses_sign(means.signed, sds.signed)))
    free.cholesky[:] = np.tri(sizes["factor"], k=-1) * (not is_exploratory)
    if options.priors.correlation is not None and not free.cholesky.any():
        raise ValueError(
            "A prior on correlation needs several factors, and a discrimination mask that tells "
            "them apart. Without one they are taken to be uncorrelated."
        )
    table = _NO_TABLE
    if locations is not None:
        locations.check_range_prior(means.log_ranges, sds.log_ranges)
        covered = means.log_ranges + np.outer([-1, 1], _TABULATED_SDS * sds.log_ranges + 1)
        table = tabulate(locations, covered, options.vecchia, options.n_jobs)
    return FactorModel(
        answers=survey.answers,
        n_levels=survey.n_levels,
        covariates=np.ascontiguousarray((survey.rows.covariates / scales).T),
        item_covariates=structure.item_covariates,
        location=locations.of_rows if locations else np.zeros(sizes["respondent"], np.uint32),
        vecchia=table,
        free=free,
        means=means,
        precisions=free.full(free.flat / sds.flat**2),
        residual_sds=structure.residual_sds,
        lkj_powers=lkj_powers((options.priors.correlation or LKJ()).eta, sizes["factor"]),
        directions=directions,
    )


def default_range_prior(locations: Locations) -> LogNormal:
    """Return a log-normal that ends, at 2 sds, near the median distance and at a short one.

    The short end is twice the spacing of close locations, below which few pairs inform the range.
    A clustered design thus allows a range within the clusters as well as one between them.
    """
    longest = locations.median_distance()
    sd = max(math.log(longest / (2 * locations.short_distance())) / 4, _LEAST_RANGE_SD)
    return LogNormal(longest / 4 * math.exp(-2 * (sd - _LEAST_RANGE_SD)), sd)


def linked_factors(loading_mask: Array) -> Bools:
    """Return a mask for each set of factors that shared processes connect."""
    count, labels = connected_components(loading_mask @ loading_mask.T)
    return labels == np.arange(count)[:, None]


def _normal_priors(
    free: Parameters, priors: Priors, structure: FactorStructure, survey: Survey
) -> tuple[Parameters, Parameters]:
    """Return the means and sds on the unconstrained scale. Blocks with another prior get sd inf."""
    scales, labels = survey.covariates.scales, structure.labels
    defaults: dict[str, Normal | LogNormal] = {
        "easiness": Normal(0, 1.5),
        "gaps": LogNormal(4 / survey.n_levels, 1),
        "discrimination": Normal(0, 1),
        "effects": Normal(0, 1 / scales),
        "item_effect_sd": LogNormal(0.2 / scales[structure.item_covariates], 1),
    }
    if structure.has_location_effects:
        defaults["location_sd"] = LogNormal(0.25, 1)
    if survey.rows.locations is not None:
        n_processes = np.maximum(structure.loadings.sum(axis=1, keepdims=True), 1)
        defaults["loadings"] = LogNormal(0.8 / n_processes**0.5, 0.4)
        defaults["range"] = default_range_prior(survey.rows.locations)
    means, sds = free.full(0), free.full(np.inf)
    sds.residuals[:] = 1
    for block, default in defaults.items():
        prior = getattr(priors, block) or default
        # All of an item's gaps have one prior.
        axes, at = (("item",), np.s_[:, None]) if block == "gaps" else (AXES[block], np.s_[:])
        centre, sds.block(block)[:] = (
            broadcast(f"The {name} of the prior on {block}", value, axes, labels)[at]
            for name, value in vars(prior).items()
        )
        means.block(block)[:] = np.log(centre) if isinstance(prior, LogNormal) else centre
    _check_anchors(means.discrimination, structure, priors.discrimination)
    means.effects[:] *= scales
    sds.effects[:] *= scales
    means.log_item_sds[:] += np.log(scales[structure.item_covariates])
    means.flat[:] *= free.flat
    return means, sds


def _check_anchors(means: Floats, structure: FactorStructure, prior: Normal | None) -> None:
    lost = np.argwhere((means != 0) & ~structure.discrimination)
    if prior is not None and np.shape(prior.mean) == means.shape and len(lost) and np.ptp(means):
        item, factor = structure.labels["item"][lost[0, 0]], structure.labels["factor"][lost[0, 1]]
        raise ValueError(
            f"The prior on discrimination has a mean for item {quoted(item)} on factor "
            f"{quoted(factor)}, which the mask fixes at 0. Change one of them."
        )


def _allows_rotation(means: Floats, sds: Floats) -> bool:
    """Tell whether priors on the signed entries are too alike or too weak to tell factors apart."""
    if np.ptp(sds, axis=1).any():
        return False
    scores = means / sds
    are_alike = not np.ptp(np.abs(scores), axis=1).any() and np.linalg.matrix_rank(scores) <= 1
    sizes = np.abs(scores) if are_alike else np.linalg.norm(scores, axis=0)
    return bool(sizes.max() <= _WEAK_MEAN_SDS)


def _only_chooses_sign(means: Floats, sds: Floats) -> Bools:
    """Tell for each factor whether it has a single mean, on a prior that is wide."""
    is_given = means != 0
    is_wide = (np.abs(means) <= _WEAK_MEAN_SDS * sds) & (sds > _NARROW_SD)
    return np.asarray((is_given.sum(axis=0) == 1) & (is_given & is_wide).any(axis=0))
