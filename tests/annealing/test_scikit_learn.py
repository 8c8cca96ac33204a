import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from leanfit import FSACV, FSAClassifier, FSARegressor, GipsQDA
from tests.annealing.cases import make_case

ESTIMATORS = [
    FSARegressor(2),
    FSARegressor(2, family="poisson"),
    FSARegressor(2, solver="gradient"),
    FSAClassifier(2),
    FSAClassifier(2, loss="lorenz"),
    FSAClassifier(2, loss="hinge", ridge=0.01),
    FSACV(FSARegressor(), k=[2, 1], cv=3),
    FSACV(FSAClassifier(), k=[2, 1], cv=3),
]


def faulty_checks(estimator):
    if (
        not sklearn.__version__.startswith("1.6")
        or getattr(estimator, "loss", "logistic") == "logistic"
    ):
        return {}
    reason = "scikit-learn 1.6 gives the two fits of a binary classifier different labels"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


# The checks use tiny tables, whose classes are often separable.
@pytest.mark.filterwarnings("ignore:k=2 is more")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=faulty_checks)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [FSARegressor(2), FSACV(FSAClassifier(), k=2)])
def test_column_name_checks(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_selector_in_a_pipeline_passes_on_named_columns():
    case = make_case("multinomial")
    X = pd.DataFrame(case.X).add_prefix("gene")
    pipeline = make_pipeline(FSAClassifier(), GipsQDA()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"fsaclassifier__k": [1, 3]}, error_score="raise")
    names = search.fit(X, case.y).best_estimator_[-1].feature_names_in_
    assert_array_equal(names, X.columns[case.support])


def test_every_family_is_tuned_pickled_and_used_as_a_selector(case):
    search = GridSearchCV(case.model(), {"k": [1, 3]}, cv=3, error_score="raise")
    model = pickle.loads(pickle.dumps(search.fit(case.X, case.y))).best_estimator_
    assert_array_equal(model.transform(case.X), case.X[:, case.support])
    assert_array_equal(np.flatnonzero(model.get_support()), case.support)
