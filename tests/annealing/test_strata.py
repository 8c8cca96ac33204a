"""Cox's model with Efron's ties, strata and late entry, against definitions and invariances."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import gammaln

from leanfit import FSACV, FSACox, FSARegressor, fsa_path, load, save
from leanfit.annealing.families.cox.efron import efron_terms
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.solvers import separation
from tests.annealing.cox_oracles import cox_log_likelihood, draw_cohort, risk_sets

X, Y, STRATA = draw_cohort()
seeds = st.integers(0, 2**32 - 1)


def draw_small(rng, has_starts):
    n_rows = rng.integers(4, 30)
    starts = rng.integers(6, size=n_rows)
    stops = starts + rng.integers(1, rng.integers(2, 9), n_rows)
    y = np.column_stack([starts, stops, rng.random(n_rows) < rng.uniform(0.1, 1)])
    assume(y[:, 2].any())
    return y if has_starts else y[:, 1:], rng.integers(rng.integers(1, 4), size=n_rows)


@given(seeds, st.booleans(), st.sampled_from(["efron", "breslow"]), st.sampled_from([1, 50, 1e6]))
def test_the_likelihood_is_its_definition_however_large_the_risks(seed, has_starts, ties, spread):
    rng = np.random.default_rng(seed)
    y, strata = draw_small(rng, has_starts)
    link = spread * rng.normal(size=len(y))
    data = TrainingData.read(FSACox(ties=ties), link[:, None], y, None, None, strata)
    ours = data.response.family.on(data.rows).log_likelihood(link[None], len(y))
    assert ours == pytest.approx(cox_log_likelihood(link, y, strata, ties), rel=1e-12, abs=1e-8)


@pytest.mark.parametrize("count", [2, 32, 33, 45, 1000, 10**9])
@pytest.mark.parametrize("others", [0, 1e-3, 1])
def test_efrons_terms_add_up_for_any_count(count, others):
    _, fractions, shares = efron_terms(np.array([count], float))
    shift = others * count
    expected = (gammaln(shift + count + 1) - gammaln(shift + 1)) / count - np.log(count)
    assert shares @ np.log(others + fractions) == pytest.approx(expected, abs=1e-13)
    assert len(fractions) < 400


def test_counts_are_repeated_rows():
    counts = np.arange(len(X)) % 4 * np.where(np.arange(len(X)) % 50, 1, 60)
    rows = np.arange(len(X)).repeat(counts)
    weighted = FSACox(2).fit(X, Y, counts, strata=STRATA)
    repeated = FSACox(2).fit(X[rows], Y[rows], strata=STRATA[rows])
    assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-9)
    assert weighted.deviance_ == pytest.approx(repeated.deviance_, rel=1e-12)
    assert_allclose(*(each.predict_survival(X, strata=STRATA) for each in (weighted, repeated)))


def test_splitting_follow_up_changes_nothing():
    middles = (Y[:, 0] + Y[:, 1]) / 2
    halves = [Y[:, 0], middles, 0 * middles], [middles, Y[:, 1], Y[:, 2]]
    twice = np.vstack([X, X]), np.hstack(halves).T
    whole = FSACox(2).fit(X, Y, strata=STRATA)
    split = FSACox(2).fit(*twice, strata=np.tile(STRATA, 2))
    assert_array_equal(split.selected_, [3, 17])
    assert_allclose(split.coef_, whole.coef_, rtol=1e-9)
    assert split.score(*twice, strata=np.tile(STRATA, 2)) == whole.score(X, Y, strata=STRATA)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_each_stratum_has_the_baseline_of_its_own_rows(ridge, solver):
    model = FSACox(2, ridge=ridge, solver=solver).fit(X, Y, strata=STRATA)
    curves, risks = model.predict_survival(X, strata=STRATA), model.predict(X, strata=STRATA)
    for at, label in enumerate(model.strata_):
        own = label == STRATA
        alone = FSACox(0).fit(X[own], Y[own], offset=risks[own])
        assert_allclose(curves[own], alone.predict_survival(X[own], model.event_times_, risks[own]))
        assert model.last_times_[at] == Y[own, 1].max()
        assert_array_equal(np.isnan(curves[own][0]), model.event_times_ > Y[own, 1].max())
    assert np.isnan(curves).any()


def recedes(Z, y, strata):
    pairs = [Z[i] - Z[at_risk] for died, at_risk in risk_sets(y, strata) for i in died.nonzero()[0]]
    contrasts = np.vstack(pairs)
    best = linprog(-contrasts.sum(axis=0), -contrasts, np.zeros(len(contrasts)), bounds=(-1, 1))
    return -best.fun > 1e-7


@pytest.mark.filterwarnings("ignore:.*(aliased|are kept)")
@settings(max_examples=150)
@example(603, False)
@example(1147, False)
@given(seeds, st.booleans())
def test_separation_is_found_exactly_when_it_exists(seed, has_starts):
    rng = np.random.default_rng(seed)
    y, strata = draw_small(rng, has_starts)
    Z = rng.normal(size=(len(y), rng.integers(1, 4))).round(rng.integers(0, 2))
    Z[:, 0] += rng.choice([0, 3]) * y[:, -1] + 5 * strata
    model = FSACox(Z.shape[1]).fit(Z, y, 1 + rng.integers(2) * rng.random(len(y)), strata=strata)
    assume(len(model.selected_))
    has_prior = model.fitted_state().solution.prior_sd is not None
    assert has_prior == recedes(Z[:, model.selected_], y, strata)


@pytest.mark.parametrize("late_entry", [False, True])
def test_an_ordinary_fit_needs_no_linear_programme(late_entry, monkeypatch):
    monkeypatch.delattr(separation, "linprog")
    Z, y, strata = draw_cohort(3000, n_strata=20, late_entry=late_entry)
    assert FSACox(20).fit(Z, y, strata=strata).fitted_state().solution.prior_sd is None


@pytest.mark.parametrize("n_strata", [3, 50])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_selection_ignores_differences_between_strata(n_strata, form):
    Z, y, strata = draw_cohort(n_columns=400, n_strata=n_strata)
    Z[:, [3, 17]] += 30 * np.unique(strata, return_inverse=True)[1][:, None] % 70
    assert_array_equal(FSACox(2).fit(form(Z), y, strata=strata).selected_, [3, 17])


def test_a_column_that_is_constant_within_strata_is_aliased():
    Z = np.column_stack([X[:, [3, 17]], STRATA == "s1"])
    with pytest.warns(UserWarning, match="aliased.*strata") as caught:
        model = FSACox(3).fit(Z, Y, strata=STRATA)
    assert caught[0].filename == __file__
    assert_allclose(model.coef_, [*FSACox(2).fit(Z[:, :2], Y, strata=STRATA).coef_, 0])


@pytest.mark.parametrize("form", [sparse.csr_array, lambda Z: da.from_array(Z, chunks=(110, -1))])
def test_sparse_and_dask_input_give_the_same_model(form):
    expected = FSACox(2).fit(X, Y, strata=STRATA)
    strata = STRATA if form is sparse.csr_array else da.from_array(STRATA, chunks=70)
    model = FSACox(2).fit(form(X), Y, strata=strata)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-9)
    curves = model.predict_survival(form(X), [5, 90], strata=strata)
    assert_allclose(np.asarray(curves), expected.predict_survival(X, [5, 90], strata=STRATA))
    assert_allclose(np.asarray(model.predict(form(X), strata=strata)), expected.predict(X))
    assert model.score(form(X), Y, strata=strata) == expected.score(X, Y, strata=STRATA)


@pytest.mark.parametrize("scoring", [None, "concordance"])
def test_fold_scores_are_those_of_each_fold_fitted_alone(scoring, tmp_path):
    rows = np.arange(len(X))
    folds = [(rows[rows % 3 != at], rows[at::3]) for at in range(3)]
    search = FSACV(FSACox(), k=2, ridge=0, cv=folds, scoring=scoring).fit(X, Y, strata=STRATA)
    scores = search.cv_results_.filter(like="split").to_numpy().T

    def score(model, train, test):
        if scoring:
            return model.score(X[test], Y[test], strata=STRATA[test])
        link = model.predict(X)
        of_train = cox_log_likelihood(link[train], Y[train], STRATA[train])
        return 2 * (cox_log_likelihood(link, Y, STRATA) - of_train) / len(test)

    for (of_two, of_none), (train, test) in zip(scores, folds, strict=True):
        path = fsa_path(FSACox(), X[train], Y[train], [2, 0], strata=STRATA[train])
        first, second = (score(model, train, test) for model in path.models)
        assert of_two - of_none == pytest.approx(first - second, rel=1e-6)
    save(search, tmp_path / "model")
    loaded, single = load(tmp_path / "model"), FSACox(2).fit(X, Y, strata=STRATA)
    assert_allclose(*(each.predict_survival(X, 9, strata=STRATA) for each in (loaded, single)))
    assert loaded.score(X, Y, strata=STRATA) == single.score(X, Y, strata=STRATA)


def test_folds_ask_for_the_subjects_of_continued_rows():
    search = FSACV(FSACox(), k=2, ridge=0)
    with pytest.warns(UserWarning, match="subject as groups"):
        search.fit(X, Y, strata=STRATA)
    search.fit(X, Y, strata=STRATA, groups=np.arange(len(X)) // 2)
    assert_array_equal(search.selected_, [3, 17])


def test_bad_strata_and_times_are_refused():
    model, plain = FSACox(2).fit(X, Y, strata=STRATA), FSACox(2).fit(X, Y)
    empty = np.where(np.arange(len(X))[:, None] == 7, Y[:, [1, 1, 2]], Y)
    refusals = {
        "Pass each row's as strata=": lambda: model.predict_survival(X),
        "fitted with strata": lambda: model.score(X, Y),
        "fitted without strata": lambda: plain.predict(X, strata=STRATA),
        "had no stratum 'new'": lambda: model.predict_survival(X[:1], strata=["new"]),
        "no label in row 1": lambda: model.predict(X[:2], strata=["s0", np.nan]),
        "one column": lambda: plain.fit(X, Y, strata=pd.DataFrame({"a": STRATA, "b": STRATA})),
        "strata has 5": lambda: plain.fit(X, Y, strata=STRATA[:5]),
        "in row 7, which is thus never at risk": lambda: plain.fit(X, empty),
        "ties must be": lambda: FSACox(ties="exact").fit(X, Y),
        "strata is for FSACox": lambda: fsa_path(FSARegressor(), X, Y[:, 1], strata=STRATA),
    }
    for message, action in refusals.items():
        with pytest.raises(ValueError, match=message):
            action()
