"""Each loss's derivatives against finite differences, and the margin losses against formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit.annealing import margin_loss
from leanfit.annealing.families.base import FAMILIES

rng = np.random.default_rng(0)
TARGETS = {
    "gaussian": rng.normal(size=(2, 50)),
    "poisson": rng.poisson(2, (1, 50)),
    "negative-binomial": np.random.default_rng(0).negative_binomial(1, 0.3, (1, 50)),
    "multinomial": np.eye(3)[:, rng.integers(3, size=50)],
    # Stops, events, starts, strata and counts.
    "cox": rng.integers([3, 0, 0, 0, 1], [9, 2, 3, 2, 4], (50, 5)).T,
} | dict.fromkeys(["logistic", "lorenz", "svm", "hinge"], rng.choice([-1, 1], (1, 50)))
TARGETS["cox-efron"] = TARGETS["cox"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("spread", [1, 30])
def test_derivatives_match_finite_differences(family, spread):
    rng = np.random.default_rng(1)
    shape = (1, 50) if family.startswith("cox") else TARGETS[family].shape
    loss = FAMILIES[family](
        TARGETS[family].astype(float), rng.dirichlet(np.ones(50)), np.zeros(shape)
    )
    linpred, change = spread * rng.normal(size=shape), rng.normal(size=shape)
    here, ahead, behind = (loss.evaluate(linpred + step * change) for step in (0, 1e-6, -1e-6))
    slope = (ahead.value - behind.value) / 2e-6
    assert np.vdot(here.gradient, change) == pytest.approx(slope, rel=1e-6)
    product = here.hessian_times(change) if here.hessian_times else here.curvature * change
    assert_allclose(product, (ahead.gradient - behind.gradient) / 2e-6, rtol=1e-5, atol=1e-9)


def test_margin_losses_follow_their_formulas():
    u = np.linspace(-20, 3, 400)
    formulas = {
        "logistic": np.log(1 + np.exp(-u)),
        "lorenz": np.where(u > 1, 0, np.log(1 + (1 - u) ** 2)),
        "hinge": np.maximum(0, 1 - u),
        "svm": np.select([u > 1.1, u < 0.9], [0, 1 - u], (1.1 - u) ** 2 / 0.4),
    }
    for name, expected in formulas.items():
        assert_allclose(margin_loss(u, name), expected, atol=1e-12)
