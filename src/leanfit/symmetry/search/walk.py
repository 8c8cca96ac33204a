"""A compiled Metropolis walk over permutations, for annealing and for sampling alike."""

import math
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.compile import kernel, step
from leanfit.symmetry.search.moves import Moves, propose
from leanfit.symmetry.search.objective import IMAGE, Objective
from leanfit.symmetry.search.score import Tables, Workspace, score, workspace


class Walk(NamedTuple):
    """The best permutation that a walk met, its states at even intervals, and its cost."""

    best: Ints
    best_score: float
    draws: Ints
    evaluations: int


def walk(
    objective: Objective,
    start: Ints,
    moves: Moves,
    rng: np.random.Generator,
    *,
    n_steps: int,
    heat: float = 1.0,
    n_draws: int = 1,
) -> Walk:
    """Walk from `start`, cooling from the temperature `heat` to 1.

    A subgroup's mass is split among its generators. So at temperature 1, and with symmetric
    moves, the subgroups of the draws follow the posterior. The last draw is the final state.
    """
    states = np.tile(start.astype(IMAGE), (4, 1))
    draws = np.empty((n_draws, objective.size), IMAGE)
    best_score, evaluations = _walk(
        states,
        draws,
        objective.tables,
        workspace(objective.size),
        moves,
        rng,
        n_steps,
        float(heat),
        objective.tolerance,
    )
    return Walk(states[0], best_score, draws, evaluations)


@kernel
def _walk(
    states: Ints,
    draws: Ints,
    tables: Tables,
    work: Workspace,
    moves: Moves,
    rng: np.random.Generator,
    n_steps: int,
    heat: float,
    tolerance: float,
) -> tuple[float, int]:
    best, current, proposal, scratch = states[0], states[1], states[2], states[3]
    best_score, log_generators = score(current, tables, work)
    log_mass = best_score - log_generators
    cooling = math.exp(-math.log(heat) / n_steps)
    evaluations, n_drawn = 1, 0
    for taken in range(1, n_steps + 1):
        _copy(current, proposal)
        propose(proposal, moves, scratch, rng)
        if _differ(current, proposal):
            proposed, log_generators = score(proposal, tables, work)
            evaluations += 1
            if proposed > best_score + tolerance:
                best_score = proposed
                _copy(proposal, best)
            if proposed - log_generators - log_mass > heat * math.log(rng.random()):
                log_mass = proposed - log_generators
                _copy(proposal, current)
        heat *= cooling
        if taken * len(draws) >= (n_drawn + 1) * n_steps:
            _copy(current, draws[n_drawn])
            n_drawn += 1
    return best_score, evaluations


@step
def _copy(source: Ints, target: Ints) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@step
def _differ(first: Ints, second: Ints) -> bool:
    differences = 0
    for column in range(len(first)):
        differences += first[column] != second[column]
    return differences > 0
