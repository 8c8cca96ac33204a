import numpy as np
import pytest

from leanfit import GipsCovariance
from leanfit.datasets import make_symmetric
from leanfit.symmetry import find_symmetry
from tests.oracles import total_variation


@pytest.mark.parametrize("prior", ["cycle-type", "uniform"])
def test_the_chain_after_annealing_follows_the_posterior(prior):
    S = np.cov(make_symmetric(10, 7, n_classes=1).X.T)
    exact, annealed = (
        find_symmetry(S, 10, optimizer=optimizer, permutation_prior=prior).probabilities
        for optimizer in ("exact", "anneal")
    )
    assert total_variation(exact, annealed) < 0.05


@pytest.mark.parametrize("prior", ["cycle-type", "uniform"])
def test_the_published_walk_follows_the_posterior(prior):
    S = np.cov(make_symmetric(8, 5, n_classes=1).X.T)
    exact, walked = (
        find_symmetry(S, 8, optimizer=optimizer, permutation_prior=prior)
        for optimizer in ("exact", "mh")
    )
    assert walked.permutation == exact.permutation
    assert total_variation(exact.probabilities, walked.probabilities) < 0.05


def test_the_average_over_a_chain_is_far_nearer_the_exact_average_than_the_mode_is():
    X = make_symmetric(10, 7, n_classes=1).X
    exact, sampled, mode = (
        GipsCovariance(shrinkage=0.1, **options).fit(X).covariance_
        for options in ({"average": True}, {"average": True, "optimizer": "anneal"}, {})
    )
    assert np.linalg.norm(sampled - exact) < 0.1 * np.linalg.norm(mode - exact)
