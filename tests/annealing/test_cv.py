"""Paths, and cross-validation against a loop of separate fits."""

import threading
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.metrics import get_scorer, log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import GroupKFold, KFold

from leanfit import FSACV, FSAClassifier, FSACox, FSARegressor, fsa_path
from leanfit.annealing.cv.results import choose
from leanfit.datasets import make_sparse
from tests.annealing.cases import SMOOTH_AND_CONVEX, make_case
from tests.annealing.cox_oracles import cox_log_likelihood
from tests.annealing.test_estimates import assert_fits_as_statsmodels

SIZES = [8, 3, 1]
FOLDS = list(KFold(3).split(range(300)))


def fold_scores(search):
    return search.cv_results_.filter(like="split").to_numpy()


def test_a_path_is_nested_and_passes_through_the_truth(case, solver):
    path = fsa_path(case.model(solver=solver), case.X, case.y, k=[1, 12, 3, 2, 6])
    assert_array_equal(path.k, [12, 6, 3, 2, 1])
    for larger, smaller in pairwise(path.models):
        assert set(smaller.selected_) < set(larger.selected_)
    assert_array_equal(path.model(3).selected_, case.support)
    assert_array_equal(np.count_nonzero(path.effects, axis=1), path.k)
    assert set(path.summary()["features"]["position"][:3]) == set(case.support)


@pytest.mark.parametrize("family", SMOOTH_AND_CONVEX)
def test_every_model_on_a_path_is_unshrunk(family):
    case = make_case(family)
    for model in fsa_path(case.model(), case.X, case.y, k=SIZES).models:
        assert_fits_as_statsmodels(model, case)


def test_an_included_feature_is_in_every_model(solver):
    rng = np.random.default_rng(0)
    search = FSACV(FSARegressor(include=[0], solver=solver))
    search.fit(rng.normal(size=(40, 30)), rng.normal(size=40))
    assert search.path_.k[-1] == 1
    assert search.path_.coefs[:, 0].all()


def partial_log_likelihood(model, X, y):
    return cox_log_likelihood(model.predict(X), y)


def held_out_deviance(case, model, train, test):
    X, y = case.X[test], case.y[test]
    if case.family == "cox":
        of_train = partial_log_likelihood(model, case.X[train], case.y[train])
        return 2 * (of_train - partial_log_likelihood(model, case.X, case.y)) / len(test)
    if case.family == "responses":
        return ((y - model.predict(X)) ** 2 / case.y.var(axis=0)).sum(axis=1).mean()
    if case.family in ("logistic", "multinomial"):
        return 2 * log_loss(y, model.predict_proba(X))
    metric = mean_poisson_deviance if case.family == "poisson" else mean_squared_error
    return metric(y, model.predict(X))


@pytest.mark.parametrize("family", SMOOTH_AND_CONVEX)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_fold_scores_are_those_of_paths_fitted_to_each_fold_alone(family, form):
    case = make_case(family)
    # Scales taken from all rows would differ much from those of the training rows.
    case.X[:100] *= 1.5
    search = FSACV(case.model(), k=SIZES, ridge=[0.1, 0], cv=FOLDS).fit(form(case.X), case.y)
    expected = np.array(
        [
            [
                held_out_deviance(case, model, train, test)
                for ridge in (0.1, 0)
                for model in fsa_path(
                    case.model(ridge=ridge), case.X[train], case.y[train], [*SIZES, 0]
                ).models
            ]
            for train, test in FOLDS
        ]
    ).T
    scores = -fold_scores(search)
    if family == "cox":
        # Deviance is measured from a perfect ordering, which ties put at a constant of each fold.
        scores, expected = scores - scores[0], expected - expected[0]
    assert_allclose(scores, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("family", "scoring"), [("logistic", "roc_auc"), ("gaussian", "r2"), ("cox", "concordance")]
)
def test_scorers_see_the_held_out_rows_and_their_weights(family, scoring):
    case, weights = make_case(family), 1 + np.arange(300) % 3
    X = pd.DataFrame(case.X).add_prefix("c")
    search = FSACV(case.model(), k=3, ridge=0, cv=FOLDS, scoring=scoring)
    search.fit(X, case.y, weights)
    scorer = FSACox.score if family == "cox" else get_scorer(scoring)
    for score, (train, test) in zip(fold_scores(search)[0], FOLDS, strict=True):
        model = case.model().fit(X.iloc[train], case.y[train], weights[train])
        held_out = X.iloc[test], case.y[test]
        assert score == pytest.approx(scorer(model, *held_out, sample_weight=weights[test]))


def test_a_gaussian_offset_is_as_good_as_subtracted():
    case = make_case("gaussian")
    search = FSACV(case.model(), k=SIZES)
    expected = fold_scores(search.fit(case.X, case.y - case.offset()))
    assert_allclose(fold_scores(search.fit(case.X, case.y, offset=case.offset())), expected)


def test_the_choices_follow_from_the_table_and_the_refit_from_the_path():
    data = make_sparse(100, 200, 8, signal=0.5, random_state=1)
    search = FSACV(FSARegressor(), ridge=[0, 0.1], select="1se").fit(data.X, data.y)
    table, scores = search.cv_results_, fold_scores(search)
    assert_allclose(table["mean_test_score"], scores.mean(axis=1))
    assert_allclose(table["sem_test_score"], scores.std(axis=1, ddof=1) / 5**0.5)
    best = table.loc[table["mean_test_score"].idxmax()]
    close = table["mean_test_score"] >= best["mean_test_score"] - best["sem_test_score"]
    assert (search.k_min_, search.ridge_min_) == (best["k"], best["ridge"])
    smallest = table[close].sort_values(["k", "mean_test_score"], ascending=[True, False]).iloc[0]
    assert (search.k_1se_, search.ridge_1se_) == (smallest["k"], smallest["ridge"])
    assert search.k_1se_ < search.k_min_
    for rule, (ridge, k) in {"min": best[:2], "1se": smallest[:2]}.items():
        sizes = table["k"][table["ridge"] == ridge]
        path = fsa_path(FSARegressor(ridge=ridge), data.X, data.y, k=sizes)
        assert_allclose(search.model(rule).coef_, path.model(int(k)).coef_, atol=1e-12)
    assert_allclose(search.path_.coefs, path.coefs, atol=1e-12)
    assert_array_equal(search.predict(data.X), search.model("1se").predict(data.X))


def test_the_smallest_close_model_may_have_another_ridge():
    columns = ["ridge", "k", "mean_test_score", "sem_test_score"]
    rows = [
        (1, 50, -1.0, 0.1),
        (1, 5, -1.3, 0.4),
        (0.1, 5, -1.09, 0),
        (0, 5, -1.05, 0),
        (0, 2, -1.2, 1),
    ]
    assert choose(pd.DataFrame(rows, columns=columns)) == {"min": (1, 50), "1se": (0, 5)}


def test_cross_validation_finds_the_size(case):
    search = FSACV(case.model(), k=SIZES).fit(case.X, case.y)
    assert_array_equal(search.selected_, case.support)
    assert "The best model has k = 3" in repr(search.summary())


def test_large_folds_run_at_once_on_threads_and_score_the_same():
    data = make_sparse(2000, 5000, 3, response="logistic", correlation=0)
    barrier = threading.Barrier(2, timeout=60)

    def scorer_that_waits_for_another_thread(model, X, y):
        barrier.wait()
        return get_scorer("neg_log_loss")(model, X, y)

    search = FSACV(FSAClassifier(), k=SIZES, cv=2, scoring="neg_log_loss", n_jobs=1)
    serial = fold_scores(search.fit(data.X, data.y))
    search.set_params(scoring=scorer_that_waits_for_another_thread, n_jobs=2)
    assert_array_equal(fold_scores(search.fit(data.X, data.y)), serial)


@pytest.mark.filterwarnings("ignore:Only 3 rows have")
@pytest.mark.parametrize("counts", [(40, 12, 7), (40, 12, 3), (3, 3, 3)])
def test_default_folds_test_each_row_once_and_share_out_each_class(counts):
    y, tested = np.repeat(np.arange(3), counts), []
    X = np.arange(len(y))[:, None]
    search = FSACV(FSAClassifier(ridge=1), k=0, scoring=lambda _, X, y: tested.append(X[:, 0]) or 0)
    search.fit(X, y)
    assert_array_equal(np.sort(np.concatenate(tested)), X[:, 0])
    assert np.ptp([np.bincount(y[rows], minlength=3) for rows in tested], axis=0).max() <= 1


def test_rare_classes_and_events_are_shared_out():
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(66, 20)), np.arange(66) < 2
    search = FSACV(FSAClassifier(ridge=0.1), k=[2, 1])
    with pytest.warns(UserWarning, match="Only 2 rows have the class True"):
        search.fit(X, rare)
    with pytest.raises(ValueError, match="Only 1 row has the class True"):
        search.fit(X[1:], rare[1:])
    with pytest.raises(ValueError, match="No training row in fold 0 of cv has the class True"):
        search.set_params(cv=KFold(3)).fit(X, rare)
    y = np.column_stack([rng.exponential(size=66), np.arange(66) < 4])
    assert np.isfinite(fold_scores(FSACV(FSACox(), k=[2, 1], cv=10).fit(X, y))).all()


def test_sizes_beyond_the_usable_columns_get_no_score():
    case = make_case("gaussian", n_columns=15)
    with pytest.warns(UserWarning, match="k=20 is more than the 15 columns"):
        search = FSACV(case.model(), k=range(1, 21), ridge=0).fit(case.X, case.y)
    assert_array_equal(search.cv_results_["k"], np.arange(15, -1, -1))


def test_groups_reach_the_splitter_and_are_never_ignored():
    case, groups = make_case("gaussian"), np.arange(300) // 100
    search = FSACV(case.model(), k=SIZES, cv=GroupKFold(3)).fit(case.X, case.y, groups=groups)
    expected = FSACV(case.model(), k=SIZES, cv=FOLDS).fit(case.X, case.y)
    assert_allclose(np.sort(fold_scores(search)), np.sort(fold_scores(expected)))
    with pytest.raises(ValueError, match="Fold 0 of cv both fits and tests the group 0"):
        FSACV(case.model(), cv=KFold(5)).fit(case.X, case.y, groups=groups)
    with pytest.raises(ValueError, match="cv=5 needs as many groups, not 3"):
        FSACV(case.model()).fit(case.X, case.y, groups=groups)


def test_a_number_of_folds_keeps_groups_together_and_shares_out_a_rare_class():
    groups, tested = np.repeat(np.arange(30), np.arange(30) % 4 + 1), []
    y = groups < 5
    search = FSACV(FSAClassifier(ridge=1), k=0, scoring=lambda _, X, y: tested.append(X[:, 0]) or 0)
    search.fit(groups[:, None], y, groups=[f"patient {each}" for each in groups])
    assert_array_equal(np.sort(np.concatenate(tested)), groups)
    assert sum(len(set(each)) for each in tested) == 30
    assert [len(set(each[each < 5])) for each in tested] == [1] * 5


def test_copies_of_a_row_in_one_group_cannot_make_noise_look_predictable():
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(4)
    X, y = rng.normal(size=(40, 300))[groups], rng.normal(size=40)[groups]
    assert FSACV(FSARegressor()).fit(X, y).k_1se_ > 10
    assert FSACV(FSARegressor()).fit(X, y, groups=groups).k_1se_ == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Lasso()}, "estimator must be FSARegressor"),
        ({"k": []}, "k is empty"),
        ({"ridge": [1, -1]}, "ridge must be a finite number"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": 301}, "cv=301 needs as many rows"),
        ({"select": "best"}, "select must be one of 'min', '1se'"),
        ({"scoring": ["r2"]}, "scoring must be one scorer"),
    ],
)
def test_bad_options_are_refused(options, message):
    case = make_case("gaussian")
    with pytest.raises(ValueError, match=message):
        FSACV(FSARegressor()).set_params(**options).fit(case.X, case.y)
