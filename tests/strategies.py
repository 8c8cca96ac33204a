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
