import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from leanfit import FSACV, FSAClassifier, FSARegressor, stability
from leanfit._core.folds import random_halves
from leanfit.datasets import make_sparse


def test_planted_columns_are_stable_in_every_family(case):
    result = stability(case.model(k=5), case.X, case.y, n_pairs=4)
    assert result.frequency.index[:2].tolist() == ["x0", "x1"]
    assert set(result.frequency.to_numpy().argsort()[-3:]) == set(case.support)
    assert result.frequency.sum() == pytest.approx(5)


def test_frequencies_are_those_of_separate_fits():
    data, model = make_sparse(120, 300, 5, response="logistic"), FSAClassifier(6, include=[0])
    halves = random_halves(3, np.arange(120), data.y, None, np.random.default_rng(7))
    expected = np.mean([model.fit(data.X[h], data.y[h]).get_support() for h in halves], axis=0)
    for X in data.X, sparse.csr_array(data.X):
        result = stability(model, X, data.y, n_pairs=3, random_state=np.random.default_rng(7))
        np.testing.assert_allclose(result.frequency, expected)
    assert result.summary()["terms"].query("included").index.tolist() == ["x0"]


def test_noise_is_seldom_stable():
    rng = np.random.default_rng(0)
    runs = [(rng.normal(size=(100, 500)), rng.normal(size=100)) for _ in range(5)]
    assert sum(len(stability(FSARegressor(5), *run, n_pairs=15).selected()) for run in runs) <= 1


def test_halves_are_complementary_stratified_and_keep_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    strata, rows = (groups < 4) * 1, np.arange(len(groups))
    halves = random_halves(10, rows, strata, groups, rng)
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert sorted([*first, *second]) == rows.tolist()
        assert not set(groups[first]) & set(groups[second])
        assert len(set(groups[first][strata[first] == 1])) == 2
    assert len({tuple(each) for each in halves}) == 20


def test_a_search_is_repeated_in_each_half():
    data = make_sparse(200, 50, 3, correlation=0)
    frame = pd.DataFrame(data.X).add_prefix("gene ")
    search = FSACV(FSARegressor(), k=[1, 3, 6], ridge=0, select="1se")
    result = stability(search, frame, data.y, n_pairs=2)
    assert result.selected() == [f"gene {at}" for at in data.support]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (FSAClassifier("all"), {}, "every half would have the same columns"),
        (FSAClassifier(1, include=[0]), {}, "Choose a k between 1 and 5"),
        (FSAClassifier(2), {"groups": np.arange(20) // 10}, "too few groups"),
        (FSAClassifier(2), {"groups": np.arange(20) // 5}, "Only 1 group has the class"),
        (FSAClassifier(2), {"n_pairs": 10**6}, "the limit is 10,000"),
        (FSAClassifier(2), {"strata": np.arange(20) % 2}, "strata is for FSACox"),
    ],
)
def test_what_cannot_be_halved_is_refused(model, options, message):
    X = np.random.default_rng(0).normal(size=(20, 5))
    with pytest.raises(ValueError, match=message):
        stability(model, X, np.arange(20) < 4, **options)
