import numpy as np
import pytest
from sklearn.datasets import load_iris

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA
from leanfit.datasets import make_symmetric
from tests.strategies import random_classes


def test_the_tables_hold_the_fitted_values_under_the_users_names(named_iris):
    X, y = named_iris
    model = GipsLDA().fit(X, y)
    summary = model.summary()
    assert summary["classes"].loc["setosa"].tolist() == pytest.approx([50, 1 / 3, model.shrinkage_])
    assert summary["means"].loc["petal_length", "virginica"] == pytest.approx(5.552)
    assert summary["coefficients"].loc["sepal_width", "LD2"] == model.scalings_[1, 1]
    assert summary["discriminants"].loc["share of trace"].sum() == pytest.approx(1)
    symmetry = summary["symmetry"].loc["all classes"]
    assert symmetry["probability"] == model.permutation_probabilities_[model.permutation_]
    assert "(1,3)(2,4)" in str(summary)
    assert "(sepal_length, petal_length)(sepal_width, petal_width)" in str(summary)


def test_each_class_reports_its_own_symmetry(named_iris):
    model = GipsQDA(standardize=False, shrinkage=0, permutation_prior="uniform").fit(*named_iris)
    table = model.summary()["symmetry"]
    assert table["permutation"].to_dict() == {
        "setosa": "(1,2)",
        "versicolor": "()",
        "virginica": "(1,3)(2,4)",
    }
    assert table["probability"].tolist() == pytest.approx([0.9691, 0.8103, 0.8429], abs=1e-4)
    assert set(QDA().fit(*named_iris).summary().tables) == {"classes", "means"}


@pytest.mark.parametrize("average", [False, True])
def test_probabilities_need_not_be_stored(iris, average):
    stored, lean = (
        GipsQDA(store_probabilities=flag, average=average).fit(*iris) for flag in (True, False)
    )
    assert lean.permutation_probabilities_ is None
    assert lean.summary()["symmetry"]["probability"].isna().all()
    np.testing.assert_array_equal(lean.predict_proba(iris[0]), stored.predict_proba(iris[0]))


def test_names_stay_text_in_a_notebook(named_iris):
    X, y = named_iris
    X = X.rename(columns={"sepal_length": "<script>"}).assign(**{"<img>": 1})
    html = GipsLDA().fit(X, np.char.add("<b>", y)).summary()._repr_html_()
    assert not any(tag in html for tag in ("<script>", "<img>", "<b>"))
    assert all(tag in html for tag in ("&lt;script&gt;", "&lt;img&gt;", "&lt;b&gt;"))


def test_a_wide_summary_is_short_to_read_and_whole_to_use():
    X, y = random_classes((5, 5), 3000)
    X[:, :1000] = 0
    summary = LDA().fit(X, y).summary()
    assert len(str(summary)) < 5000
    assert 'summary()["means"] has them all' in str(summary)
    assert summary["means"].shape == (3000, 2)
    assert len(summary["constant columns"]) == 1000


@pytest.mark.parametrize("model", [GipsLDA, GipsMultQDA, GipsQDA])
def test_a_symmetry_can_be_given_as_the_summary_prints_it(model):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.columns = ["sepal (cm)", "a, b", "sepal", "a"]
    for table in X, X.to_numpy(), X.set_axis([400, 410, 420, 430], axis=1):
        by_number = model(permutation="(1,3)(2,4)").fit(table, y)
        text = by_number.summary()["symmetry"]["in column names"].iloc[0]
        by_name = model(permutation=text).fit(table, y)
        np.testing.assert_array_equal(by_name.predict_proba(table), by_number.predict_proba(table))
    listed = model(permutation=["sepal", "a", "sepal (cm)", "a, b"]).fit(X, y)
    np.testing.assert_allclose(listed.predict_proba(X), by_number.predict_proba(table))


@pytest.mark.parametrize(
    ("permutation", "message"),
    [
        (["(1,2)", "(3,4)"], "only one generator is supported"),
        ([[1, 0, 2, 3], [0, 1, 3, 2]], "only one generator is supported"),
        ("(a, x)", "names 'x', which is no column"),
        ("(a, b", r"or with names as in '\(a, d\)'"),
        ("(a, b", "Cannot read"),
        ("(a, b)(b, c)", "twice"),
    ],
)
def test_symmetries_that_cannot_be_read_are_refused(permutation, message):
    X, y = load_iris(return_X_y=True, as_frame=True)
    with pytest.raises(ValueError, match=message):
        GipsLDA(permutation=permutation).fit(X.set_axis(list("abcd"), axis=1), y)


@pytest.mark.parametrize("given", ["(1,2,3)(4,5,6)", "(1,4)(2,6)", "()"])
@pytest.mark.parametrize("model", [GipsLDA, GipsMultQDA, GipsQDA])
def test_a_given_symmetry_has_the_bayes_factor_of_the_search(model, given):
    data = make_symmetric(240, 6, permutation="(1,2,3)(4,5,6)")
    searched = model(permutation_prior="uniform").fit(data.X, data.y).permutation_probabilities_
    by_class = searched.values() if model is GipsQDA else [searched]
    summary = model(permutation=given).fit(data.X, data.y).summary()
    expected = [np.log(each[given] / each["()"]) for each in by_class]
    np.testing.assert_allclose(summary["symmetry"]["log Bayes factor"], expected, atol=1e-6)
    assert ("contradict" in repr(summary)) == (given == "(1,4)(2,6)")
