"""The objective of a search: from samples and priors to the tables that the kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from leanfit._core.arrays import Floats, Ints
from leanfit.symmetry.search.score import REAL, Tables, score_all, workspace
from leanfit.symmetry.wishart import log_gamma_ratios, prior_exponent

# One type for all images, so that each kernel is compiled once.
IMAGE = np.int16

_FIELDS = np.array([[1], [2]])


class PriorAndData(NamedTuple):
    """One sample's scatter U on `dof` degrees of freedom, and its prior's δ and D."""

    scatter: Floats
    dof: float
    delta: float
    prior_scale: float | Floats

    @property
    def posterior_scale(self) -> Floats:
        """D + U."""
        if np.ndim(self.prior_scale):
            return self.scatter + self.prior_scale
        return self.scatter + self.prior_scale * np.eye(len(self.scatter))


class Objective:
    """The log evidence of the samples plus the log prior, as a function of the permutation."""

    def __init__(self, samples: Sequence[PriorAndData], permutation_prior: str) -> None:
        self.samples = samples
        self.size = len(samples[0].scatter)
        self.rows_per_column = sum(sample.dof for sample in samples) / self.size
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


def _scores(images: Ints, tables: Tables) -> Floats:
    scores = np.empty(len(images))
    score_all(np.ascontiguousarray(images, IMAGE), tables, workspace(images.shape[1]), scores)
    return scores


def _tabulate(samples: Sequence[PriorAndData], size: int, by_cycle_type: bool) -> Tables:
    counts = np.arange(size + 1)
    matrices, exponents = [], []
    constants = np.zeros((2, size + 1))
    for sample in samples:
        prior = prior_exponent(sample.delta, _FIELDS, counts)
        matrices.append(sample.posterior_scale)
        exponents.append(-prior - _FIELDS * sample.dof / 2)
        if np.ndim(sample.prior_scale):
            matrices.append(np.asarray(sample.prior_scale))
            exponents.append(prior)
        else:
            constants += prior * counts * np.log(sample.prior_scale)
        for kind, field in enumerate((1, 2)):
            constants[kind, 1:] += log_gamma_ratios(sample.delta, field, sample.dof, size).cumsum()
        constants[REAL] += counts * sample.dof / 2 * np.log(2)

    stack = np.array(matrices)
    return Tables(
        matrices=stack,
        log_dets=_log_dets(stack),
        inverses=np.linalg.inv(stack),
        exponents=np.array(exponents),
        constants=constants,
        gcds=np.gcd.outer(counts, counts),
        roots=np.exp(2j * np.pi * counts / counts.clip(1)[:, None]),
        logs=np.log(counts.clip(1)),
        log_factorials=gammaln(counts + 1),
        log_totient_steps=_log_totient_steps(size),
        by_cycle_type=by_cycle_type,
    )


def _log_dets(matrices: Floats) -> Floats:
    try:
        pivots = np.diagonal(np.linalg.cholesky(matrices), axis1=1, axis2=2)
    except np.linalg.LinAlgError:
        raise ValueError("S is singular and D is too small to mend it. Pass a larger D.") from None
    return 2 * np.log(pivots).sum(axis=1)


def _log_totient_steps(size: int) -> Floats:
    """Tabulate log(φ(q) / φ(q / prime)) at each power q of a prime, and 0 elsewhere."""
    steps = np.zeros(size + 1)
    composite = np.zeros(size + 1, dtype=np.bool_)
    for prime in range(2, size + 1):
        if composite[prime]:
            continue
        composite[prime::prime] = True
        steps[prime] = np.log(prime - 1)
        power = prime * prime
        while power <= size:
            steps[power] = np.log(prime)
            power *= prime
    return steps
