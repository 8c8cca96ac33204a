"""Inputs that several test modules draw."""

import numpy as np
from hypothesis import strategies as st


def images(largest=10):
    return st.integers(1, largest).flatmap(lambda size: st.permutations(range(size)))


def random_classes(counts, n_columns, seed=0):
    """Overlapping classes in shuffled order, with correlated columns in different units."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = rng.normal(size=(len(y), n_columns)) * (1 + 0.2 * y[:, None])
    X += (
        rng.normal(size=(len(y), 1)) + rng.normal(size=(len(counts), n_columns))[y] / n_columns**0.5
    )
    return X * rng.uniform(0.5, 3, n_columns) + 5, y


def indicators(n_rows, seed):
    """Rare yes-or-no columns and a rare class, in which some columns are constant by chance."""
    rng = np.random.default_rng(seed)
    X = np.c_[
        rng.uniform(size=(n_rows, 30)) < np.geomspace(0.001, 0.05, 30), rng.normal(size=n_rows)
    ]
    return X, (rng.logistic(size=n_rows) < X[:, -1] / 2 - 3) * 1
