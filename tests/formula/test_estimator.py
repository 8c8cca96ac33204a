"""A formula around each kind of estimator gives what the bare estimator gives."""

import pickle

import dask.dataframe as dd
import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from leanfit import (
    FSACV,
    LDA,
    QDA,
    Formula,
    FSAClassifier,
    FSACox,
    FSARegressor,
    GipsCovariance,
    SpatialIFA,
    plot,
)
from tests.annealing.cases import make_case


def frame_of(case, *responses):
    columns = dict(zip(responses, case.y.reshape(300, -1).T, strict=True))
    return pd.DataFrame(case.X).add_prefix("x").assign(**columns)


def test_a_classifier_passes_on_its_results(classifier, flowers):
    X, y = flowers.drop(columns="Species"), flowers["Species"]
    model, bare = Formula(classifier(), "Species ~ .").fit(flowers), classifier().fit(X, y)
    shuffled = flowers.iloc[:, ::-1].assign(other="x")
    assert_array_equal(
        model.predict_proba(shuffled, rule="plug-in"), bare.predict_proba(X, rule="plug-in")
    )
    assert_array_equal(model.leave_one_out(flowers), bare.leave_one_out(X, y))
    assert_array_equal(model.covariance_, bare.covariance_)
    assert model.score(flowers) == bare.score(X, y)
    assert model.summary().title == f"{bare.summary().title}\nSpecies ~ ."
    assert hasattr(model, "transform") == hasattr(bare, "transform")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), bare.predict(X))


@pytest.mark.parametrize(
    "subset",
    [
        "Species != 'setosa'",
        lambda frame: frame["Petal.Length"] > 2.5,
        np.arange(150) >= 50,
        pd.Series(np.arange(150) >= 50),
        pd.Series(np.arange(200) >= 50)[::-1],
    ],
)
def test_a_subset_applies_at_fit_only_and_emptied_classes_go(flowers, subset):
    flowers["Species"] = flowers["Species"].astype("category")
    model = Formula(LDA(), "Species ~ .", subset=subset).fit(flowers)
    assert model.classes_.tolist() == ["versicolor", "virginica"]
    assert_array_equal(model.coef_, LDA().fit(flowers.iloc[50:, :4], flowers["Species"][50:]).coef_)
    assert len(model.predict(flowers)) == 150
    which = f"the subset {subset}" if isinstance(subset, str) else "a subset"
    assert f"Fitted to {which}, without 50 other rows." in model.summary().notes


def test_missing_values_are_named_or_counted_and_never_dropped_from_predictions(flowers):
    flowers.index = np.repeat(np.arange(75), 2)
    flowers.iloc[4, 1], flowers.iloc[9, 4] = np.nan, None
    with pytest.raises(
        ValueError, match=r"the rows 2, 4, in the columns 'Sepal\.Width', 'Species'"
    ):
        Formula(LDA(), "Species ~ .").fit(flowers)
    weights = np.arange(1.0, 151)
    with pytest.warns(UserWarning, match="Dropped 2 training rows"):
        model = Formula(LDA(), "Species ~ .", missing="drop").fit(flowers, sample_weight=weights)
    assert model.counts_.sum() == weights.sum() - 5 - 10
    assert model.n_dropped_ == 2
    assert "Dropped 2" in repr(model.summary())
    assert len(model.predict(flowers[5:])) == 145
    with pytest.raises(ValueError, match=r"the rows 2, in the columns 'Sepal\.Width'\. Every row"):
        model.predict(flowers)


def test_a_row_that_the_subset_cannot_judge_is_incomplete(flowers):
    flowers.iloc[0, 0] = np.nan
    model = Formula(LDA(), "Species ~ Petal.Width", subset="Sepal.Length != 0", missing="drop")
    with pytest.warns(UserWarning, match="Dropped 1 training row "):
        assert model.fit(flowers).counts_.sum() == 149


def test_new_rows_are_refused_by_name(flowers):
    model = Formula(FSARegressor(2), "Sepal.Length ~ Species + Sepal.Width").fit(flowers)
    faults = {
        "'Species' has the level 'tulip', first in row 0": flowers.assign(Species="tulip"),
        "no column 'Species'. Did you mean 'species'": flowers.rename(columns=str.lower).assign(
            **{"Sepal.Width": 1}
        ),
        "'Sepal.Width' must hold numbers, but has 'wide'": flowers.assign(
            **{"Sepal.Width": "wide"}
        ),
        "needs a pandas DataFrame": flowers.to_numpy(),
    }
    for message, frame in faults.items():
        with pytest.raises(ValueError, match=message):
            model.predict(frame)
    with pytest.raises(NotFittedError):
        clone(model).predict(flowers)


def test_it_is_cross_validated_and_tuned_like_any_estimator(flowers):
    X, y, model = flowers.drop(columns="Species"), flowers["Species"], Formula(QDA(), "Species ~ .")
    expected = cross_val_score(QDA(), X, y, scoring="neg_log_loss")
    for frame in flowers, X:
        assert_array_equal(cross_val_score(model, frame, y, scoring="neg_log_loss"), expected)
    grid = {"formula": ["Species ~ Sepal.Width", "Species ~ ."], "estimator__shrinkage": [0.1]}
    search = GridSearchCV(model, grid, error_score="raise").fit(flowers, y)
    assert search.best_params_["formula"] == "Species ~ ."
    with pytest.raises(ValueError, match="y differs from the left side"):
        model.fit(flowers, flowers["Petal.Width"].round())


@pytest.mark.parametrize(
    "left", ["Surv(t, died)", "Surv(t, died == 1)", "Surv(event=died, time=t)", "t + died"]
)
def test_survival(left):
    case = make_case("cox")
    frame = frame_of(case, "t", "died")
    model, bare = Formula(FSACox(3), f"{left} ~ .").fit(frame), FSACox(3).fit(case.X, case.y)
    assert_allclose(model.predict_survival(frame, [1]), bare.predict_survival(case.X, [1]))
    assert model.score(frame) == bare.score(case.X, case.y)


@pytest.mark.parametrize("left", ["cbind(y1, y2)", "y1 + y2", "starts_with('y')"])
def test_several_responses(left):
    case = make_case("responses")
    model = Formula(FSACV(FSARegressor(), k=[3, 1]), f"{left} ~ . - 1").fit(
        frame_of(case, "y1", "y2")
    )
    assert_array_equal(model.selected_, case.support)
    assert not model.intercept_.any()
    assert "y2" in model.summary()["features"]


def test_offsets_and_weights_come_from_the_table():
    case, weights = make_case("poisson"), 1 + np.arange(300) % 2
    frame = frame_of(case, "y").assign(hours=np.exp(case.offset()), w=weights)
    model = Formula(case.model(), "y ~ . - hours + offset(log(hours))").fit(
        frame, sample_weight="w"
    )
    bare = case.model().fit(case.X, case.y, weights, case.offset())
    assert_allclose(model.predict(frame), bare.predict(case.X, case.offset()))


def test_a_column_passed_as_y_does_not_predict_itself(flowers):
    model = Formula(LDA(), "~ .").fit(flowers, flowers["Species"])
    assert model.feature_names_in_.tolist() == flowers.columns[:4].tolist()
    with pytest.raises(ValueError, match="a score needs the response as y"):
        model.score(flowers)


def test_a_covariance_has_no_left_side(flowers):
    model = Formula(GipsCovariance(), "~ . - Species").fit(flowers)
    assert_array_equal(
        model.mahalanobis(flowers), GipsCovariance().fit(X := flowers.iloc[:, :4]).mahalanobis(X)
    )


@pytest.mark.parametrize(
    ("estimator", "formula", "message"),
    [
        (GipsCovariance(), "Species ~ .", "takes no response"),
        (LDA(), "~ . - Species", "needs a response"),
        (LDA(), "Species ~ . - 1", "has no intercept to remove"),
        (LDA(), "Species ~ Petal.Width + offset(Sepal.Width)", "LDA takes no offset"),
        (FSARegressor(2), "Species ~ .", "'Species' must hold numbers, but has 'setosa'"),
        (FSARegressor(1), "Surv(Petal.Width, Sepal.Width > 3) ~ Species", "cannot fit Surv"),
        (FSACox(1), "Surv(Petal.Width, Species) ~ .", r"Surv\(Petal.Width, Species == 'setosa'\)"),
        (
            FSACox(1),
            "Surv(Petal.Width, Petal.Length, Species, 1) ~ .",
            "must have a time and an event",
        ),
        (FSACox(1), "Surv(Petal.Width) ~ .", "must have a time and an event"),
        (FSAClassifier(1), "cbind(Petal.Width, Sepal.Width) ~ .", "counts as sample_weight"),
        (LDA, "Species ~ .", r"must be a model such as LDA\(\)"),
    ],
)
def test_nothing_in_a_formula_is_ignored(flowers, estimator, formula, message):
    with pytest.raises(ValueError, match=message):
        Formula(estimator, formula).fit(flowers)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_survey_takes_its_coordinates_from_the_geometry_or_by_name(survey):
    items, estimator = survey.items.add_prefix("q_"), SpatialIFA(1, n_warmup=20, n_draws=10)
    frame = items.join([survey.coords, survey.covariates])
    bare = clone(estimator).fit(items, coords=survey.coords, covariates=survey.covariates)
    expected = bare.predict(survey.coords[:3] + 1, survey.covariates[:3])
    model = Formula(estimator, "starts_with('q_') ~ .").fit(frame, coords=["x", "y"])
    xr.testing.assert_identical(model.posterior_, bare.posterior_)
    new = frame[:3].assign(x=frame["x"] + 1, y=frame["y"] + 1)
    assert_array_equal(model.predict(new, coords=["x", "y"]), expected)
    assert_array_equal(model.predict(new.iloc[:, ::-1]), expected)
    assert [each.name for each in model.schema() if each.role == "coordinate"] == ["x", "y"]
    with pytest.raises(ValueError, match="no column 'y'"):
        model.predict(new.drop(columns="y"))

    def with_geometry(table):
        points = geopandas.points_from_xy(table["x"], table["y"])
        return geopandas.GeoDataFrame(table.drop(columns=["x", "y"]), geometry=points)

    assert_array_equal(model.fit(with_geometry(frame)).predict(with_geometry(new)), expected)
    assert_array_equal(model.predict(), bare.predict())
    with pytest.raises(ValueError, match="The new rows need coordinates"):
        model.predict(new)
    assert len(model.summary("phi").table) == len(plot.trace(model, "phi")) == 1
    plt.close("all")


def test_plots_take_the_formula_and_its_frame(flowers):
    model = Formula(LDA(), "Species ~ Petal.Length + log(Petal.Width)", subset="Sepal.Length > 5")
    ax = plot.boundaries(model.fit(flowers), flowers)
    assert ax.get_ylabel() == "log(Petal.Width)"
    ax = plot.discriminants(model, flowers)
    assert sum(len(each.get_offsets()) for each in ax.collections) == model.counts_.sum() + 3
    assert plot.covariance(model).shape == (1, 2)
    plt.close("all")


def test_a_dict_of_scalars_is_one_row(flowers):
    model = Formula(LDA(), "Species ~ .").fit(flowers)
    assert model.predict(flowers.iloc[120].to_dict()).tolist() == ["virginica"]


@pytest.mark.parametrize("estimator", [LDA(), FSAClassifier(2)])
def test_a_summary_names_each_reference_level(flowers, estimator):
    table = flowers.assign(soil=["sand", "clay"] * 75, bed=[3, 1, 2] * 50)
    notes = Formula(estimator, "Species ~ Sepal.Width + soil + C(bed)").fit(table).summary().notes
    assert "The reference level is 'clay' for soil, 1 for C(bed)." in notes


def test_a_factor_with_a_column_for_each_level_has_no_reference(flowers):
    table = flowers.assign(soil=["sand", "clay"] * 75)
    model = Formula(FSARegressor(2), "Sepal.Width ~ Species + soil - 1").fit(table)
    assert "The reference level is 'clay' for soil." in model.summary().notes


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_survey_without_coordinates_predicts_new_rows_only_from_covariates(survey):
    frame = survey.items.add_prefix("q_").join(survey.covariates)
    estimator = SpatialIFA(1, n_warmup=10, n_draws=5)
    model = Formula(estimator, "starts_with('q_') ~ .").fit(frame)
    assert model.predict(frame[5:8])["site"].to_numpy().tolist() == frame.index[5:8].tolist()
    with pytest.raises(ValueError, match="can say nothing of new rows"):
        Formula(estimator, "starts_with('q_') ~ 1").fit(frame).predict(frame[:3])


def test_an_offset_that_was_named_is_read_from_new_rows():
    case = make_case("poisson")
    frame = frame_of(case, "y").assign(exposure=case.offset())
    model = Formula(case.model(), "y ~ .").fit(frame, offset="exposure")
    bare = case.model().fit(case.X, case.y, offset=case.offset())
    expected = bare.predict(case.X, case.offset())
    assert model.schema()["exposure"].role == "offset"
    assert_allclose(model.predict(frame), expected)
    assert_allclose(model.predict(dd.from_pandas(frame, 2)).compute(), expected)
    assert_allclose(model.predict(frame.drop(columns="exposure"), offset=case.offset()), expected)
    assert model.score(frame) == pytest.approx(bare.score(case.X, case.y, offset=case.offset()))


def test_labels_in_another_order_are_refused(flowers):
    model = Formula(FSARegressor(1), "Sepal.Width ~ Petal.Width")
    backwards = flowers["Sepal.Width"][::-1]
    fitted = clone(model).fit(flowers)
    attempts = [
        ("y", lambda: model.fit(flowers, backwards)),
        ("sample_weight", lambda: model.fit(flowers, sample_weight=backwards)),
        ("subset", lambda: clone(model).set_params(subset=backwards > 3).fit(flowers)),
        ("y", lambda: fitted.score(flowers, backwards)),
        ("sample_weight", lambda: fitted.score(flowers, sample_weight=backwards)),
        ("offset", lambda: fitted.predict(flowers, offset=backwards)),
    ]
    for name, attempt in attempts:
        with pytest.raises(ValueError, match=f"{name} has the row labels of frame in another"):
            attempt()


def test_each_model_of_a_search_keeps_the_formula():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "g": np.tile(["a", "b", "c"], 20)})
    frame["y"] = np.exp(frame["x"]) + (frame["g"] == "b") + rng.normal(size=60)
    search = Formula(FSACV(FSARegressor()), "y ~ exp(x) + g").fit(frame)
    expected = search.estimator_.model(2).predict(search.design(frame))
    assert_allclose(search.model(2).predict(frame), expected)
