"""The statistics of draws, against ArviZ, NumPy and SciPy."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import median_abs_deviation

from leanfit.spatial.results.diagnostics import describe


@pytest.mark.parametrize("shape", [(4, 1000), (3, 101), (2, 84), (2, 20)])
@pytest.mark.parametrize("autocorrelation", [0, -0.6, 0.5, 0.98])
def test_every_statistic_is_that_of_arviz(shape, autocorrelation):
    noise = np.random.default_rng(0).normal(size=(12, *shape))
    values = lfilter([1], [1, -autocorrelation], noise)
    values[:3] = values[:3].round(1)
    values[3:6] += np.arange(shape[0])[:, None]
    values[6:9] = 1e9 + np.exp(values[6:9] / 3).round(3)
    values[9] *= 1e-12
    pooled = values.reshape(12, -1)
    expected = {
        "mean": pooled.mean(axis=1),
        "median": np.median(pooled, axis=1),
        "sd": pooled.std(axis=1, ddof=1),
        "mad": median_abs_deviation(pooled, axis=1, scale="normal"),
        "q2.5": np.quantile(pooled, 0.025, axis=1),
        "q97.5": np.quantile(pooled, 0.975, axis=1),
        "mcse_mean": array_stats.mcse(values, method="mean"),
        "ess_bulk": array_stats.ess(values, method="bulk"),
        "ess_tail": array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
        "rhat": array_stats.rhat(values),
    }
    table = describe(list("abcdefghijkl"), values)
    assert list(table) == list(expected)
    for name, column in expected.items():
        assert_allclose(table[name], column, rtol=1e-4, err_msg=name)
