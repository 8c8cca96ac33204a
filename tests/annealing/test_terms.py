from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from leanfit import FSACV, FSAClassifier, FSARegressor, fsa_path
from tests.annealing.cases import SMOOTH_AND_CONVEX, draw_response, make_model

FAMILIES = ["gaussian", "logistic", "poisson", "multinomial", "cox"]


def dummies(codes, n_levels, reference=0):
    return np.delete(np.eye(n_levels)[codes], reference, axis=1)


def joined(blocks):
    labels = [label for label, block in blocks.items() for _ in range(block.shape[1])]
    return np.hstack(list(blocks.values())), labels


def clinical(family, reference=0, n_rows=300, seed=0, rare=False):
    """Truly a + b + a:b + f0 + x0, among noise factors, noise columns and noise interactions."""
    rng = np.random.default_rng(seed)
    codes = {name: rng.integers(0, 4, n_rows) for name in ("a", "f0", "f1", "f2", "f3")}
    if rare:
        codes["f0"] = np.append(0, rng.integers(1, 4, n_rows - 1))
    numbers = {name: rng.normal(size=(n_rows, 1)) for name in ("b", "x0", "x1", "x2", "x3")}
    blocks = {name: dummies(each, 4, reference) for name, each in codes.items()} | numbers
    blocks |= {(f, x): blocks[f] * blocks[x] for f, x in [("a", "b"), ("f1", "x1"), ("f2", "b")]}
    link = np.array([-1.5, 1, 1.5, -1])[codes["a"]] * numbers["b"][:, 0]
    link += np.array([0, -1, 1.5, 0])[codes["f0"]] + numbers["x0"][:, 0]
    return *joined(blocks), draw_response(family, link, rng)


def chosen(model):
    return set(model.selected_terms_)


@pytest.mark.parametrize("family", FAMILIES)
def test_planted_terms_are_found_whole(family):
    X, labels, y = clinical(family, n_rows=500)
    model = make_model(family, k=5, terms=labels).fit(X, y)
    assert chosen(model) == {"a", "b", "a:b", "f0", "x0"}
    wanted = [at for at, each in enumerate(labels) if each in ("a", "b", ("a", "b"), "f0", "x0")]
    assert model.selected_.tolist() == wanted
    alone = make_model(family, k="all").fit(X[:, wanted], y)
    np.testing.assert_allclose(model.predict_link(X), alone.predict_link(X[:, wanted]), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"ridge": 0.05}, {"solver": "gradient", "n_iter": 60}])
def test_no_size_depends_on_the_reference_level(family, options):
    paths = []
    for reference in 0, 2:
        X, labels, y = clinical(family, reference)
        path = fsa_path(make_model(family, terms=labels, **options), X, y, k=[1, 3, 4, 7, 10])
        paths.append([(chosen(each), each.predict_link(X)) for each in path.models])
    for (first, predicted), (second, repredicted) in zip(*paths, strict=True):
        assert first == second
        # Cox's linear predictor is measured from the reference levels.
        shift = (predicted - repredicted).mean() * (family == "cox")
        np.testing.assert_allclose(predicted - shift, repredicted, atol=1e-4)


def test_the_weak_prior_does_not_depend_on_the_reference_level():
    codes = np.arange(60) % 4
    y = (codes == 1) | ((codes > 1) & (np.arange(60) < 30))
    fits = [
        FSAClassifier(1, terms=["f"] * 3).fit(X, y).predict_link(X)
        for X in (dummies(codes, 4, reference) for reference in (0, 3))
    ]
    assert 2 < fits[0].max() < 20
    np.testing.assert_allclose(*fits, atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_cross_validation_of_a_rare_level_does_not_depend_on_the_reference(family):
    scores = []
    for reference in 0, 2:
        X, labels, y = clinical(family, reference, rare=True)
        search = FSACV(make_model(family, terms=labels), k=[3, 5], ridge=[0, 0.1]).fit(X, y)
        scores.append(search.cv_results_["mean_test_score"])
    np.testing.assert_allclose(*scores, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"ridge": 1}, {"solver": "gradient", "n_iter": 40}])
def test_an_interaction_never_lacks_its_main_effects(options):
    X, labels, y = clinical("gaussian")
    model = FSARegressor(terms=labels, **options)
    singles = [model.set_params(k=k).fit(X, y).selected_terms_ for k in range(1, 13)]
    nested = [each.selected_terms_ for each in fsa_path(model, X, y, range(1, 13)).models]
    for names in singles + nested:
        assert {part for name in names for part in name.split(":")} <= set(names)
    assert list(map(len, singles)) == list(map(len, nested))[::-1] == list(range(1, 13))


def test_an_interaction_is_weighed_against_the_places_that_it_takes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    X = np.column_stack([X, X[:, 3] * X[:, 4]])
    y = X[:, :3].sum(axis=1) + 1.3 * X[:, 5] + rng.normal(size=400)
    model = FSARegressor(3, terms=["x", "y", "z", "a", "b", ("a", "b")])
    assert chosen(model.fit(X, y)) == {"x", "y", "z"}
    assert chosen(model.fit(X, y + 2 * X[:, 5])) == {"a", "b", "a:b"}


@pytest.mark.parametrize("family", [*FAMILIES, "overdispersed"])
def test_a_noise_factor_of_30_levels_does_not_crowd_out_a_true_column(family):
    wins = plain_wins = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, factor = rng.normal(size=(300, 1)), dummies(rng.integers(0, 30, 300), 30)
        slope = {"logistic": 0.5, "poisson": 0.5, "multinomial": 0.35}.get(family, 0.27)
        y = draw_response(family.replace("overdispersed", "poisson"), slope * x[:, 0], rng)
        if family == "overdispersed":
            y = rng.negative_binomial(1, 1 / (1 + 20 * np.exp(slope * x[:, 0])))
        X, labels = joined({"noise": factor, "x": x})
        model = make_model(family.replace("overdispersed", "poisson"), k=1, terms=labels)
        wins += chosen(model.fit(X, y)) == {"x"}
        best = model.deviance_
        plain_wins += best < model.set_params(include="noise").fit(X, y).deviance_
    assert wins == 10
    assert plain_wins < 5


def test_terms_of_one_width_are_the_best_subset_but_for_near_ties():
    labels, excesses = np.arange(27) // 3, []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 27)) + rng.normal(size=(80, 1))
        y = X[:, :12] @ rng.normal(size=12) + 2 * rng.normal(size=80)
        squares = {
            terms: np.linalg.lstsq(np.c_[np.ones(80), X[:, np.isin(labels, terms)]], y)[1][0]
            for terms in combinations(range(9), 3)
        }
        found = tuple(FSARegressor(3, terms=labels).fit(X, y).selected_terms_)
        excesses.append(squares[found] / min(squares.values()) - 1)
    # The search ridge decides near ties.
    assert np.median(excesses) == 0
    assert max(excesses) < 0.05


@pytest.mark.parametrize("family", SMOOTH_AND_CONVEX[2:])
@pytest.mark.parametrize("form", ["interleaved", "sparse", "dask", "units"])
def test_the_form_of_x_changes_nothing(family, form):
    X, labels, y = clinical(family)
    order = np.random.default_rng(0).permutation(X.shape[1])
    other, relabelled = {
        "interleaved": (X[:, order], [labels[at] for at in order]),
        "sparse": (sparse.csr_array(X), labels),
        "dask": (da.from_array(X, (100, 10)), labels),
        "units": (X * 10.0 ** (order - 15), labels),
    }[form]
    model = make_model(family, k=6, terms=labels).fit(X, y)
    again = make_model(family, k=6, terms=relabelled).fit(other, y)
    assert chosen(model) == chosen(again)
    np.testing.assert_allclose(model.predict_link(X), again.predict_link(other), atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "multinomial"])
def test_a_large_sparse_table_stays_sparse_and_gives_the_same_search(family, monkeypatch):
    monkeypatch.setattr("leanfit.annealing.designs.mixed._MOST_CELLS_FILLED", 0)
    X, labels, y = clinical(family, rare=True)
    X, labels = np.column_stack([X, 1 - X[:, :3].sum(axis=1)]), [*labels, "a"]
    search = FSACV(make_model(family, terms=labels), k=[2, 5], ridge=[0, 0.1], cv=3)
    dense, thin = (search.fit(each, y).cv_results_ for each in (X, sparse.csc_array(X)))
    pd.testing.assert_frame_equal(dense, thin, rtol=1e-5)


def test_one_column_to_a_term_changes_nothing(case):
    labels = [f"term {at}" for at in range(case.X.shape[1])]
    model = case.model(terms=labels).fit(case.X, case.y)
    np.testing.assert_array_equal(model.coef_, case.model().fit(case.X, case.y).coef_)
    assert model.selected_terms_.tolist() == [labels[at] for at in model.selected_]


def test_a_ridge_acts_on_the_variance_of_a_term():
    X, labels, y = clinical("gaussian")
    X, labels = X[:, :6], labels[:6]
    model = FSARegressor("all", terms=labels, ridge=0.3).fit(X, y)
    covariance = np.cov(X.T, bias=True)
    penalty = 2 * 0.3 * covariance * np.equal.outer(labels, labels)
    expected = np.linalg.solve(covariance + penalty, X.T @ (y - y.mean()) / len(y))
    np.testing.assert_allclose(model.coef_, expected)


@pytest.mark.parametrize("standardize", [True, False])
def test_aliased_columns_of_a_term_get_0_as_in_r(standardize):
    rng = np.random.default_rng(0)
    town = rng.integers(0, 6, 200)
    y = rng.normal(size=6)[town] + rng.normal(size=200)
    X, labels = joined({"region": dummies(town // 2, 3), "town": np.eye(6)[town]})
    model = FSARegressor("all", terms=labels, standardize=standardize).fit(X, y)
    assert model.selected_.tolist() == list(range(8))
    assert (model.coef_ == 0).nonzero()[0].tolist() == [3, 5, 7]
    np.testing.assert_allclose(model.predict(X), pd.Series(y).groupby(town).transform("mean"))


def test_a_copy_of_a_term_wastes_no_place():
    X, labels, y = clinical("gaussian")
    X, labels = np.hstack([X, X[:, 3:6] @ np.triu(np.ones((3, 3)))]), [*labels, *["copy"] * 3]
    names = chosen(FSARegressor(5, terms=labels).fit(X, y))
    assert len(names & {"f0", "copy"}) == 1
    assert names - {"f0", "copy"} == {"a", "b", "a:b", "x0"}


def test_an_aliased_main_effect_stays_beside_its_interaction():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 100))
    X, y = np.column_stack([a, a, b, a * b, noise]), 3 * a + a * b
    model = FSARegressor(4, terms=["copy", "a", "b", ("a", "b"), "noise"], include="copy").fit(X, y)
    assert chosen(model) == {"copy", "a", "b", "a:b"}
    np.testing.assert_allclose(model.predict(X), y)


def test_raw_powers_of_a_year_are_one_term():
    rng = np.random.default_rng(0)
    year, noise = rng.uniform(1990, 2020, 200), rng.normal(size=(200, 30))
    y = ((year - 2005) / 10) ** 3 - 1.35 * (year - 2005) / 10
    X = np.column_stack([year, year**2, year**3, noise])
    model = FSARegressor(1, terms=["year"] * 3 + list(range(30))).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-5)


def test_more_columns_than_rows_end_in_a_model_that_fits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 200)), rng.normal(size=30)
    with pytest.warns(UserWarning, match="aliased"):
        model = FSARegressor(8, terms=np.arange(200) // 10).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-7)
    assert len(model.selected_) == 10 * len(model.selected_terms_) == 30


def test_include_and_exclude_take_terms():
    X, labels, y = clinical("gaussian")
    model = FSARegressor(5, terms=labels, include="x1 : f1", exclude=["b"]).fit(X, y)
    assert chosen(model) == {"f1", "x1", "f1:x1", "x0", "f0"}
    assert "a:b" not in chosen(model.set_params(k="all").fit(X, y))
    assert chosen(FSARegressor(1, terms=labels, include=[7]).fit(X, y)) == {"f1"}


def test_a_series_of_terms_is_matched_by_name():
    X, labels, y = clinical("gaussian")
    frame = pd.DataFrame(X).add_prefix("c")
    terms = pd.Series(labels, frame.columns).iloc[::-1]
    assert chosen(FSARegressor(2, terms=terms).fit(frame, y)) == {"f0", "x0"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": ["a", "b"]}, "terms has 2 labels, but X has 4 columns"),
        ({"terms": "abcd"}, "a label for each column"),
        ({"terms": ["a", "a", None, "b"]}, "gives the column 2 the label None"),
        ({"include": "c"}, "neither a term nor a column. The terms are 'a', 'b'"),
        ({"exclude": [0]}, "only some columns of the term 'a'"),
        ({"include": [("a", "b")]}, "include lists 3 terms with their main effects"),
        ({"include": "a:b", "exclude": "b", "k": 3}, "An interaction needs its main effects"),
        ({"terms": [0, 0, 1, 1], "include": [1]}, "a term's label or a column's position"),
        ({"k": "every"}, "whole number, or 'all'"),
    ],
)
def test_bad_terms_are_refused(options, message):
    X = np.random.default_rng(0).normal(size=(20, 4))
    model = FSARegressor(2, terms=["a", "a", "b", ("a", "b")]).set_params(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, X[:, 0])


def test_all_of_too_many_columns_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 40))
    with pytest.raises(ValueError, match="41 coefficients, which 20 rows cannot determine"):
        FSARegressor("all").fit(X, X[:, 0])
    assert len(FSARegressor("all", ridge=1).fit(X, X[:, 0]).selected_) == 40
