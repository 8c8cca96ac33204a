import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from leanfit import FSACV, FSAClassifier, FSACox, FSARegressor, GipsQDA
from tests.annealing.cases import make_case


class CoxOfAnyTarget(FSACox):
    """The checks pass one column as y. This reads it as times, all of which end in an event."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_survival(y), sample_weight)

    def score(self, X, y):
        return super().score(X, as_survival(y))


def as_survival(y):
    if y is None:
        return None
    times = np.abs(np.asarray(y).ravel())
    return np.column_stack([times, np.ones_like(times)])


ESTIMATORS = [
    CoxOfAnyTarget(2),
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


# The checks use tiny tables, whose classes are often separable, or are noise.
@pytest.mark.filterwarnings("ignore:k=2 is more", "ignore:No features were selected")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=faulty_checks)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:No features were selected")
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


def test_weights_and_offsets_are_routed_to_fit_and_score():
    case = make_case("poisson")
    extras = {"sample_weight": 1 + np.arange(300) % 3, "offset": case.offset()}
    requests = dict.fromkeys(extras, True)
    with sklearn.config_context(enable_metadata_routing=True):
        model = case.model().set_fit_request(**requests).set_score_request(**requests)
        scores = cross_validate(model, case.X, case.y, cv=KFold(3), params=extras)["test_score"]

    def rows(at):
        return case.X[at], case.y[at], *(values[at] for values in extras.values())

    splits = KFold(3).split(case.X)
    assert_array_equal(scores, [case.model().fit(*rows(a)).score(*rows(b)) for a, b in splits])


def test_groups_are_routed_through_a_pipeline_to_the_folds():
    case, groups = make_case("gaussian"), np.arange(300) % 3
    search = FSACV(case.model(), k=[3, 1], cv=GroupKFold(3))
    expected = search.fit(case.X, case.y, groups=groups).cv_results_
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sklearn.clone(search).set_fit_request(groups=True))
        pipeline.fit(case.X, case.y, groups=groups)
    pd.testing.assert_frame_equal(pipeline[-1].cv_results_, expected)
