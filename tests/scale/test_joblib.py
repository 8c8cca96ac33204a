import os

import joblib
import pandas as pd
import pytest
import xarray as xr
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from leanfit import FSACV, LDA, QDA, SpatialIFA, compare
from tests.annealing.cases import make_case


@pytest.fixture
def on_cluster(cluster):
    """Run some work through joblib's Dask backend, and check how many tasks the workers ran."""

    def executed():
        return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def run(work, n_tasks):
        before = executed()
        with joblib.parallel_config(backend="dask", client=cluster):
            result = work()
        assert executed() - before == n_tasks
        return result

    return run


@pytest.mark.parametrize("family", ["multinomial", "cox"])
def test_folds(on_cluster, family):
    case = make_case(family)

    def scores(n_jobs=-1):
        return FSACV(case.model(), k=[6, 3], n_jobs=n_jobs).fit(case.X, case.y).cv_results_

    pd.testing.assert_frame_equal(on_cluster(scores, n_tasks=5), scores())
    on_cluster(lambda: scores(n_jobs=1), n_tasks=0)


def test_compare(on_cluster, iris):
    def scores():
        models = [LDA(), QDA(), LDA(n_components=9)]
        return compare(*iris, models).drop(columns="fit_seconds")

    pd.testing.assert_frame_equal(on_cluster(scores, n_tasks=20), scores())


def test_chains(on_cluster, survey):
    def draws():
        model = SpatialIFA(3, discrimination=survey.mask, n_warmup=30, n_draws=20, n_chains=3)
        with pytest.warns(ConvergenceWarning):
            return model.fit(survey.items, coords=survey.coords).posterior_

    xr.testing.assert_identical(on_cluster(draws, n_tasks=3), draws())


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_folds_on_the_backend_that_cannot_stream(scoring):
    case = make_case("logistic", n_columns=40)
    search = FSACV(case.model(), k=[6, 3], cv=3, scoring=scoring, n_jobs=2)
    expected = search.fit(case.X, case.y).cv_results_
    with joblib.parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(search.fit(case.X, case.y).cv_results_, expected)


def test_chains_on_the_backend_that_cannot_stream(survey):
    model = SpatialIFA(1, n_warmup=10, n_draws=10, n_chains=2, n_jobs=2)
    with pytest.warns(ConvergenceWarning):
        expected = model.fit(survey.items).posterior_
    with joblib.parallel_config(backend="multiprocessing"), pytest.warns(ConvergenceWarning):
        xr.testing.assert_identical(model.fit(survey.items).posterior_, expected)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_the_backends_of_processes(iris, backend):
    class Elsewhere(DummyClassifier):
        def fit(self, X, y):
            raise ValueError(os.getpid())

    with joblib.parallel_config(backend=backend):
        _, process = compare(*iris, [Elsewhere()], n_jobs=2)["error"]
    assert int(process) != os.getpid()
