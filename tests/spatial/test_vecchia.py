"""The ordering, the neighbours and the sparse factors, against brute force."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from leanfit.spatial.data.locations import Locations, max_min_order, nearest_earlier
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.vecchia import VecchiaOptions, add_to_diagonal, multiply, solve, tabulate
from leanfit.spatial.sampler.whitening import fit_whitening
from tests.spatial.oracles import correlations

lattice = st.tuples(st.integers(0, 12), st.integers(0, 12))
point_sets = st.lists(lattice, min_size=2, max_size=60, unique=True).map(
    lambda p: np.array(p, float)
)


@given(point_sets)
def test_each_point_is_the_farthest_from_those_before(points):
    ordered = np.vstack([points[:1], points[1:][max_min_order(points[1:], points[:1])]])
    for i in range(1, len(points)):
        gaps = cdist(ordered[i:], ordered[:i]).min(axis=1)
        assert gaps[0] == pytest.approx(gaps.max())


@given(point_sets, st.integers(1, 20), st.integers(0, 30))
def test_neighbours_are_the_nearest_earlier_points(points, count, first):
    distances = cdist(points, points)
    for i, row in zip(
        range(first, len(points)), nearest_earlier(points, count, first), strict=True
    ):
        others = row[row != i]
        assert row[0] == i
        assert (others < i).all()
        assert_allclose(distances[i, others], np.sort(distances[i, :i])[:count])


def dense(neighbours, entries):
    return np.array([multiply(neighbours, entries, unit) for unit in np.eye(len(entries))]).T


@pytest.fixture
def complete():
    locations = Locations(np.random.default_rng(0).random((25, 2)), np.arange(25), 0)
    return locations.points, tabulate(locations, np.array([-3, 1]), VecchiaOptions(24), n_jobs=1)


@pytest.mark.parametrize(("log_range", "error"), [(-3, 1e-6), (1, 1e-5), (-1.8, 1e-2), (0.7, 1e-2)])
def test_with_all_neighbours_the_factor_whitens_the_process(complete, log_range, error):
    points, table = complete
    U = dense(table.neighbours, table.at(log_range))
    assert_allclose(
        U @ correlations(points, points, np.exp(log_range)) @ U.T, np.eye(25), atol=error
    )


def test_adding_a_diagonal_is_exact_on_a_full_pattern_and_solving_undoes_multiplying(complete):
    neighbours, U = complete[1].neighbours, complete[1].at(-1)
    added = np.linspace(0, 9, 25)
    entries = add_to_diagonal(neighbours, U, added)
    S, U = dense(neighbours, entries), dense(neighbours, U)
    assert_allclose(S.T @ S, U.T @ U + np.diag(added), atol=1e-10)
    vector = S @ added
    solve(neighbours, entries, vector)
    assert_allclose(vector, added, atol=1e-10)


def test_the_whitening_follows_the_range_only_where_the_prior_dominates(complete):
    information = Parameters.zeros(defaultdict(int, process=2, location=25))
    information.processes[1] = 1e4
    elasticities = fit_whitening(complete[1], np.zeros(2), information).elasticities
    assert np.median(elasticities[0]) > 0.9
    assert elasticities[1].max() < 0.05
