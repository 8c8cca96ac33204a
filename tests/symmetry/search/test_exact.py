from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from leanfit.datasets import make_symmetric
from leanfit.symmetry import Permutation, find_symmetry, log_posterior
from leanfit.symmetry.samples import PriorAndData
from leanfit.symmetry.search.exact import SUBGROUP_COUNTS, subgroup_batches
from leanfit.symmetry.search.posterior import SubgroupPosterior
from tests import oracles

# OEIS A051625, the number of cyclic subgroups of the symmetric group.
COUNTS = [1, 2, 5, 17, 67, 362, 2039, 14170, 109694, 976412, 8921002]


@pytest.mark.parametrize(("size", "count"), list(enumerate(COUNTS, start=1)))
def test_subgroup_counts(size, count):
    assert sum(map(len, subgroup_batches(size))) == count == SUBGROUP_COUNTS[size]


def test_every_subgroup_is_listed_once_by_its_canonical_generator():
    listed = np.concatenate(list(subgroup_batches(7)))
    assert Counter(map(oracles.group_of, listed)) == Counter(oracles.all_subgroups(7))
    assert all(Permutation(image).canonical() == Permutation(image) for image in listed)


def test_the_default_prior_gives_each_cycle_type_equal_mass():
    S = np.cov(np.random.default_rng(0).normal(size=(6, 9)))
    found = find_symmetry(S, 9)
    types = [tuple(sorted(map(len, oracles.cycles_of(key.image)))) for key in found.probabilities]
    subgroups_of_type = Counter(types)
    scores = [
        oracles.log_evidence(8 * S, 8, key.image, 3, S.trace() / 6 * np.eye(6))
        - np.log(subgroups_of_type[kind])
        for key, kind in zip(found.probabilities, types, strict=True)
    ]
    np.testing.assert_allclose(list(found.probabilities.values()), softmax(scores), rtol=1e-9)
    assert found.log_posterior == log_posterior(S, 9, found.permutation)


def test_ten_columns_recover_a_planted_symmetry_on_any_number_of_threads():
    data = make_symmetric(300, 10, n_classes=1, permutation="(1,7,3,9)(2,10,5,4)(6,8)")
    one, two = (find_symmetry(np.cov(data.X.T), 300, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.permutation.same_subgroup(data.permutation)
    np.testing.assert_array_equal(one.probabilities.images, two.probabilities.images)
    np.testing.assert_array_equal(one.probabilities.weights, two.probabilities.weights)


def test_the_subgroups_kept_are_the_most_probable_with_exact_probabilities():
    S = np.cov(np.random.default_rng(1).normal(size=(9, 12)))
    found = find_symmetry(S, 12, permutation_prior="uniform")

    posterior = SubgroupPosterior([PriorAndData(11 * S, 11, 3, S.trace() / 9)], "uniform")
    everything = softmax(posterior.scores(np.concatenate(list(subgroup_batches(9)))))
    np.testing.assert_allclose(
        found.probabilities.weights, np.sort(everything)[::-1][:20_000], rtol=1e-7
    )
