import numpy as np
import pytest

from leanfit import GipsLDA
from leanfit.datasets import load_landsat, make_symmetric
from leanfit.symmetry import Permutation, find_symmetry, log_posterior
from tests import oracles

PLANTED = {
    "one long": "(1,9,4,14,7,12,2,10,5,13,3,8,11,6)",
    "several short": "(1,8,3)(2,12,7)(4,14,10)(5,11,13)",
    "mixed": "(1,6,11,4,13,8)(2,9,14,5)(3,12)",
}


def orbits(permutation):
    return set(map(frozenset, permutation.cycles))


# The order within a cycle can be nearly unidentified, and another order then scores higher.
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cycles", PLANTED.values(), ids=PLANTED)
def test_the_default_search_reaches_a_planted_score_with_the_planted_orbits(cycles, seed):
    data = make_symmetric(5000, 14, n_classes=1, permutation=cycles, random_state=seed)
    S = np.cov(data.X.T)
    found = find_symmetry(S, 5000)
    assert found.optimizer == "anneal"
    assert found.log_posterior >= log_posterior(S, 5000, data.permutation) - 1e-6
    assert orbits(found.permutation) == orbits(data.permutation)


def test_several_samples_share_one_search():
    data = make_symmetric(300, 14, n_classes=3, permutation=PLANTED["mixed"])
    covariances = [np.cov(data.X[data.y == k].T) for k in range(3)]
    found = find_symmetry(covariances, [100] * 3)
    assert found.permutation.same_subgroup(data.permutation)
    image = found.permutation.image
    expected = sum(
        oracles.log_evidence(99 * S, 99, image, 3, S.trace() / 14 * np.eye(14)) for S in covariances
    )
    assert found.log_posterior == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("prior", ["cycle-type", "uniform"])
@pytest.mark.parametrize("size", range(1, 10))
def test_annealing_finds_the_exact_optimum_of_small_problems(size, prior):
    S = np.atleast_2d(np.cov(make_symmetric(12, size, n_classes=1).X.T))
    exact, annealed = (
        find_symmetry(S, 12, optimizer=optimizer, permutation_prior=prior)
        for optimizer in ("exact", "anneal")
    )
    assert annealed.best_scores[-1] == pytest.approx(exact.best_scores[-1], rel=1e-10)


def test_a_seed_fixes_the_result_on_any_number_of_threads():
    S = np.cov(make_symmetric(15, 15, n_classes=1).X.T)
    one, two, reseeded = (
        find_symmetry(S, 15, max_iter=20, permutation_prior="uniform", **options)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    np.testing.assert_array_equal(one.best_scores, two.best_scores)
    np.testing.assert_array_equal(one.probabilities.images, two.probabilities.images)
    np.testing.assert_array_equal(one.probabilities.weights, two.probabilities.weights)
    assert one.evaluations == two.evaluations != reseeded.evaluations


@pytest.mark.parametrize("n_rounds", [1, 5, 11])
def test_max_iter_counts_rounds(n_rounds):
    S = np.cov(make_symmetric(30, 12, n_classes=1).X.T)
    found = find_symmetry(S, 30, max_iter=n_rounds, permutation_prior="uniform")
    assert found.n_iter == len(found.best_scores) == n_rounds
    assert found.best_scores[-1] == pytest.approx(log_posterior(S, 30, found.permutation))


def test_a_covariance_with_every_symmetry_is_searched():
    found = find_symmetry(np.eye(12), 50, permutation_prior="uniform")
    assert found.permutation.order == len(found.permutation.cycles[0]) == 12


def test_a_turn_of_the_landsat_patch_is_found_without_a_hint():
    sample = load_landsat().groupby("cover", observed=True).sample(100, random_state=0)
    found = GipsLDA().fit(sample.drop(columns="cover"), sample["cover"]).permutation_
    patch = np.arange(36).reshape(3, 3, 4)
    assert any(found.same_subgroup(Permutation(np.rot90(patch, k).ravel())) for k in (1, 2))


def test_too_many_columns_are_refused_with_the_alternatives():
    with pytest.raises(ValueError, match=r"at most 256 columns.*permutation=.*select features"):
        find_symmetry(np.eye(257), 300)
