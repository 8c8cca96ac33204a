"""Data sets that the project may not hold, in the folder that LEANFIT_EXTRA_DATA names."""

import os
from io import BytesIO
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file


def extra_data():
    """Return the folder of data sets that the project may not hold, if the user names one."""
    folder = os.environ.get("LEANFIT_EXTRA_DATA")
    return Path(folder) if folder else None


def load_dexter():
    """Return the training set of Dexter: 300 texts as counts of 20,000 words, and their labels."""
    folder = extra_data()
    lines = (folder / "dexter_train.data").read_text().splitlines()
    labelled = BytesIO("\n".join(f"0 {line}" for line in lines).encode())
    X, _ = load_svmlight_file(labelled, n_features=20_000, zero_based=False)
    return X, np.loadtxt(folder / "dexter_train.labels", dtype=int)
