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
    rscript = shutil.which("Rscript")
    if (
        rscript
        and not subprocess.run([rscript, "-e", "library(glmnet)"], capture_output=True).returncode
    ):
        found["glmnet"] = [rscript, HERE / "run_glmnet.R"]
    return found


def run(command, family, X, y, k, repeats, n_threads, folds=None):
    """Return a peer's median seconds, and the size of each of its coefficients."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(n_threads))
    numbers = [k, *X.shape, repeats, n_threads, *([folds] if folds else [])]
    with tempfile.TemporaryDirectory() as folder:
        _save(Path(folder), X, y)
        arguments = [*command, folder, family, *map(str, numbers)]
        subprocess.run(arguments, env=os.environ | limits, check=True)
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
