"""Threads, progress bars, lazy imports and the package's own kernels."""

import os
import shutil
import subprocess
import sys
import threading
from itertools import count, islice
from pathlib import Path

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from leanfit._core import compile as decorators
from leanfit._core.threads import ordered_map, serial_blas, single_threaded
from leanfit.symmetry import find_symmetry


def run_python(code, folder=None, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def blas_threads(_=None):
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_results_come_in_order_and_endless_input_is_read_lazily():
    results = ordered_map(lambda number: number**2, count(), n_jobs=2)
    assert list(islice(results, 50)) == [number**2 for number in range(50)]
    results.close()


def test_blas_is_limited_inside_the_pool_and_restored_after_an_error():
    before = blas_threads()
    assert list(ordered_map(blas_threads, range(2), n_jobs=2)) == [{1}, {1}]
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda number: 1 / number, range(9), n_jobs=2))
    assert blas_threads() == before


def test_blas_stays_serial_until_the_last_holder_leaves():
    before = blas_threads()
    with serial_blas:
        with serial_blas:
            assert set(serial_blas.outside_limits()) == before
        assert blas_threads() == {1}
    assert blas_threads() == before


def test_a_limit_on_blas_also_limits_all_cores():
    with threadpool_limits(1):
        threads = set(ordered_map(lambda _: threading.get_ident(), range(9), n_jobs=-1))
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), ("auto", False)])
def test_progress_bars_stay_out_of_logs(capsys, progress, shown):
    find_symmetry(np.eye(3), 10, progress=progress)
    assert ("Exact search" in capsys.readouterr().err) == shown


def test_importing_is_light_and_models_that_do_not_search_load_no_compiler():
    code = """
import sys, leanfit
print("numpy" in sys.modules)
X, y = [[0, 1], [1, 0], [2, 2], [3, 5], [4, 3], [6, 6]], [0, 0, 0, 1, 1, 1]
for model in leanfit.LDA(), leanfit.QDA(), leanfit.GipsLDA(permutation="(1,2)"):
    model.fit(X, y).leave_one_out(X, y), model.summary()
import pandas, leanfit.cli.fit, leanfit.cli.predict
leanfit.Formula(leanfit.QDA(), "y ~ .").fit(pandas.DataFrame(X).add_prefix("x").assign(y=y))
print("numba" in sys.modules, "matplotlib" in sys.modules)
"""
    assert run_python(code) == ["False"] * 3


def test_a_second_process_compiles_nothing():
    code = """
from numba.core import event
from numpy.random import default_rng
from scipy.sparse import csr_array
from leanfit import FSACox, FSARegressor, GipsCovariance, SpatialIFA
X = default_rng(0).normal(size=(100, 10_000))
with event.install_recorder("numba:compile") as compilations:
    GipsCovariance(max_iter=2, average=True).fit(X[:, :11])
    GipsCovariance().fit(X[:, :4])
    FSARegressor().fit(X, X[:, 0])
    FSACox(2).fit(csr_array(X[:, :50]), [[abs(time), 1] for time in X[:, 50]])
    SpatialIFA(1, n_draws=9).fit(X[:, :3] > 0, coords=X[:, 3:5]).predict([[0, 0]])
print(len(compilations.buffer))
"""
    run_python(code)
    assert run_python(code) == ["0"]


def test_compilation_is_announced_only_when_it_happens(capsys):
    doubled = numba.njit(lambda number: 2 * number)
    for is_first in True, False:
        with decorators.announced_compilation(True):
            doubled(1)
        assert ("Compiling" in capsys.readouterr().err) == is_first


def test_work_inside_another_scheduler_stays_on_its_thread():
    with single_threaded():
        threads = set(ordered_map(lambda _: threading.get_ident(), range(9), n_jobs=2))
        assert blas_threads() == {1}
    assert threads == {threading.get_ident()}


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    # A file in the place of each cache folder stops even root from writing there.
    package, blocked = tmp_path / "leanfit", tmp_path / "blocked"
    source = Path(decorators.__file__).parents[1]
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [blocked, *(each.with_name("__pycache__") for each in package.rglob("*.py"))]:
        path.touch()
    code = """
import numpy as np, leanfit
X = np.random.default_rng(0).normal(size=(30, 9))
print(leanfit.__file__, *leanfit.FSARegressor(1).fit(X, X[:, 7]).selected_)
"""
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(code, tmp_path, **homes) == [str(package / "__init__.py"), "7"]
    assert not list(tmp_path.rglob("kernels"))
