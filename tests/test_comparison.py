import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.api import OLS

from leanfit import FSACV, LDA, QDA, Formula, FSAClassifier, FSARegressor, compare, plot
from leanfit.datasets import make_sparse

FOLDS = StratifiedKFold(3)


@pytest.fixture
def patients():
    """Forty patients with three visits each. Only `dose` and `site` bear on the outcome."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=120), "site": rng.choice(["a", "b"], 120)})
    link = 2 * frame["dose"] + (frame["site"] == "b") + rng.logistic(size=120)
    extra = {"patient": np.arange(120) // 3, "weight": rng.uniform(1, 3, 120)}
    return frame.assign(**extra, outcome=np.where(link > 0, "ill", "well")).set_axis(
        np.arange(120)[::-1]
    )


def test_scores_are_those_of_scikit_learn_on_the_same_folds(named_iris):
    X, y = named_iris
    results = compare(X, y, {"q": QDA()}, FOLDS)
    for name, model in {"q": QDA(), "base-rate": DummyClassifier()}.items():
        row, hits = results.loc[name], cross_val_predict(model, X, y, cv=FOLDS) == y
        shares = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
        assert row["accuracy"] == pytest.approx(hits.mean())
        assert row["accuracy_se"] == pytest.approx(hits.std(ddof=1) / 150**0.5)
        assert row["log_loss"] == pytest.approx(log_loss(y, shares))
        assert row["brier"] == pytest.approx(((pd.get_dummies(y) - shares) ** 2).sum(axis=1).mean())
    shares = cross_val_predict(QDA(), X, y, cv=FOLDS, method="predict_proba")
    assert results["auc"].tolist() == pytest.approx(
        [roc_auc_score(y, shares, multi_class="ovr"), 0.5]
    )
    assert results["beats_base_rate"].tolist() == [True, False]


def test_weights_reach_the_fits_and_the_scores_and_predictions_keep_the_rows_labels(patients):
    X, y, weights = patients[["dose"]], patients["outcome"], patients["weight"]
    results, held_out = compare(
        X, y, ["lda"], FOLDS, sample_weight=weights, return_predictions=True
    )
    fitting = {"cv": FOLDS, "method": "predict_proba", "params": {"sample_weight": weights}}
    well, own = cross_val_predict(LDA(), X, y, **fitting)[:, 1], held_out.loc["lda"]
    assert_allclose(own["probability_well"], well)
    pd.testing.assert_series_equal(own["truth"], y, check_names=False, check_dtype=False)
    assert_array_equal(np.flatnonzero(own["fold"] == 1), list(FOLDS.split(X, y))[1][1])
    for name, metric in {"auc": roc_auc_score, "brier": brier_score_loss}.items():
        expected = metric(y == "well", well, sample_weight=weights)
        assert results.loc["lda", name] == pytest.approx(expected)


def test_groups_stay_together_and_widen_the_standard_errors():
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(4)
    X, y, models = (
        rng.normal(size=(40, 5))[groups],
        groups % 2,
        {"nearest": KNeighborsClassifier(1)},
    )
    assert compare(X, y, models).loc["nearest", "accuracy"] > 0.95
    results, held_out = compare(X, y, models, groups=groups, return_predictions=True)
    own = held_out.loc["nearest"]
    assert (own["fold"].groupby(groups).nunique() == 1).all()
    hits = 1.0 * (own["prediction"] == y).to_numpy()
    oracle = OLS(hits, np.ones(160)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert results.loc["nearest", "accuracy_se"] == pytest.approx(oracle.bse[0])
    assert not results["beats_base_rate"].any()
    with pytest.raises(ValueError, match="both fits and tests the group"):
        compare(X, y, models, KFold(3), groups=groups)


def test_a_search_inside_keeps_the_groups_together_too():
    rng = np.random.default_rng(0)
    groups = np.arange(30).repeat(4)
    X, y = rng.normal(size=(30, 200))[groups], groups % 2
    folds = list(KFold(2).split(X))
    _, held_out = compare(X, y, ["fsa-classifier"], folds, groups=groups, return_predictions=True)
    for train, test in folds:
        search = FSACV(FSAClassifier()).fit(X[train], y[train], groups=groups[train])
        own = held_out.loc["fsa-classifier", "probability_1"]
        assert_allclose(own.iloc[test], search.predict_proba(X[test])[:, 1])


def test_groups_and_weights_reach_the_steps_of_a_pipeline():
    rng = np.random.default_rng(0)
    groups = np.arange(30).repeat(4)
    X, y = rng.normal(size=(30, 100))[groups] + rng.normal(0, 0.1, (120, 100)), groups % 2
    search = FSACV(FSAClassifier(), k=[40, 2])
    models = {"bare": search, "scaled": make_pipeline(StandardScaler(), search)}
    losses = compare(X, y, models, 2, groups=groups, sample_weight=1 + groups % 3)["log_loss"]
    assert losses["scaled"] == pytest.approx(losses["bare"])
    nested = compare(X, y, {"grid": GridSearchCV(search, {"select": ["min"]})}, 2, groups=groups)
    assert "A search inside another" in nested.loc["grid", "error"]


def test_reliability_reads_the_predictions_by_name(patients):
    held_out = compare(patients, "outcome ~ dose", ["lda"], return_predictions=True)[1].loc["lda"]
    y, plain = patients["outcome"], held_out["probability_well"].to_numpy()
    expected = plot.reliability(y, plain, ax=Figure().subplots()).collections[-1].get_offsets()
    drawn = plot.reliability(y, held_out.iloc[:, ::-1], ax=Figure().subplots()).collections[-1]
    assert len(expected) > 1
    assert_allclose(drawn.get_offsets(), expected)


def test_the_models_suit_the_shape_and_the_best_comes_first(iris):
    usual = {"base-rate", "lda", "qda", "fsa-classifier"}
    assert set(compare(*iris).index) == usual | {"gips-lda", "gips-qda", "gips-mult-qda"}
    assert set(compare(iris[0][:, :1], iris[1]).index) == usual
    data = make_sparse(400, 400, 2, response="logistic", signal=3)
    results = compare(data.X, data.y)
    assert (results.index[0], set(results.index)) == ("fsa-classifier", usual)
    assert set(compare(sparse.csr_array(data.X), data.y).index) == {"base-rate", "fsa-classifier"}


def test_models_are_named_as_on_the_command_line(patients):
    models = [LDA(shrinkage=0), FSAClassifier(1), FSACV(FSAClassifier(), select="1se"), "gips-lda"]
    models += [Formula(QDA(), "outcome ~ dose"), KNeighborsClassifier(3)]
    assert set(compare(patients[["outcome", "dose", "weight"]], models=models, cv=2).index) == {
        "base-rate",
        "lda shrinkage=0",
        "fsa-classifier k=1",
        "fsa-classifier select=1se",
        "gips-lda",
        "qda: outcome ~ dose",
        "KNeighborsClassifier(n_neighbors=3)",
    }


def test_a_formula_gives_the_scores_of_its_columns_and_never_sees_groups_or_weights(patients):
    X = patients[["dose"]].assign(site=patients["site"] == "b")
    extras = {"groups": patients["patient"], "sample_weight": patients["weight"]}
    expected = compare(X, patients["outcome"], [LDA()], **extras)["log_loss"].to_numpy()
    named = {"groups": "patient", "sample_weight": "weight"}
    for y, model in [
        ("outcome", LDA()),
        ("outcome ~ . - patient", LDA()),
        (None, Formula(LDA(), "outcome ~ .")),
        (patients["outcome"], Formula(LDA(), "~ .")),
    ]:
        assert_allclose(compare(patients, y, [model], **named)["log_loss"], expected)


def test_all_models_are_scored_on_the_rows_that_each_can_use(patients):
    gaps = patients.assign(site=patients["site"].where(patients["patient"] > 1))
    models = {
        "dose": Formula(LDA(), "outcome ~ dose", subset=(gaps["patient"] < 39).to_numpy()),
        "both": Formula(LDA(), "outcome ~ dose + site", missing="drop"),
    }
    with pytest.warns(UserWarning, match="compared on the 111 rows that each can use, of 117"):
        results = compare(gaps, models=models, cv=FOLDS)
    expected = compare(gaps[6:-3], "outcome ~ dose", [LDA()], FOLDS)
    assert results.loc["dose", "log_loss"] == pytest.approx(expected.loc["lda", "log_loss"])


def test_a_level_that_a_fold_lacks_does_no_harm(patients):
    patients.iloc[0, 1] = "c"
    assert (compare(patients, "outcome ~ dose + site", ["lda"])["error"] == "").all()


def test_a_model_that_cannot_fit_is_reported_with_its_reason():
    X, y = np.random.default_rng(0).normal(size=(20, 40)), np.arange(20) % 2
    results = compare(X, y, [LDA(shrinkage=0), FSAClassifier(1, loss="svm")])
    assert results.index.tolist() == ["base-rate", "fsa-classifier k=1 loss=svm", "lda shrinkage=0"]
    assert "The pooled covariance is singular" in results["error"].iloc[-1]
    assert results["auc"].notna().tolist() == [True, True, False]
    assert results["log_loss"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [FSARegressor()]}, "survival models, and fsa-regressor k=10 is neither"),
        ({"models": [Formula(FSARegressor(), "dose ~ .")]}, "only classifiers"),
        ({"models": ["LDA()"]}, "name must be one of 'lda'"),
        ({"models": ["lda", LDA()]}, "Two models would have the name 'lda'"),
        ({"models": [LDA(), Formula(LDA(), "site ~ dose")]}, "predict different classes"),
        ({"y": "~ dose"}, "Name one column of classes"),
        ({"cv": 70}, "The class 'well' has"),
    ],
)
def test_bad_arguments_are_refused(patients, options, message):
    with pytest.raises(ValueError, match=message):
        compare(patients, **{"y": "outcome"} | options)
