import numpy as np
import pytest
from hypothesis import given

from leanfit.symmetry import Permutation, find_symmetry, log_posterior
from tests import oracles
from tests.strategies import images


def sample_covariance(size, n=30, seed=0):
    return np.atleast_2d(np.cov(np.random.default_rng(seed).normal(size=(size, n))))


@given(images(24))
def test_evidence_matches_explicit_fourier_blocks(image):
    S, D = sample_covariance(len(image), n=9), sample_covariance(len(image), n=60, seed=1)
    expected = oracles.log_evidence(8 * S, 8, image, 2.5, D)
    assert log_posterior(S, 9, image, delta=2.5, D=D) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "text", ["()", "(3,17)", "(1,2,3)(4,5)(30,9,8,7,6,10)", "(1,2,3,4)(5,6,7,8)"]
)
def test_evidence_with_many_fixed_points(text):

    S, image = sample_covariance(30, n=12), Permutation.from_cycles(text, 30).image
    expected = oracles.log_evidence(11 * S, 11, image, 3, 0.7 * np.eye(30))
    assert log_posterior(S, 12, text, D=0.7) == pytest.approx(expected, rel=1e-10)


def test_a_huge_prior_scale_gives_finite_scores():
    found = find_symmetry(sample_covariance(5), 30, D=1e6 * np.eye(5))
    assert np.isfinite(found.log_posterior)
    assert sum(found.probabilities.values()) == pytest.approx(1)


def test_probabilities_survive_very_many_rows():
    found = find_symmetry(sample_covariance(5, n=100_000), 100_000)
    assert sum(found.probabilities.values()) == pytest.approx(1)
    assert found.probabilities[found.permutation] == max(found.probabilities.values()) > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"S": np.ones((5, 3))}, "numpy.cov"),
        ({"S": [[1, 2], [0, 1]]}, "not symmetric"),
        ({"S": [[1, 2], [2, 1]]}, "negative eigenvalue"),
        ({"S": [[1, np.nan], [np.nan, 1]]}, "NaN"),
        ({"S": np.zeros((2, 2))}, "all zeros"),
        ({"S": [np.eye(2), np.eye(3)]}, "one shape"),
        ({"S": np.eye(13), "optimizer": "exact"}, "at most 12 columns.*'anneal'"),
        ({"S": np.eye(257)}, "at most 256 columns.*permutation=.*select features"),
        ({"n": 1}, "n must be above 1"),
        ({"n": [5, 6]}, "one for each"),
        ({"delta": 1}, "delta must be above 1"),
        ({"D": -1}, "D must be positive"),
        ({"D": np.ones((2, 2))}, "D is singular"),
        ({"D": np.eye(3)}, "D must be 2 x 2"),
        ({"optimizer": "BF"}, "'exact'"),
        ({"permutation_prior": "flat"}, "'uniform'"),
        ({"max_iter": 0}, "at least 1"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_input_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        find_symmetry(**{"S": np.eye(2), "n": 10, **changes})


def test_max_iter_is_not_silently_ignored():
    with pytest.warns(UserWarning, match="no effect on the exact search"):
        find_symmetry(np.eye(3), 10, max_iter=5)
