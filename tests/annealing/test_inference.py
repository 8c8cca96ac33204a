"""Standard errors, intervals and p-values against R and statsmodels, and where there are none."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, stats
from sklearn.base import clone

from leanfit import FSACV, Formula, FSAClassifier, FSACox, FSARegressor, fsa_path, load, save
from leanfit.annealing import inference
from tests.annealing.cases import SMOOTH_AND_CONVEX, draw_response, make_case, make_model

R = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())
DATA = {name: pd.DataFrame(columns) for name, columns in R["data"].items()}
WALD = ["coefficient", "std_error", "lower", "upper", "p_value"]
RISKS, DAYS = "age + lwt + race + smoke + ht", "Days ~ Eth + Sex + Age + Lrn"
DEATHS = "Surv(time, status) ~ trt + celltype + karno"


def counts(family="poisson"):
    return FSARegressor("all", family=family)


FITS = {
    "linear": (FSARegressor("all"), f"bwt ~ {RISKS}", "birthwt"),
    "linear_origin": (FSARegressor("all"), "bwt ~ 0 + age + lwt", "birthwt"),
    "linear_weighted": (FSARegressor("all"), f"bwt ~ {RISKS}", "birthwt", "share"),
    "responses": (FSARegressor("all"), "cbind(bwt, lwt) ~ age + smoke", "birthwt"),
    "logistic": (FSAClassifier("all"), f"low ~ {RISKS}", "birthwt"),
    "logistic_weighted": (FSAClassifier("all"), f"low ~ {RISKS}", "birthwt", "share"),
    "poisson": (counts(), "Claims ~ District + Group + Age + offset(log(Holders))", "insurance"),
    "rates": (counts(), "I(Claims / Holders) ~ District + Group + Age", "insurance", "Holders"),
    "overdispersed": (counts(), "breaks ~ wool + tension", "warpbreaks"),
    "negative_binomial": (counts("negative-binomial"), DAYS, "quine"),
    "negative_binomial_offset": (
        counts("negative-binomial"),
        "breaks ~ wool + tension + offset(log(share))",
        "warpbreaks",
    ),
    "negative_binomial_weighted": (counts("negative-binomial"), DAYS, "quine", "share"),
    "cox": (FSACox("all"), DEATHS, "veteran"),
    "cox_breslow": (FSACox("all", ties="breslow"), DEATHS, "veteran"),
    "cox_strata": (FSACox("all"), "Surv(time, status) ~ trt + karno + strata(celltype)", "veteran"),
    "cox_weighted": (FSACox("all"), DEATHS, "veteran", "share"),
}


def fitted(name):
    estimator, formula, data, *weights = FITS[name]
    return Formula(estimator, formula).fit(DATA[data], sample_weight=(*weights, None)[0])


def wald_table(model, level=0.95):
    tables = model.summary(level=level).tables
    if "coefficients" in tables:
        return tables["coefficients"]
    return pd.concat([tables[name] for name in ("intercept", "features") if name in tables])


def notes(model):
    return " ".join(model.summary().notes)


def assert_no_intervals(model, reason):
    assert "p_value" not in model.summary()["features"]
    assert "AIC" not in model.summary()["fit"]
    assert not hasattr(model, "coef_covariance_")
    assert reason in notes(model)


@pytest.fixture(params=SMOOTH_AND_CONVEX)
def narrow(request):
    """The three true columns and one of noise."""
    case = make_case(request.param, n_columns=20)
    noise = np.setdiff1d(range(20), case.support)[0]
    return case._replace(X=case.X[:, [*case.support, noise]], support=np.arange(3))


@pytest.mark.parametrize("name", FITS)
def test_the_summary_is_that_of_R(name):
    model, expected = fitted(name), R["fits"][name]
    table = wald_table(model, level=0.9)
    for column in WALD:
        assert_allclose(table[column], expected[column], rtol=1e-5, atol=1e-300, err_msg=column)
    units = np.outer(expected["std_error"], expected["std_error"])
    assert_allclose(model.coef_covariance_ / units, expected["covariance"] / units, atol=1e-6)
    for column, value in dict(expected["fit"]).items():
        assert model.summary()["fit"][column].item() == pytest.approx(value, rel=1e-6), column


@pytest.mark.parametrize(
    ("name", "ratio", "variance"),
    [
        ("logistic", "odds_ratio", "the model's own variance"),
        ("logistic_weighted", "odds_ratio", "sandwich variance, since the weights are relative"),
        ("overdispersed", "rate_ratio", "sandwich variance, since the counts are overdispersed"),
        ("negative_binomial", "rate_ratio", "the model's own variance"),
        ("cox", "hazard_ratio", "the model's own variance"),
    ],
)
def test_the_summary_names_the_ratio_and_the_variance(name, ratio, variance):
    model = fitted(name)
    table = wald_table(model)
    ratios = table[[ratio, "ratio_lower", "ratio_upper"]]
    assert_allclose(np.log(ratios), table[["coefficient", "lower", "upper"]])
    assert variance in notes(model)
    assert ("AIC" in model.summary()["fit"]) == ("weighted" not in name)


def test_classes_are_compared_with_the_first_as_in_statsmodels():
    case = make_case("multinomial")
    X = case.X[:, case.support]
    model = FSAClassifier(3).fit(X, np.array(["a", "b", "c"])[case.y])
    peer, table = sm.MNLogit(case.y, sm.add_constant(X)).fit(disp=False), wald_table(model)
    assert table.index[5] == ("c against a", "x0")
    for column, values in ("coefficient", peer.params), ("std_error", peer.bse):
        assert_allclose(table[column], values.T.ravel(), rtol=1e-6)
    assert_allclose(model.summary()["fit"][["log_likelihood", "AIC"]], [[peer.llf, peer.aic]])
    assert model.summary()["classes"]["rows"].tolist() == np.bincount(case.y).tolist()


def test_the_likelihood_of_several_responses_is_the_multivariate_normal():
    model, table = fitted("responses"), DATA["birthwt"]
    residuals = table[["bwt", "lwt"]].to_numpy() - model.predict(table)
    total = stats.multivariate_normal(cov=np.cov(residuals.T, ddof=0)).logpdf(residuals).sum()
    assert_allclose(model.summary()["fit"][["log_likelihood", "AIC"]], [[total, 18 - 2 * total]])


def test_weights_that_count_equal_repeated_rows(narrow):
    weights = np.random.default_rng(0).integers(0, 4, len(narrow.X))
    rows = np.repeat(np.arange(len(weights)), weights)
    weighted = narrow.model(k=4).fit(narrow.X, narrow.y, weights).summary()
    for name, table in (
        narrow.model(k=4).fit(narrow.X[rows], narrow.y[rows]).summary().tables.items()
    ):
        assert_frame_equal(weighted[name], table, rtol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, (100, 4))])
def test_form_units_order_and_batches_change_nothing(narrow, form, monkeypatch):
    rng = np.random.default_rng(0)
    weights, rows, units = rng.uniform(0.2, 3, 300), rng.permutation(300), [1e-6, 1, 1e6, 1]
    expected = narrow.model(k=4).fit(narrow.X, narrow.y, weights)
    monkeypatch.setattr(inference, "_VALUES_PER_BATCH", 700)
    model = narrow.model(k=4).fit(form(narrow.X[rows] * units), narrow.y[rows], 7 * weights[rows])
    assert_allclose(wald_table(model)["p_value"], wald_table(expected)["p_value"], rtol=1e-4)


def test_nearly_collinear_columns_keep_their_digits():
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2020, 200)
    y = rng.normal(size=200)
    model = FSARegressor(3).fit(years[:, None] ** [1, 2, 3], y)
    peer = sm.OLS(y, (years[:, None] - 2005) ** [0, 1, 2, 3]).fit()
    assert wald_table(model)["std_error"].iloc[-1] == pytest.approx(peer.bse[-1], rel=1e-6)


def test_a_row_that_is_alone_in_its_level_keeps_a_variance_under_the_sandwich():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([np.arange(400) == 0, rng.normal(size=400)]), rng.normal(size=400)
    errors = wald_table(FSARegressor(2).fit(X, y, rng.uniform(1, 2, 400)))["std_error"]
    assert errors["x0"] == pytest.approx(1, abs=0.15)


def test_a_file_keeps_the_inference(narrow, tmp_path):
    model = narrow.model(k=4).fit(narrow.X, narrow.y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_frame_equal(loaded.coef_covariance_, model.coef_covariance_)
    assert repr(loaded.summary(0.5)) == repr(model.summary(0.5))


def test_included_or_remaining_columns_alone_are_no_selection(narrow):
    expected = narrow.model(k=3).fit(narrow.X[:, :3], narrow.y).coef_covariance_
    for options in {"include": [2, 0, 1]}, {"exclude": [3]}, {"exclude": [3], "n_iter": 20}:
        model = narrow.model(k=3, **options).fit(narrow.X, narrow.y)
        assert_frame_equal(model.coef_covariance_, expected, rtol=1e-5)


def test_an_aliased_column_changes_no_other_interval(narrow):
    X = np.column_stack([narrow.X, narrow.X[:, 0] - narrow.X[:, 1]])
    with pytest.warns(UserWarning, match="aliased"):
        model = narrow.model(k=5).fit(X, narrow.y)
    expected = narrow.model(k=4).fit(narrow.X, narrow.y)
    kept = expected.coef_covariance_.index
    assert_allclose(model.coef_covariance_.loc[kept, kept], expected.coef_covariance_, rtol=1e-5)
    assert_frame_equal(model.summary()["fit"], expected.summary()["fit"])


def test_the_empty_model_has_the_interval_of_a_mean():
    y = DATA["birthwt"]["bwt"]
    model = FSARegressor(0).fit(DATA["birthwt"][["age"]], y)
    expected = stats.ttest_1samp(y, 0).confidence_interval()
    assert_allclose(model.summary()["intercept"][["lower", "upper"]], [expected])


def test_no_selected_model_has_p_values():
    case = make_case("logistic")
    X = case.X[:, case.support]
    path, search = fsa_path(case.model(), X, case.y, [3, 2]), FSACV(case.model(), k=[3], ridge=0)
    assert len(search.fit(X, case.y).selected_) == 3
    for model in case.model(k=2).fit(X, case.y), path.model(2), search, search.path_.model(3):
        assert_no_intervals(model, "call refit on other rows")
    assert_allclose(path.model(3).coef_covariance_, case.model().fit(X, case.y).coef_covariance_)


def test_the_summary_says_why_a_full_model_has_no_intervals(monkeypatch):
    case = make_case("logistic")
    X = case.X[:, case.support]
    assert_no_intervals(case.model(ridge=0.1).fit(X, case.y), "a ridge biases")
    path = fsa_path(case.model(ridge=10), X, case.y, [3, 2, 1])
    assert_no_intervals(path.model(3), "a ridge biases")
    assert_no_intervals(case.model(loss="hinge").fit(X, case.y), "hinge loss is no likelihood")
    assert_no_intervals(FSARegressor(2).fit([[0, 1], [1, 0], [2, 2]], [1, 5, 2]), "fit is exact")
    assert_no_intervals(FSARegressor(3).fit(X, 2 * X[:, 0]), "fit is exact")
    monkeypatch.setattr(inference, "MOST_COEFFICIENTS", 3)
    assert_no_intervals(case.model().fit(X, case.y), "coefficients.")


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("logistic", "the classes"),
        ("multinomial", "the classes"),
        ("poisson", "some counts of 0"),
        ("negative-binomial", "some counts of 0"),
        ("cox", "some events"),
    ],
)
@pytest.mark.parametrize(
    ("reference", "named"),
    [("a", "column 'g[c]' separates"), ("c", "columns 'g[a]', 'g[b]' separate")],
)
def test_separation_is_named_and_leaves_no_intervals(family, words, reference, named):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["u", "v", "w"])
    y, groups = draw_response(family, X["u"].to_numpy(), rng), np.resize(list("aaabbbc"), 200)
    y[groups == "c"] = (1, 0) if family == "cox" else 0
    X = X.assign(**{f"g[{level}]": groups == level for level in "abc" if level != reference})
    assert_no_intervals(make_model(family, k=5).fit(X, y), f"the {named} {words}")


def test_the_summary_counts_rows_and_marks_included_features_and_an_offset():
    case = make_case("logistic")
    weights = np.linspace(0, 2, 300)
    model = case.model(include=[7]).fit(case.X, case.y, weights, case.offset())
    summary = model.summary()
    assert summary["features"].query("included")["position"].tolist() == [7]
    assert summary["fit"][["rows", "events"]].to_numpy().tolist() == [[299, case.y[1:].sum()]]
    assert summary["classes"]["rows"].tolist() == np.bincount(case.y[1:]).tolist()
    assert summary["fit"]["mean_deviance"].item() == model.deviance_
    assert "has an offset" in notes(model)
    assert "offset" not in notes(clone(model).fit(case.X, case.y))


@pytest.mark.parametrize("level", [0, 1, 95, "0.9", np.nan])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        fitted("linear_origin").summary(level=level)
