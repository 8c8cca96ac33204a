"""Stopping on Ctrl-C, and the memory that a process may use."""

import _thread
import signal
import threading
import time

import numpy as np
import psutil
import pytest
from sklearn.dummy import DummyClassifier

from leanfit import FSACox, SpatialIFA, compare
from leanfit._core import memory
from leanfit._core.threads import ordered_map, stop_if_cancelled
from leanfit.symmetry import find_symmetry
from leanfit.symmetry.search import metropolis, starts

# Only a test that fails waits this long.
PATIENCE = 60
ROWS = np.random.default_rng(0).normal(size=(60, 40))


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def until_cancelled():
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        stop_if_cancelled()
        time.sleep(0.001)


LONG_TASKS = {
    "a loop": until_cancelled,
    "a nested map": lambda: list(ordered_map(time.sleep, [0.001] * 1000 * PATIENCE, n_jobs=2)),
    "annealing": lambda: find_symmetry(np.cov(ROWS.T), 60, max_iter=5000),
    "metropolis": lambda: find_symmetry(np.cov(ROWS.T), 60, optimizer="mh", max_iter=10**7),
    "the exact search": lambda: find_symmetry(np.cov(ROWS.T[:12]), 60, optimizer="exact"),
    "a survey": lambda: SpatialIFA(1, n_warmup=200_000).fit(ROWS[:, :5] > 0),
}


@pytest.mark.parametrize("task", LONG_TASKS)
def test_ctrl_c_ends_running_tasks_before_they_finish(task):
    ended, finished, both_run = threading.Semaphore(0), [], threading.Barrier(2)

    def run(number):
        try:
            both_run.wait(PATIENCE)
            if number == 0:
                threading.Timer(0.1, _thread.interrupt_main).start()
            finished.append(LONG_TASKS[task]())
        finally:
            ended.release()

    with pytest.raises(KeyboardInterrupt):
        list(ordered_map(run, range(2), n_jobs=2))
    assert all(ended.acquire(timeout=PATIENCE) for _ in range(2))
    assert not finished
    assert threading.get_ident() not in ordered_map(lambda _: threading.get_ident(), "ab", 2)


def test_ctrl_c_does_not_wait_for_a_model_that_cannot_stop(iris):
    first, released, finished = threading.Lock(), threading.Event(), []

    class Stubborn(DummyClassifier):
        def fit(self, X, y):
            if first.acquire(blocking=False):
                threading.Timer(0.1, _thread.interrupt_main).start()
            finished.append(released.wait(PATIENCE))
            return super().fit(X, y)

    with pytest.raises(KeyboardInterrupt):
        compare(*iris, [Stubborn()], n_jobs=2)
    assert not finished
    released.set()


def test_a_search_does_not_depend_on_how_often_its_kernels_return(monkeypatch):
    expected = find_symmetry(np.cov(ROWS.T[:14]), 60, max_iter=4)
    monkeypatch.setattr(metropolis, "_ENTRIES_PER_CALL", 5000)
    monkeypatch.setattr(starts, "_SWAPS_PER_CALL", 1000)
    found = find_symmetry(np.cov(ROWS.T[:14]), 60, max_iter=4)
    assert (found.permutation, found.evaluations) == (expected.permutation, expected.evaluations)
    assert np.array_equal(found.probabilities.weights, expected.probabilities.weights)


GROUPS = {
    "a container": {
        "own": "0::/",
        "memory.max": "500000000",
        "memory.current": "400000000",
        "memory.stat": "anon 200000000\nactive_file 50000000\ninactive_file 150000000",
    },
    "a job's parent": {
        "own": "0::/job/step",
        "job/memory.max": "400000000",
        "job/memory.current": "100000000",
        "job/step/memory.max": "max",
        "job/step/memory.current": "100000000",
    },
    "version 1": {
        "own": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/",
        "memory/memory.limit_in_bytes": "500000000",
        "memory/memory.usage_in_bytes": "300000000",
        "memory/memory.stat": "total_inactive_file 100000000",
    },
}


@pytest.fixture(params=GROUPS)
def with_300_megabytes(request, tmp_path, monkeypatch):
    for name, text in GROUPS[request.param].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)


@pytest.mark.usefixtures("with_300_megabytes")
def test_a_control_group_limits_memory():
    memory.check_memory(3e8, "It", "")
    with pytest.raises(ValueError, match=r"0\.3 GB is free"):
        memory.check_memory(3e8 + 1, "It", "")


@pytest.mark.usefixtures("with_300_megabytes")
def test_survival_curves_are_refused_before_they_fill_memory():
    X = np.random.default_rng(0).normal(size=(100_000, 1))
    model = FSACox(1).fit(X[:1000], np.column_stack([np.arange(1000.0), np.ones(1000)]))
    with pytest.raises(ValueError, match=r"100,000 rows at 1,000 times would take 0\.8 GB"):
        model.predict_survival(X)
    assert model.predict_survival(X, [1, 5]).shape == (100_000, 2)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="Only Linux and FreeBSD report it.")
def test_a_limit_on_the_address_space_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    with pytest.raises(ValueError, match=r"0\.1 GB is free"):
        memory.check_memory(1e9, "It", "")
