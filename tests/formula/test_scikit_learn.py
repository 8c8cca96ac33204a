"""In scikit-learn's tools a formula gives what the bare estimator gives."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_predict,
    cross_validate,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline

from leanfit import LDA, Formula, FSARegressor

WEIGHTS = 1.0 + np.arange(150) % 7


@pytest.fixture
def X(flowers):
    return flowers.drop(columns="Species")


@pytest.fixture
def y(flowers):
    return flowers["Species"]


@pytest.fixture
def model():
    return Formula(LDA(), "Species ~ .")


def test_cross_validated_probabilities(model, flowers, X, y):
    assert_array_equal(
        cross_val_predict(model, flowers, y, method="predict_proba"),
        cross_val_predict(LDA(), X, y, method="predict_proba"),
    )


def test_a_permutation_test_permutes_the_response(model, flowers, X, y):
    score, permuted, _ = permutation_test_score(model, flowers, y, n_permutations=3)
    expected = permutation_test_score(LDA(), X, y.to_numpy(), n_permutations=3)
    assert_array_equal([score, *permuted], [expected[0], *expected[1]])


def test_permutation_importance_is_by_column_of_the_table(model, flowers, X, y):
    ours, bare = (
        permutation_importance(each.fit(table, y), table, y, n_repeats=2, random_state=0)
        for each, table in ((model, flowers), (LDA(), X))
    )
    assert_array_equal(ours.importances, [*bare.importances, [0, 0]])


def test_a_y_that_lacks_the_transform_of_the_left_side_is_refused(flowers):
    model = Formula(FSARegressor(1), "log(Sepal.Width) ~ .")
    with pytest.raises(ValueError, match=r"y differs from the left side of the formula, log\("):
        model.fit(flowers, flowers["Sepal.Width"].to_numpy())
    model.fit(flowers, np.log(flowers["Sepal.Width"]))


def test_a_search_weights_its_scores_as_it_does_for_the_estimator(model, flowers, X, y):
    ours = GridSearchCV(model, {"estimator__shrinkage": [0.1, 0.9]})
    bare = GridSearchCV(LDA(), {"shrinkage": [0.1, 0.9]})
    assert_array_equal(
        ours.fit(flowers, y, sample_weight=WEIGHTS).cv_results_["mean_test_score"],
        bare.fit(X, y, sample_weight=WEIGHTS).cv_results_["mean_test_score"],
    )


@pytest.mark.parametrize("is_inner", [True, False])
def test_metadata_is_requested_by_the_formula_or_by_its_estimator(is_inner, model, flowers, X, y):
    if is_inner and sklearn.__version__.startswith("1.6"):
        pytest.skip("scikit-learn 1.6's scorer reads the formula's requests past its public method")

    def requesting(estimator):
        return estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)

    with sklearn.config_context(enable_metadata_routing=True):
        requesting(model.estimator if is_inner else model)
        ours, bare = (
            cross_validate(each, table, y, params={"sample_weight": WEIGHTS})["test_score"]
            for each, table in ((model, flowers), (requesting(LDA()), X))
        )
    assert_array_equal(ours, bare)
    assert not hasattr(model, "set_predict_request")


def test_set_output_holds_before_and_after_fitting_and_in_a_pipeline(model, flowers, X, y):
    expected = LDA().set_output(transform="pandas").fit(X, y).transform(X[5:9])
    before, after = clone(model).set_output(transform="pandas"), clone(model).fit(flowers)
    pipeline = make_pipeline(model).set_output(transform="pandas").fit(flowers)
    for each in clone(before).fit(flowers), after.set_output(transform="pandas"), pipeline:
        pd.testing.assert_frame_equal(each.transform(flowers[5:9]), expected)
    assert_array_equal(pipeline.get_feature_names_out(), expected.columns)


def test_a_formula_is_a_step_of_a_pipeline(model, flowers, X, y):
    ours, bare = make_pipeline(model, LDA()), make_pipeline(LDA(), LDA())
    assert_allclose(ours.fit(flowers, y).predict_proba(X), bare.fit(X, y).predict_proba(X))
