import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA


@parametrize_with_checks([LDA(), QDA(), GipsLDA(), GipsQDA(), GipsMultQDA()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_name_checks(classifier):
    check_dataframe_column_names_consistency(classifier.__name__, classifier())


def test_grid_search_over_a_pipeline_and_pickling(classifier, named_iris):
    X, y = named_iris
    pipeline = make_pipeline(StandardScaler(), classifier())
    grid = {f"{classifier.__name__.lower()}__shrinkage": [1.0, "auto"]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", error_score="raise").fit(X, y)
    assert list(search.best_params_.values()) == ["auto"]
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize("ensemble", [AdaBoostClassifier, BaggingClassifier])
@pytest.mark.parametrize("kind", [LDA, QDA])
def test_ensembles_that_pass_weights(ensemble, kind, iris):
    assert ensemble(kind(), n_estimators=10, random_state=0).fit(*iris).score(*iris) > 0.95


def test_transform_can_return_a_frame(named_iris):
    X, y = named_iris
    coordinates = GipsLDA().set_output(transform="pandas").fit_transform(X, y)
    assert coordinates.columns.tolist() == ["LD1", "LD2"]
    assert np.allclose(coordinates.mean(), 0)
