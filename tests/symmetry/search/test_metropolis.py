from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from leanfit import GipsCovariance
from leanfit.datasets import make_symmetric
from leanfit.symmetry import find_symmetry
from leanfit.symmetry.search import metropolis
from leanfit.symmetry.search.anneal import _SAMPLING_MOVES
from leanfit.symmetry.search.moves import mixture, propose
from tests.oracles import total_variation


def test_remembered_scores_change_nothing(monkeypatch):
    S = np.cov(make_symmetric(20, 8, n_classes=1).X.T)
    remembering = find_symmetry(S, 20, optimizer="anneal", max_iter=1)
    monkeypatch.setattr(metropolis, "_MOST_REMEMBERED", 1)
    forgetting = find_symmetry(S, 20, optimizer="anneal", max_iter=1)
    assert remembering.evaluations == forgetting.evaluations
    assert dict(remembering.probabilities) == dict(forgetting.probabilities)


@pytest.mark.parametrize("prior", ["cycle-type", "uniform"])
def test_the_chain_after_annealing_follows_the_posterior(prior):
    S = np.cov(make_symmetric(10, 7, n_classes=1).X.T)
    exact, annealed = (
        find_symmetry(S, 10, optimizer=optimizer, permutation_prior=prior).probabilities
        for optimizer in ("exact", "anneal")
    )
    assert total_variation(exact, annealed) < 0.05


@pytest.mark.parametrize("prior", ["cycle-type", "uniform"])
def test_the_published_search_follows_the_posterior(prior):
    S = np.cov(make_symmetric(8, 5, n_classes=1).X.T)
    exact, sampled = (
        find_symmetry(S, 8, optimizer=optimizer, permutation_prior=prior)
        for optimizer in ("exact", "mh")
    )
    assert sampled.permutation == exact.permutation
    assert total_variation(exact.probabilities, sampled.probabilities) < 0.05


@pytest.mark.parametrize("move", _SAMPLING_MOVES)
def test_the_moves_for_sampling_are_symmetric(move):
    rng, proposal, counts = np.random.default_rng(0), mixture({move: 1}), Counter()
    for start in permutations(range(4)):
        for _ in range(500):
            image = list(start)
            propose(image, proposal, [0] * 4, rng)
            counts[start, tuple(image)] += 1
    for (start, end), forward in counts.items():
        backward = counts[end, start]
        assert abs(forward - backward) < 5 * np.sqrt(forward + backward)


def test_the_average_over_a_chain_is_far_nearer_the_exact_average_than_the_mode_is():
    X = make_symmetric(10, 7, n_classes=1).X
    exact, sampled, mode = (
        GipsCovariance(shrinkage=0.1, **options).fit(X).covariance_
        for options in ({"average": True}, {"average": True, "optimizer": "anneal"}, {})
    )
    assert np.linalg.norm(sampled - exact) < 0.1 * np.linalg.norm(mode - exact)
