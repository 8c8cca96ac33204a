"""The published solver (Barbu, She, Ding and Gramajo, 2017): a gradient step, then a cut."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from leanfit._core.arrays import Floats, Ints
from leanfit._core.options import check_count, check_non_negative
from leanfit._core.progress import tracked
from leanfit._core.threads import stop_if_cancelled
from leanfit.annealing.designs.base import StandardisedDesign, WorkingSet
from leanfit.annealing.solvers.annealing import largest_coefs
from leanfit.annealing.solvers.objective import Problem, Support

# The paper's defaults.
N_ITER, MU = 500, 300.0
# The active columns are copied to a working set once they are this share of X.
_SHARE_COPIED = 1 / 8
# With no cap, a loss this many times the first has diverged.
_DIVERGED = 1e6
# A rise of this share of the first loss is rounding.
_ROUNDING = 1e-9


def schedule(n_features: int, k: int, n_iter: int = N_ITER, mu: float = MU) -> Ints:
    """Return how many features the gradient solver keeps after each of its iterations.

    After iteration e that is ``k + (n_features - k) * max(0, (n_iter - 2e) / (2e·mu + n_iter))``,
    rounded down. It reaches k half-way, and sooner the larger `mu` is.

    Examples
    --------
    >>> schedule(1000, 10, n_iter=8, mu=1)
    array([604, 340, 151,  10,  10,  10,  10,  10])
    """
    k = check_count("k", k, minimum=0)
    surplus = check_count("n_features", n_features, minimum=k) - k
    doubled = 2 * np.arange(1, check_count("n_iter", n_iter) + 1)
    remaining = surplus * np.maximum(n_iter - doubled, 0)
    return k + (remaining // (doubled * check_non_negative("mu", mu) + n_iter)).astype(int)


class GradientOptions(NamedTuple):
    """The user's options; an `eta` of None is the published step for the loss."""

    n_iter: int
    mu: float
    eta: float | None
    cap_eta: bool


def gradient_supports(
    problem: Problem, sizes: list[int], options: GradientOptions
) -> tuple[list[Support], float]:
    """Return the support at each of the decreasing `sizes` on one run, and the last step size."""
    family, n_fixed, columns = problem.family, len(problem.fixed), problem.usable
    least, held = problem.n_fixed_terms, problem.grouping.count(columns)
    counts = least + schedule(held - least, sizes[-1] - least, options.n_iter, options.mu)
    eta = family.published_step if options.eta is None else options.eta
    eta = min(eta, _safe_step(problem, columns)) if options.cap_eta else eta
    source: StandardisedDesign | WorkingSet = problem.design
    indices, coefs = columns, np.zeros((len(family.offset), len(columns)))
    loss = first = family.evaluate(family.offset)
    supports: list[Support] = []
    for count in tracked(counts, len(counts), "Annealing", problem.progress):
        stop_if_cancelled()
        penalties, start = problem.penalties(columns), coefs
        gradient = source.correlate(indices, loss.gradient) + penalties * coefs
        ceiling = loss.value + (penalties * coefs**2).sum() / 2 + _ROUNDING * first.value
        # The curvature may have no bound, so a capped step is halved until it descends.
        while True:
            coefs = start - eta * (gradient * problem.units[columns] ** 2)
            loss = family.evaluate(family.offset + source.combine(indices, coefs))
            if not (options.cap_eta and loss.value + (penalties * coefs**2).sum() / 2 > ceiling):
                break
            eta /= 2
        if not options.cap_eta and not loss.value <= _DIVERGED * (1 + first.value):
            raise ValueError(
                f"The gradient solver diverged with eta={eta:g}. Lower eta, or leave cap_eta=True."
            )
        for size in sizes[len(supports) : -1]:
            if size >= count:
                kept = largest_coefs(
                    problem, columns, coefs / problem.units[columns], size, n_fixed
                )
                supports.append(Support(columns[kept], coefs.take(kept, axis=1)))
        if count < held:
            held = count
            kept = largest_coefs(problem, columns, coefs / problem.units[columns], count, n_fixed)
            columns, indices, coefs = columns[kept], indices[kept], coefs.take(kept, axis=1)
            if source is problem.design and len(columns) <= _SHARE_COPIED * len(problem.units):
                source, indices = problem.design.gather(columns, np.float64), np.arange(len(kept))
            loss = family.evaluate(family.offset + source.combine(indices, coefs))
        if problem.steps is not None:
            problem.steps.append(Support(columns, coefs))
    return [*supports, Support(columns, coefs)], eta


def _safe_step(problem: Problem, columns: Ints) -> float:
    """Return one over the objective's largest curvature, at which every step descends."""
    design, family, roots = problem.design, problem.family, np.sqrt(problem.family.weights)
    squared_units = problem.units[columns] ** 2

    def multiply(vector: Floats) -> Floats:
        products = design.correlate(columns, (roots * vector.ravel())[None])
        return roots * design.combine(columns, products * squared_units)[0]

    gram = LinearOperator((len(roots), len(roots)), multiply, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(roots))
    [top] = eigsh(gram, k=1, v0=start, tol=1e-2, return_eigenvectors=False)
    bound = family.curvature_bound or (problem.start_loss.curvature / family.weights).max()
    return float(1 / (bound * top + 2 * problem.ridge))
