import numpy as np
import pytest

from leanfit.datasets import load_colon, load_house_votes, load_landsat, load_senate, make_symmetric
from tests import oracles


@pytest.mark.parametrize(
    ("load", "shape", "n_classes", "credited"),
    [
        (load_colon, (62, 2001), 2, "Alon"),
        (load_landsat, (6435, 37), 6, "Srinivasan"),
        (load_house_votes, (435, 17), 2, "Schlimmer"),
        (load_senate, (101, 648), 3, "Poole"),
    ],
)
def test_real_data_comes_with_its_credit(load, shape, n_classes, credited):
    frame = load()
    assert frame.shape == shape
    assert frame[frame.attrs["target"]].nunique() == n_classes
    assert credited in frame.attrs["credit"]


def test_house_votes_match_the_published_tallies():
    votes = load_house_votes().drop(columns="party")
    assert votes.isna().sum().sum() == 392
    assert votes["budget_resolution"].sum() == 253


@pytest.mark.parametrize("permutation", [None, "(1,4)(2,3,5)"])
@pytest.mark.parametrize("shared", [False, True])
def test_simulated_rows_follow_their_truth(permutation, shared):
    data = make_symmetric(100_000, 6, permutation=permutation, shared_covariance=shared)
    assert data.permutation.order == 6
    assert np.array_equal(*data.covariances) == shared
    for k, covariance in enumerate(data.covariances):
        rows = data.X[data.y == k]
        np.testing.assert_allclose(
            oracles.group_mean(covariance, data.permutation.image), covariance
        )
        np.testing.assert_allclose(np.cov(rows.T), covariance, atol=0.05)
        np.testing.assert_allclose(rows.mean(axis=0), data.means[k], atol=0.03)
