"""Tuning the shrinkage for classification, by leave-one-out.

The evidence picks the shrinkage that best describes each class's density, which is often too
little for telling classes apart. So its ν is multiplied by the power of two, shared by all
classes, whose leave-one-out probabilities have the least Brier score. One eigendecomposition
serves every factor. The model's usual rule and the classes' own frequencies do the scoring, so
that `rule` and `priors` mean the same at fitting as at prediction.
"""

from collections.abc import Sequence

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.threads import row_slices
from leanfit.discriminant.data import LabelledRows
from leanfit.discriminant.densities import Densities, softmax
from leanfit.discriminant.downdates import downdate_own_class, downdate_shared
from leanfit.discriminant.leave_one_out import LeftOutRule, rows_per_run
from leanfit.discriminant.moments import Moments
from leanfit.discriminant.rules import SampleSizes
from leanfit.symmetry.covariance.scaling import Scaling
from leanfit.symmetry.covariance.shrinkage import prior_rows_by_evidence
from leanfit.symmetry.covariance.spectrum import Spectrum

MOST_ROWS_TUNED = 2000
# With this many rows a column in every class, tuning was measured to gain nothing.
_AMPLE_ROWS_PER_COLUMN = 10
_DOUBLINGS = np.arange(8)
# Each doubling must save this much of the summed Brier score, so that one lucky row moves nothing.
_TOLL = 0.3


def can_tune(data: LabelledRows, counts: Floats, n_columns: int) -> bool:
    """Tell whether the rows are whole and few enough for leave-one-out to be worth its time."""
    scarce = counts.min() < _AMPLE_ROWS_PER_COLUMN * n_columns
    return bool(scarce and counts.sum() <= MOST_ROWS_TUNED) and data.can_leave_one_out


def tune_prior_rows(
    spectra: Sequence[Spectrum],
    centroids: Floats,
    moments: Moments,
    pooling_weights: Floats,
    scaling: Scaling,
    data: LabelledRows,
) -> Floats:
    """Return the best ν for each covariance."""
    by_evidence = [prior_rows_by_evidence(spectrum) for spectrum in spectra]
    candidates = 2.0 ** _DOUBLINGS[:, None] * by_evidence
    densities = _shrunk_densities(spectra, centroids, moments.counts, candidates)
    rule = LeftOutRule("plug-in" if densities.shares_covariance else "predictive", densities)

    codes = data.codes_among(moments.classes)
    weights = np.ones(len(codes)) if data.weights is None else data.weights
    # A row that is alone in its class is missed by every candidate.
    scored = np.flatnonzero((weights > 0) & (moments.counts[codes] >= 2))
    losses = _TOLL * _DOUBLINGS
    for run in row_slices(len(scored), rows_per_run(densities)):
        rows = scored[run]
        points = scaling.to_points(data.table.values[rows])
        losses += (
            _brier_scores(densities, rule, points, codes[rows], pooling_weights) @ weights[rows]
        )
    return candidates[losses.argmin()]


def _shrunk_densities(
    spectra: Sequence[Spectrum], centroids: Floats, counts: Floats, candidates: Floats
) -> Densities:
    metrics, log_dets = zip(*map(Spectrum.shrunk, spectra, candidates.T), strict=True)
    dofs, blocks = [each.sample.dof for each in spectra], [each.blocks for each in spectra]
    sizes = SampleSizes.of(counts, dofs, candidates, blocks)
    return Densities(centroids, metrics, np.array(log_dets).T[..., None], sizes)


def _brier_scores(
    densities: Densities, rule: LeftOutRule, points: Floats, codes: Ints, pooling_weights: Floats
) -> Floats:
    """Return each row's leave-one-out Brier score, of shape (candidates, rows)."""
    index = np.arange(len(codes))
    if densities.shares_covariance:
        scores = rule.shared(
            downdate_shared(densities, points, codes, pooling_weights).products, codes
        )
    else:
        distances = densities.distances(points)
        own_class = downdate_own_class(densities, distances[:, :, codes, index], codes)
        scores = rule.separate(distances, own_class, codes)
    errors = softmax(scores + np.log(densities.sizes.counts))
    errors[:, codes, index] -= 1
    return np.einsum("gkn,gkn->gn", errors, errors)
