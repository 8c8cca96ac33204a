"""The real and planted data sets of the benchmarks."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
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


def survival_sets():
    """Return X, times with events, and folds of each `survival/*.npz` in LEANFIT_EXTRA_DATA."""
    paths = sorted(folder.glob("survival/*.npz")) if (folder := extra_data()) else []
    files = {path.stem: np.load(path) for path in paths}
    return {name: (each["X"], each["y"], each["fold"]) for name, each in files.items()}


def inner_folds(strata, folds):
    """Deal each training set's rows into the folds 1 to 5, by stratum. Held-out rows get 0."""
    rng, outer = np.random.default_rng(1), np.unique(folds)
    inner = np.zeros((len(outer), len(folds)), dtype=int)
    for numbers, fold in zip(inner, outer, strict=True):
        rows = rng.permutation(np.flatnonzero(folds != fold))
        numbers[rows[strata[rows].argsort(kind="stable")]] = 1 + np.arange(len(rows)) % 5
    return inner


def simulated_response(family, X):
    """Draw a Gaussian or Poisson response from 20 random columns of decreasing effect."""
    rng = np.random.default_rng(X.shape)
    ranks = rankdata(X[:, rng.choice(X.shape[1], 20, replace=False)], axis=0)
    signal = (ranks - ranks.mean(axis=0)) @ (rng.choice([-1, 1], 20) * 0.8 ** np.arange(20))
    signal /= signal.std()
    if family == "gaussian":
        return signal + rng.normal(scale=0.5, size=len(X))
    return rng.poisson(np.exp(1 + 0.75 * signal)).astype(float)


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
