"""Slow, direct computations that share no code with leanfit."""

import itertools
import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.special import gammaln


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def group_of(image):
    """Every power of a permutation."""
    identity, powers = tuple(range(len(image))), [tuple(map(int, image))]
    while powers[-1] != identity:
        powers.append(tuple(powers[0][i] for i in powers[-1]))
    return frozenset(powers)


def all_subgroups(size):
    return {group_of(image) for image in itertools.permutations(range(size))}


def group_mean(matrix, image):
    return np.mean([matrix[np.ix_(g, g)] for g in group_of(image)], axis=0)


def cycles_of(image):
    cycles, left = [], set(range(len(image)))
    while left:
        cycle = [min(left)]
        while image[cycle[-1]] != cycle[0]:
            cycle.append(int(image[cycle[-1]]))
        cycles.append(cycle)
        left -= set(cycle)
    return cycles


def log_evidence(U, m, image, delta, D):
    """The evidence from explicit Fourier bases, one block at a time."""
    cycles, total = cycles_of(image), 0.0
    for frequency in {Fraction(j, len(c)) for c in cycles for j in range(len(c) // 2 + 1)}:
        carriers = [c for c in cycles if len(c) % frequency.denominator == 0]
        r, i = len(carriers), np.arange(len(carriers))
        V = np.zeros((len(U), r), complex)
        for column, c in enumerate(carriers):
            V[c, column] = np.exp(2j * np.pi * float(frequency) * np.arange(len(c))) / len(c) ** 0.5
        prior, posterior = (np.linalg.slogdet(V.conj().T @ M @ V)[1] for M in (D, D + U))
        if frequency.denominator <= 2:
            a = (delta + r - 1) / 2
            total += a * prior - (a + m / 2) * posterior + m * r / 2 * math.log(2)
            total += (gammaln((delta + m + i) / 2) - gammaln((delta + i) / 2)).sum()
        else:
            a = delta + r - 2
            total += a * prior - (a + m) * posterior
            total += (gammaln(delta - 1 + m + i) - gammaln(delta - 1 + i)).sum()
    return total


def log_predictive(x, rows, U, m, image, delta, D):
    """The ratio of evidences with and without x, whose class mean comes from `rows`."""
    inflation = 1 + 1 / len(rows)
    z = (x - rows.mean(axis=0)) / math.sqrt(inflation)
    with_x = log_evidence(U + np.outer(z, z), m + 1, image, delta, D)
    return with_x - log_evidence(U, m, image, delta, D) - len(x) / 2 * math.log(inflation)


def total_variation(exact, estimate):
    exact = dict(exact.items())
    return 1 - sum(min(share, exact[subgroup]) for subgroup, share in estimate.items())


def scatter(rows):
    centred = rows - rows.mean(axis=0)
    return centred.T @ centred


def pooled_scatter(X, y):
    return sum(scatter(X[y == k]) for k in np.unique(y))


def pooled_sd(X, y):
    return np.sqrt(pooled_scatter(X, y).diagonal() / (len(y) - len(np.unique(y))))


def calibrated(scores, t):
    """Probabilities in proportion to (1 + t·gap/3)⁻³, for scores of shape (rows, classes)."""
    masses = (1 + t * (scores.max(axis=1, keepdims=True) - scores) / 3) ** -3.0
    return masses / masses.sum(axis=1, keepdims=True)
