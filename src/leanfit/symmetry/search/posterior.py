"""The posterior over subgroups: from samples and priors to the tables that the kernels read."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from leanfit._core.arrays import Floats, Ints
from leanfit.symmetry.samples import PriorAndData
from leanfit.symmetry.search.score import REAL, ScoreTables, score_all, score_buffers
from leanfit.symmetry.wishart import log_gamma_ratios, prior_exponent

# One type for all images, so that each kernel is compiled once.
IMAGE = np.int16


class SubgroupPosterior:
    """The unnormalised log posterior of the subgroup that a permutation generates: its score."""

    def __init__(self, samples: Sequence[PriorAndData], permutation_prior: str) -> None:
        self.samples = samples
        self.size = len(samples[0].scatter)
        self.dof_per_column = sum(sample.dof for sample in samples) / self.size
        self.tables = _tabulate(samples, self.size, permutation_prior == "cycle-type")
        # Scores closer than this differ by rounding alone, and count as tied.
        magnitude = np.abs(self.tables.exponents).max(axis=(1, 2)).sum() * self.size
        self.tolerance = 1e-11 * float(magnitude)

    def scores(self, images: Ints) -> Floats:
        """Score each row of `images`."""
        return _scores(images, self.tables)

    def log_evidence(self, image: Ints) -> float:
        """Score one permutation without the prior over subgroups."""
        return float(_scores(image[None], self.tables._replace(by_cycle_type=False))[0])


def _scores(images: Ints, tables: ScoreTables) -> Floats:
    scores = np.empty(len(images))
    score_all(np.ascontiguousarray(images, IMAGE), tables, score_buffers(images.shape[1]), scores)
    return scores


def _tabulate(samples: Sequence[PriorAndData], size: int, by_cycle_type: bool) -> ScoreTables:
    """Tabulate the formula in `wishart` for both kinds of block, d = 1 and 2, and every size r."""
    d, r = np.array([[1], [2]]), np.arange(size + 1)
    matrices, exponents = [], []
    constants = np.zeros((2, size + 1))
    for sample in samples:
        a = prior_exponent(sample.delta, d, r)
        matrices.append(sample.posterior_scale)
        exponents.append(-a - d * sample.dof / 2)
        if np.ndim(sample.prior_scale):
            matrices.append(np.asarray(sample.prior_scale))
            exponents.append(a)
        else:
            constants += a * r * np.log(sample.prior_scale)
        ratios = [log_gamma_ratios(sample.delta, each, sample.dof, size) for each in (1, 2)]
        constants[:, 1:] += np.cumsum(ratios, axis=1)
        constants[REAL] += r * sample.dof / 2 * np.log(2)

    stack = np.array(matrices)
    return ScoreTables(
        matrices=stack,
        log_dets=_log_dets(stack),
        inverses=np.linalg.inv(stack),
        exponents=np.array(exponents),
        constants=constants,
        gcds=np.gcd.outer(r, r),
        roots=np.exp(2j * np.pi * r / r.clip(1)[:, None]),
        logs=np.log(r.clip(1)),
        log_factorials=gammaln(r + 1),
        log_totient_factors=_log_totient_factors(size),
        by_cycle_type=by_cycle_type,
    )


def _log_dets(matrices: Floats) -> Floats:
    try:
        pivots = np.diagonal(np.linalg.cholesky(matrices), axis1=1, axis2=2)
    except np.linalg.LinAlgError:
        raise ValueError(
            "S is singular and D is too small to offset that. Pass a larger D."
        ) from None
    return 2 * np.log(pivots).sum(axis=1)


def _log_totient_factors(size: int) -> Floats:
    """Tabulate log(φ(q) / φ(q / prime)) at each power q of a prime, and 0 elsewhere."""
    factors = np.ones(size + 1)
    for q in range(2, size + 1):
        prime = next((k for k in range(2, math.isqrt(q) + 1) if q % k == 0), q)
        if pow(prime, q.bit_length(), q) == 0:  # q has no other prime factor
            factors[q] = prime - 1 if q == prime else prime
    return np.log(factors)
