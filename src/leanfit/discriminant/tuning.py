"""Choosing the shrinkage for classification, by leave-one-out.

The evidence picks the ν that best describes each class's Gaussian density, which can be wrong for
telling classes apart. With few rows, or classes far from Gaussian, it shrinks too little. It can
also swamp a direction of very small variance, such as the difference of two dates. So other values
compete with it. The least Brier score decides, and one eigendecomposition serves every candidate.
The model's usual rule and the classes' own frequencies do the scoring, so that `rule` and `priors`
mean the same at fitting as at prediction.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.threads import row_slices
from leanfit.covariance.scaling import Scaling
from leanfit.covariance.shrinkage import Spectrum, harmless_prior_rows, prior_rows_by_evidence
from leanfit.covariance.structure import Structure
from leanfit.discriminant.batches import ValidationRows
from leanfit.discriminant.densities import Densities, SampleSizes, softmax
from leanfit.discriminant.leave_one_out import LeftOutRule, downdate, rows_per_batch
from leanfit.discriminant.moments import Pooling
from leanfit.discriminant.scaled import ScaledMoments

# The larger values of ν to try: none, its doublings, or also fixed weights on the target.
Increase: TypeAlias = Literal["none", "doubling", "any"]
_DOUBLINGS = np.arange(8)
_SHRINKAGES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])
# Lower candidates lie these shares of the way to a harmless ν, on the log scale.
_DESCENTS = np.array([0.25, 0.5, 0.75, 1])
# A candidate must save this much of the summed Brier score, so that one lucky row moves nothing.
_COST_OF_DOUBLING, _COST_OF_CHANGE = 0.3, 2.0


def choose_prior_rows(
    scaled: ScaledMoments,
    structures: Sequence[Structure],
    rows: ValidationRows,
    increase: Increase,
    earlier: Floats | None,
) -> Floats:
    """Return ν for each covariance.

    `earlier` is a choice that rests on rows that are gone. It stays unless `rows` speak against it.
    """
    pairs, shrinkage = list(zip(structures, scaled.samples, strict=True)), scaled.options.shrinkage
    if shrinkage != "auto":
        return np.array([structure.prior_rows(sample, shrinkage) for structure, sample in pairs])
    spectra = [each.spectrum(sample, with_vectors=increase != "none") for each, sample in pairs]
    candidates, costs = _candidates(spectra, increase)
    if len(candidates) == 1:
        return candidates[0]
    if earlier is not None and len(earlier) == len(pairs):
        distances = np.abs(np.log(candidates / np.maximum(earlier, candidates.min()))).sum(axis=1)
        costs = _COST_OF_CHANGE * (np.arange(len(costs)) != distances.argmin())
    if increase == "none":
        spectra = [structure.spectrum(sample, with_vectors=True) for structure, sample in pairs]
    densities = _shrunk_densities(spectra, scaled.centroids, scaled.pooling.counts, candidates)
    losses = costs + _brier_scores(densities, scaled.pooling, scaled.scaling, rows)
    return candidates[losses.argmin()]


def _candidates(spectra: Sequence[Spectrum], increase: Increase) -> tuple[Floats, Floats]:
    """Return the values of ν to try, of shape (candidates, covariances), and their costs."""
    by_evidence = np.array([prior_rows_by_evidence(spectrum) for spectrum in spectra])
    doublings = _DOUBLINGS[:1] if increase == "none" else _DOUBLINGS
    candidates, costs = [2.0 ** doublings[:, None] * by_evidence], [_COST_OF_DOUBLING * doublings]
    if increase == "any":
        dofs = [spectrum.sample.dof for spectrum in spectra]
        candidates.append(np.maximum(np.outer(_SHRINKAGES / (1 - _SHRINKAGES), dofs), by_evidence))
        costs.append(_COST_OF_CHANGE + _SHRINKAGES)
    harmless = np.array(list(map(harmless_prior_rows, spectra, by_evidence)))
    if (harmless < by_evidence).any():
        candidates.append(by_evidence * (harmless / by_evidence) ** _DESCENTS[:, None])
        costs.append(_COST_OF_CHANGE + _DESCENTS)
    return np.concatenate(candidates), np.concatenate(costs)


def _shrunk_densities(
    spectra: Sequence[Spectrum], centroids: Floats, counts: Floats, candidates: Floats
) -> Densities:
    metrics, log_dets = zip(*map(Spectrum.shrunk, spectra, candidates.T), strict=True)
    dofs, blocks = [each.sample.dof for each in spectra], [each.blocks for each in spectra]
    sizes = SampleSizes.of(counts, dofs, candidates, blocks)
    return Densities(centroids, metrics, np.array(log_dets).T[..., None], sizes)


def _brier_scores(
    densities: Densities, pooling: Pooling, scaling: Scaling, rows: ValidationRows
) -> Floats:
    """Return each candidate's summed leave-one-out Brier score."""
    rule = LeftOutRule("plug-in" if densities.shares_covariance else "predictive", densities)
    log_priors, totals = np.log(pooling.frequencies)[:, None], np.zeros(len(densities.log_dets))
    for batch in row_slices(len(rows.weights), rows_per_batch(densities)):
        removal = rows.removal.take(batch)
        downdated = downdate(densities, scaling.to_points(rows.values[batch]), removal)
        errors = softmax(rule.scores(downdated, removal.codes) + log_priors)
        errors[:, removal.codes, np.arange(len(removal.codes))] -= 1
        totals += np.einsum("gkn,gkn->gn", errors, errors) @ rows.weights[batch]
    return totals
