import numpy as np
import pytest

from leanfit import LDA, QDA, GipsLDA, GipsQDA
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
