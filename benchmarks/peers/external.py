"""Peers in other environments. They time themselves, so start-up and reading are left out."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

HERE = Path(__file__).parent


def commands():
    """Return the command of each peer that is installed."""
    found = {}
    if python := os.environ.get("ADELIE_PYTHON"):
        found["adelie"] = [python, HERE / "run_adelie.py"]
    if has_glmnet():
        found["glmnet"] = ["Rscript", HERE / "run_glmnet.R"]
    return found


def has_glmnet():
    return has_r_package("glmnet")


def has_r_package(name):
    check = ["Rscript", "-e", f"library({name})"]
    return shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode


def run(command, family, X, y, k, repeats, n_threads, folds=None, terms=None):
    """Return a peer's median seconds, and the size of each of its coefficients."""
    numbers = [k, *X.shape, repeats, n_threads, *([folds] if folds else [])]
    return _call(command, X, y, [family, *numbers], n_threads, terms)


def cross_validate_glmnet(alpha, family, X, y, inner_folds):
    """Return cv.glmnet's mean seconds, its size on each training set, and held-out predictions.

    `inner_folds` has a row for each training set, which holds 0 for the rows that it leaves out.
    """
    command = ["Rscript", HERE / "cross_validate_glmnet.R"]
    table = np.c_[y, inner_folds.T]
    seconds, values = _call(command, X.astype(float), table, [family, alpha, len(y)], n_threads=1)
    sizes, predictions = np.split(values, [len(inner_folds)])
    predictions = predictions.reshape(-1, len(y)).T
    if family == "binomial":
        predictions = np.c_[1 - predictions, predictions]
    return seconds, sizes.astype(int), predictions.squeeze()


def run_mirt(items, mask):
    """Return the CPU seconds of MH-RM with standard errors, and its standardised loadings."""
    command = ["Rscript", HERE / "run_mirt.R"]
    seconds, loadings = _call(command, items.astype(float), mask, mask.shape, n_threads=1)
    return seconds, loadings.reshape(mask.shape, order="F")


def fit_lifelines(X, y, repeats):
    """Return lifelines' median seconds and its coefficients, if it is installed.

    The columns of `y` are any start, the stop, the event and the stratum.
    """
    python = os.environ.get("LIFELINES_PYTHON")
    return python and _call([python, HERE / "run_lifelines.py"], X, y, [len(X), repeats], 1)


def _call(command, X, y, arguments, n_threads, terms=None):
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(n_threads))
    with tempfile.TemporaryDirectory() as folder:
        _save(Path(folder), X, y)
        if terms is not None:
            terms.tofile(Path(folder, "terms"))
        subprocess.run(
            [*command, folder, *map(str, arguments)], env=os.environ | limits, check=True
        )
        result = np.fromfile(Path(folder, "result"))
    return result[0], result[1:]


def _save(folder, X, y):
    y.astype(float).ravel("F").tofile(folder / "y")
    if not sparse.issparse(X):
        X.ravel("F").tofile(folder / "values")
        return
    columns = X.tocsc()
    columns.data.tofile(folder / "values")
    columns.indices.astype(np.int32).tofile(folder / "rows")
    columns.indptr.astype(np.int32).tofile(folder / "starts")
