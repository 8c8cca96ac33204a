"""Input that is awkward gets a sensible fit, and input that is wrong gets a clear error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from leanfit import FSACV, FSAClassifier, FSACox, FSARegressor, fsa_path
from tests.annealing.cases import make_case


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(size=(40, 4))
    return pd.DataFrame(X, [f"r{row}" for row in range(40)], list("abcd"))


def with_cell(values, cell, value):
    changed = np.array(values, dtype=float)
    changed[cell] = value
    return changed


ONES, CLASSES = np.ones(40), np.arange(40) % 3
SURVIVAL = np.column_stack([np.arange(40), np.arange(40) % 2])
BAD_FITS = [
    (FSARegressor(-1), ONES, "k must be a whole number of at least 0; got -1"),
    (FSARegressor(1.5), ONES, "k must be a whole number"),
    (FSARegressor([2, 1]), ONES, "fsa_path fits several sizes"),
    (FSARegressor(1, include=["a", "b"]), ONES, "Raise k to at least 2"),
    (FSARegressor(2, include="a", exclude=[0, 1]), ONES, "'a' are in both include and exclude"),
    (FSARegressor(2, include="e"), ONES, "include lists 'e', but X has no columns of that name"),
    (FSARegressor(2, exclude=[4]), ONES, "exclude lists 4. Give column names, or positions"),
    (FSARegressor(2, exclude=[True]), ONES, "mask of length 1, but X has 4 columns"),
    (FSARegressor(2, ridge=-1), ONES, "ridge must be a finite number of at least 0"),
    (FSARegressor(2, family="gamma"), ONES, "family must be one of"),
    (FSARegressor(2, solver="swap", mu=3), ONES, "Only the gradient solver takes mu"),
    (FSARegressor(2, cap_eta=False), ONES, "Only the gradient solver takes cap_eta"),
    (FSARegressor(2, eta=0), ONES, "eta must be a finite number above 0"),
    (FSARegressor(2), with_cell(ONES, 7, np.nan), r"y has a missing value \(NaN\) in row 'r7'"),
    (FSARegressor(2), ONES[1:], "X has 40 rows but y has 39 values"),
    (FSARegressor(2), ["x"] * 40, "y must hold real numbers"),
    (FSARegressor(2), CLASSES * 1e300, "y has values too large"),
    (FSARegressor(2), CLASSES * 1e-170, "y has values too small to square. Multiply it"),
    (FSARegressor(2), SURVIVAL * [1, 1e-170], "Column 'y1' of y has values too small"),
    (FSARegressor(2, weighting="survey"), ONES, "weighting must be one of"),
    (FSARegressor(2, family="poisson"), with_cell(ONES, 3, -2), "y is -2 in row 'r3'"),
    (FSARegressor(2, family="poisson"), 0 * ONES, "Every count in y is 0"),
    (FSARegressor(2, family="poisson"), SURVIVAL, "family='poisson' takes one"),
    (FSAClassifier(2), ONES, "only one class"),
    (FSAClassifier(2, loss="lorenz"), CLASSES, "loss='lorenz', y cannot have the classes 0, 1, 2"),
    (FSACox(2), with_cell(SURVIVAL, (5, 0), -1), "negative time -1 in row 'r5'"),
    (FSACox(2), SURVIVAL * [1, 0], "y has no events"),
    (FSACox(2), SURVIVAL + 1, "holds 2.0, first in row 'r1'. If 2 is an event"),
    (FSACox(2), SURVIVAL[:, ::-1], "The columns look swapped"),
    (FSACox(2), ONES, "two columns, time and event"),
]


@pytest.mark.parametrize(("model", "y", "message"), BAD_FITS)
def test_bad_options_and_responses_are_refused(table, model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table, y)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize(("value", "name"), [(np.nan, "missing value"), (-np.inf, "infinity")])
def test_a_bad_cell_is_located_even_in_a_row_of_no_weight(table, form, value, name):
    X, model = form(with_cell(table, (7, 2), value)), FSARegressor(2)
    message = f"{name}.* in row 7, column 2"
    with pytest.raises(ValueError, match=message):
        model.fit(X, CLASSES, sample_weight=with_cell(ONES, 7, 0))
    with pytest.raises(ValueError, match=message):
        model.fit(table.to_numpy(), CLASSES).predict(X)


def test_a_column_too_large_to_square_is_named(table):
    with pytest.raises(ValueError, match="Column 'c' of X has values too large"):
        FSARegressor(2).fit(table.assign(c=table["c"] * 1e200), CLASSES)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_column_too_small_to_square_is_named_unless_excluded(table, form):
    X = form(table.assign(c=np.sign(table["c"]) * 1e-170).to_numpy())
    with pytest.raises(ValueError, match="Column 2 of X has values too small"):
        FSARegressor(2).fit(X, CLASSES)
    assert_array_equal(FSARegressor(3, exclude=[2]).fit(X, CLASSES).selected_, [0, 1, 3])


def test_a_tiny_offset_is_refused_only_if_it_is_all_that_varies(table):
    offset = 1e-170 * CLASSES
    with pytest.raises(ValueError, match="y, less the offset, has values too small"):
        FSARegressor(2).fit(table, 0 * ONES, offset=offset)
    model = FSARegressor(2).fit(table, CLASSES, offset=offset)
    assert_allclose(model.coef_, FSARegressor(2).fit(table, CLASSES).coef_)


@pytest.mark.parametrize("unit", [1e-135, 1e135])
def test_magnitudes_within_the_limits_give_the_same_search(unit):
    case = make_case("gaussian")
    expected = FSACV(case.model(), k=[8, 3, 1]).fit(case.X, case.y)
    search = FSACV(case.model(), k=[8, 3, 1]).fit(case.X / unit, case.y * unit)
    assert_allclose(search.coef_ / unit**2, expected.coef_)
    assert_allclose(search.cv_results_.iloc[:, 2:] / unit**2, expected.cv_results_.iloc[:, 2:])


@pytest.mark.parametrize("unit", [1e-6, 1e-170])
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_tiny_poisson_rates_only_shift_the_link(unit, ridge, has_intercept, solver):
    case, options = make_case("poisson"), {"solver": solver, "fit_intercept": has_intercept}
    expected = case.model(ridge=ridge, **options).fit(case.X, case.y)
    offset = np.full(300, 0 if has_intercept else np.log(unit))
    model = case.model(ridge=ridge * unit, **options).fit(case.X, case.y * unit, offset=offset)
    assert_allclose(model.predict(case.X, offset) / unit, expected.predict(case.X), rtol=1e-6)
    assert model.deviance_ / unit == pytest.approx(expected.deviance_)


def test_a_failed_fit_leaves_the_earlier_model_whole(table):
    model = FSARegressor(2).fit(table, CLASSES)
    before = model.predict(table)
    with pytest.raises(ValueError, match="missing value"):
        model.fit(np.full((40, 9), np.nan), CLASSES)
    assert_array_equal(model.predict(table), before)


def test_columns_in_another_order_are_refused(table):
    model = FSARegressor(2).fit(table, CLASSES)
    for method in model.predict, model.transform:
        with pytest.raises(ValueError, match="must be in the same order"):
            method(table.iloc[:, ::-1])


def test_an_offset_is_asked_for_again(table):
    model = FSARegressor(2, family="poisson").fit(table, CLASSES, offset=ONES)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(table)
    with pytest.raises(ValueError, match="offset has 2 columns, but this model needs 1"):
        model.predict(table, offset=SURVIVAL)


def test_too_large_a_k_is_refused_before_any_search():
    X = np.random.default_rng(0).normal(size=(3, 2100))
    with pytest.raises(ValueError, match="the limit is 2,000"):
        FSARegressor(2001, ridge=1).fit(X, X[:, 0])


def test_more_features_than_rows_need_a_ridge(solver):
    X = np.random.default_rng(0).normal(size=(8, 50))
    with pytest.warns(UserWarning, match="8 rows cannot determine"):
        model = FSARegressor(12, solver=solver).fit(X, X[:, 0] + X[:, 1])
    assert len(model.selected_) == 7
    assert_allclose(model.predict(X), X[:, 0] + X[:, 1], atol=1e-6)
    assert np.count_nonzero(FSARegressor(12, ridge=0.1).fit(X, X[:, 0]).coef_) == 12


def test_constant_columns_never_enter(case, solver):
    X = np.column_stack([case.X[:, case.support], np.zeros(300), np.full(300, 0.1)])
    with pytest.warns(UserWarning, match="k=4 is more than the 3 columns"):
        model = case.model(k=4, solver=solver).fit(X, case.y)
    assert_array_equal(model.selected_, [0, 1, 2])
    assert np.isfinite(model.coef_).all()


def test_a_copy_of_a_column_wastes_no_place(case, solver):
    X = np.column_stack([case.X, 1 - 3 * case.X[:, case.support]])
    originals = np.append(np.arange(150), case.support)
    model = case.model(solver=solver).fit(X, case.y)
    assert_array_equal(np.sort(originals[model.selected_]), case.support)


def test_a_constant_response_gives_its_value(table, solver):
    model = FSARegressor(2, solver=solver).fit(table, 0.1 * ONES)
    assert_array_equal(model.predict(table), 0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_are_fitted_under_a_weak_prior(n_classes, solver):
    X = np.random.default_rng(0).normal(size=(200, 30))
    y = X[:, :n_classes].argmax(axis=1)
    model = FSAClassifier(n_classes, solver=solver).fit(X, y)
    Z = (X / X.std(axis=0))[:, :n_classes]
    peer = LogisticRegression(C=2.5**2, solver="newton-cg", tol=1e-12).fit(Z, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(Z), atol=1e-7)
    assert "weak normal prior" in " ".join(model.summary().notes)
    assert np.isfinite(model.predict_log_proba(1e6 * X)).all()
    assert_allclose(model.predict_proba(1e6 * X).sum(axis=1), 1)


def test_a_perfect_ordering_gives_a_finite_cox_model(table):
    y = np.column_stack([np.exp(table["b"]), ONES])
    model = FSACox(1).fit(table, y)
    assert model.score(table, y) == 1
    assert np.isfinite(model.predict_survival(table)).all()
    assert "no minimum" in repr(model.summary())


def test_huge_counts_are_fitted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 500))
    y = rng.poisson(np.exp(X[:, :3] @ [5, 3, -2]))
    assert y.max() > 1e6
    assert_allclose(FSARegressor(3, family="poisson").fit(X, y).coef_[:3], [5, 3, -2], atol=0.01)
    published = FSARegressor(3, family="poisson", solver="gradient").fit(X, y)
    assert published.predict(X).sum() == pytest.approx(y.sum())


def test_one_column_keeps_the_usual_dimensions(case, solver):
    X = case.X[:, case.support[:1]]
    wide = case.model(solver=solver).fit(case.X, case.y)
    path = fsa_path(case.model(solver=solver), X, case.y, k=1)
    assert path.coefs.shape == (1, *wide.coef_.shape[:-1], 1)
    assert path.model(1).predict_link(X[:1]).ndim == wide.predict_link(case.X).ndim


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_large_origin_does_not_cancel(form, solver):
    case = make_case("logistic")
    X = case.X + 1e9 * np.isin(np.arange(150), [0, case.support[0]])
    expected = case.model(solver=solver).fit(case.X, case.y)
    model = case.model(solver=solver).fit(form(X), case.y)
    assert_array_equal(model.selected_, expected.selected_)
    assert_allclose(model.predict_proba(form(X)), expected.predict_proba(case.X), atol=1e-5)


def test_summaries_name_the_features_and_keep_markup_as_text(table):
    named = table.rename(columns={"b": "<b>"})
    summary = FSARegressor(2).fit(named, table["a"] - 3 * table["b"]).summary()
    assert summary["features"].index.tolist() == ["<b>", "a"]
    assert_allclose(summary["features"]["effect"], table[["b", "a"]].std(ddof=0) * [-3, 1])
    assert "<b>" not in summary._repr_html_()
