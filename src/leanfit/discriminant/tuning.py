"""Tuning the shrinkage for classification, by leave-one-out.

The evidence picks the ν that best describes each class's density, which can be wrong for telling
classes apart in two ways. With few rows it shrinks too little, so ν may be doubled several times.
And it can swamp a direction of very small variance, such as the difference of two dates, so ν may
be lowered until that direction is intact. The least Brier score decides, and one eigendecomposition
serves every candidate. The model's usual rule and the classes' own frequencies do the scoring, so
that `rule` and `priors` mean the same at fitting as at prediction.
"""

from collections.abc import Sequence

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.threads import row_slices
from leanfit.covariance.scaling import ScaledScatter, Scaling
from leanfit.covariance.shrinkage import Spectrum, harmless_prior_rows, prior_rows_by_evidence
from leanfit.covariance.structure import Structure
from leanfit.discriminant.batches import ValidationRows
from leanfit.discriminant.densities import Densities, SampleSizes, softmax
from leanfit.discriminant.leave_one_out import LeftOutRule, downdate, rows_per_batch
from leanfit.discriminant.moments import Pooling

_DOUBLINGS = np.arange(8)
# Lower candidates lie these shares of the way to a harmless ν, on the log scale.
_DESCENTS = np.array([0.25, 0.5, 0.75, 1])
# A candidate must save this much of the summed Brier score, so that one lucky row moves nothing.
_COST_OF_DOUBLING, _COST_OF_LOWERING = 0.3, 2.0


def tune_prior_rows(
    pairs: Sequence[tuple[Structure, ScaledScatter]],
    centroids: Floats,
    pooling: Pooling,
    scaling: Scaling,
    rows: ValidationRows,
    *,
    may_double: bool,
    earlier: Floats | None,
) -> Floats:
    """Return the best ν for each covariance.

    `earlier` is a choice that rests on rows that are gone. It stays unless `rows` speak against it.
    """
    spectra = [structure.spectrum(sample, with_vectors=may_double) for structure, sample in pairs]
    candidates, costs = _candidates(spectra, may_double)
    if len(candidates) == 1:
        return candidates[0]
    if earlier is not None and len(earlier) == len(pairs):
        nearest = np.abs(np.log(candidates / earlier)).sum(axis=1).argmin()
        costs = _COST_OF_LOWERING * (np.arange(len(costs)) != nearest)
    if not may_double:
        spectra = [structure.spectrum(sample, with_vectors=True) for structure, sample in pairs]
    densities = _shrunk_densities(spectra, centroids, pooling.counts, candidates)
    return candidates[(costs + _brier_scores(densities, pooling, scaling, rows)).argmin()]


def _candidates(spectra: Sequence[Spectrum], may_double: bool) -> tuple[Floats, Floats]:
    """Return the values of ν to try, of shape (candidates, covariances), and their costs."""
    by_evidence = np.array([prior_rows_by_evidence(spectrum) for spectrum in spectra])
    harmless = np.array(list(map(harmless_prior_rows, spectra, by_evidence)))
    doublings = _DOUBLINGS if may_double else _DOUBLINGS[:1]
    candidates, costs = 2.0 ** doublings[:, None] * by_evidence, _COST_OF_DOUBLING * doublings
    if (harmless == by_evidence).all():
        return candidates, costs
    lower = by_evidence * (harmless / by_evidence) ** _DESCENTS[:, None]
    return np.vstack([candidates, lower]), np.append(costs, _COST_OF_LOWERING + _DESCENTS)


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
