"""The real and planted data sets of the benchmarks."""

import numpy as np
import pandas as pd
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    load_wine,
)

from leanfit.datasets import load_colon, load_landsat
from leanfit.symmetry import Permutation
from tests.outside import extra_data


def landsat():
    frame = load_landsat()
    return frame.drop(columns="cover").to_numpy(float), frame["cover"].to_numpy(str)


def real_sets():
    """Return five bundled sets, and each `uci/*.csv` (class last) in LEANFIT_EXTRA_DATA."""
    loaders = {
        "iris": load_iris,
        "wine": load_wine,
        "breast cancer": load_breast_cancer,
        "digits": load_digits,
    }
    sets = {name: load(return_X_y=True) for name, load in loaders.items()} | {"Landsat": landsat()}
    if folder := extra_data():
        for path in sorted(folder.glob("uci/*.csv")):
            frame = pd.read_csv(path)
            sets[path.stem] = frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy(str)
    return sets


def wide_sets():
    """Return X, class numbers and folds of each `wide/*.npz` in LEANFIT_EXTRA_DATA, or of colon."""
    if not (folder := extra_data()):
        frame = load_colon()
        y = (frame.pop("tissue") == "tumour").to_numpy(int)
        return {"colon": (frame.to_numpy(), y, y.argsort(kind="stable").argsort() % 5)}
    files = {path.stem: np.load(path) for path in sorted(folder.glob("wide/*.npz"))}
    return {
        name: (each["X"], np.unique(each["y"], return_inverse=True)[1], each["fold"])
        for name, each in files.items()
    }


def split(X, y, rows_a_class, rng):
    """Train on `rows_a_class` random rows of each class, but on at most 70% of a class."""
    training = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        count = min(rows_a_class, int(0.7 * len(members)))
        training[rng.choice(members, count, replace=False)] = True
    return (X[training], y[training]), (X[~training], y[~training])


def cycle_lengths(kind, size):
    """Cut `size` columns into one long cycle, five-cycles, or cycles that halve in length."""
    if kind != "mixed":
        return {"one long": [size], "several short": [5] * (size // 5)}[kind]
    lengths = []
    while remaining := size - sum(lengths):
        lengths.append(max(1, remaining // 2))
    return lengths


def shuffled_cycles(lengths, rng):
    image = np.empty(sum(lengths), dtype=int)
    for cycle in np.split(rng.permutation(len(image)), np.cumsum(lengths)[:-1]):
        image[cycle] = np.roll(cycle, -1)
    return Permutation(image)
