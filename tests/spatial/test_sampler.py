"""The sampler's steps, each alone, against the dense model."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import log_ndtr

from leanfit.spatial import LogNormal, Normal
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model.options import FactorStructure, SpatialOptions
from leanfit.spatial.model.probit import log_likelihood_and_gradient
from leanfit.spatial.model.specification import specify
from leanfit.spatial.sampler import moves
from leanfit.spatial.sampler.adaptation import AdaptationWindow
from leanfit.spatial.sampler.hamiltonian import Hamiltonian
from tests.spatial.oracles import SETTINGS, Setting, answer, linear_predictors

MASK = np.array([[1, 1, 1], [1, 0, 1], [1, 0, 0], [0, 0, 1], [1, 1, 1]])
# Three factors, a shared process, repeated sites, and priors that are nowhere standard.
GENERAL = Setting(
    MASK,
    np.array([[1, 0, 0], [0, 1, 0], [1, 0, 1]]),
    np.array([0.5, 0.8, 0.3]),
    Normal(0.4, 0.7),
    Normal(MASK * [0.3, -0.4, 0.2], [0.8, 1.2, 0.6]),
    Normal([0.1, -0.3], [0.3, 0.8]),
    n_sites=6,
    n=9,
)
VAGUE_RANGE = deepcopy(GENERAL)
VAGUE_RANGE.ranges = LogNormal(0.3, 1.2)


class Bridge:
    """Translates between the oracle's values and the sampler's states."""

    def __init__(self, setting, items):
        estimator = setting.model()
        options = SpatialOptions.of(estimator, setting.is_spatial, True)
        survey = Survey.read(**setting.data(items), center=options.center)
        self.model = specify(survey, FactorStructure.of(estimator, survey), options)
        self.setting, self.scales = setting, survey.covariates.scales
        self.order = self.model.location[: setting.n_sites]

    def state(self, values):
        state = self.model.free.full(0)
        state.easiness[:], state.discrimination[:] = values["easiness"], values["discrimination"]
        state.effects[:], state.loadings[:] = values["effects"] * self.scales, values["loadings"]
        state.log_ranges[:] = np.log(values["range"])
        state.cholesky[:] = np.linalg.cholesky(self.setting.covariance(values))
        state.processes[:, self.order] = values["field"].T
        state.residuals[:] = (values["theta"] - self.setting.surface(values)).T
        return state

    def values(self, state):
        root = state.cholesky / self.setting.residual_sd[:, None]
        values = {
            "easiness": state.easiness,
            "discrimination": state.discrimination,
            "effects": state.effects / self.scales,
            "loadings": state.loadings,
            "range": np.exp(state.log_ranges),
            "correlation": root @ root.T,
            "field": state.processes[:, self.order].T,
        }
        return values | {"theta": self.setting.surface(values) + state.residuals.T}

    def hmc(self, values, tuned_at):
        preconditioner = AdaptationWindow(self.model, [self.state(tuned_at)]).preconditioner()
        return Hamiltonian(self.model, preconditioner, self.state(values))


def flat_values(setting, values):
    below = np.tril_indices(len(setting.residual_sd), -1)
    parts = [values[name] for name in ("field", "theta", "easiness", "effects")]
    parts += [values["discrimination"][setting.mask > 0], values["correlation"][below]]
    parts += [np.log(values["loadings"][setting.loadings > 0]), np.log(values["range"])]
    return np.concatenate([part.ravel() for part in parts])


def over_free_coordinates(hmc, model, read):
    """Return `read` as a function of the free coordinates, and their present values."""
    free = model.free.flat > 0

    def function(coordinates):
        hmc.point.position.flat[free] = coordinates
        hmc.evaluate()
        return read()

    return function, hmc.point.position.flat[free]


def test_the_probit_table_is_log_phi():
    margins = np.linspace(-40, 12, 5003)
    for sign in 1, -1:
        gradients = sign * margins
        logs = [
            log_likelihood_and_gradient([sign], gradients[i : i + 1]) for i in range(len(margins))
        ]
        assert_allclose(logs, log_ndtr(margins), atol=1e-7)
        exact = np.exp(-(margins**2) / 2 - log_ndtr(margins)) / np.sqrt(2 * np.pi)
        assert_allclose(sign * gradients, exact, atol=1e-5)


@pytest.mark.parametrize("setting", [GENERAL, SETTINGS["no process"], SETTINGS["exploratory"]])
def test_the_gradient_matches_finite_differences(setting):
    rng = np.random.default_rng(0)
    truth = setting.draw(rng)
    bridge = Bridge(setting, answer(truth, rng))
    hmc = bridge.hmc(truth, tuned_at=setting.draw(rng))
    gradient = hmc.point.gradient.flat[bridge.model.free.flat > 0]
    density, here = over_free_coordinates(hmc, bridge.model, lambda: hmc.log_density)
    differences = [density(here + step) - density(here - step) for step in 1e-3 * np.eye(len(here))]
    assert_allclose(gradient, np.array(differences) / 2e-3, rtol=1e-3, atol=1e-3)


def test_the_density_is_the_dense_one_times_the_jacobian():
    rng = np.random.default_rng(0)
    tuned_at = GENERAL.draw(rng)
    items = answer(tuned_at, rng)
    bridge, gaps = Bridge(GENERAL, items), []
    table = bridge.model.vecchia
    for _ in range(5):
        values = GENERAL.draw(rng)
        # At the table's nodes there is no interpolation.
        values["range"] = np.exp(table.start + table.spacing * rng.integers(6, 10, 3))
        hmc = bridge.hmc(values, tuned_at)
        assert_allclose(
            flat_values(GENERAL, bridge.values(hmc.state())), flat_values(GENERAL, values)
        )
        gap = hmc.log_density - GENERAL.log_density(values, items)
        natural, here = over_free_coordinates(
            hmc, bridge.model, lambda at=hmc: flat_values(GENERAL, bridge.values(at.state()))
        )
        gaps.append(gap - np.linalg.slogdet(approx_fprime(here, natural))[1])
    assert np.ptp(gaps) < 1e-3


def largest_drift(setting, kind, n_draws=1200):
    """Apply moves to draws from the prior, and return the largest z-score of any mean change."""
    rng = np.random.default_rng(0)
    bridge, changes = Bridge(setting, answer(setting.draw(rng), rng)), []
    planned = moves.plan_moves(bridge.model)[kind]

    def statistics(state):
        flat = flat_values(setting, bridge.values(state))
        products = state.residuals @ state.residuals.T, state.processes @ state.processes.T
        return np.concatenate([flat, flat**2, *map(np.ravel, products)])

    for _ in range(n_draws):
        values = setting.draw(rng)
        state = bridge.state(values)
        before = statistics(state.copy())
        for move in planned * 2:
            move(state, bridge.model, rng)
        assert_allclose(
            linear_predictors(bridge.values(state)), linear_predictors(values), atol=1e-9
        )
        assert_allclose(np.linalg.norm(state.cholesky, axis=1), setting.residual_sd)
        assert not state.discrimination[setting.mask == 0].any()
        changes.append(statistics(state) - before)
    spreads = np.std(changes, axis=0)
    moved = spreads > 1e-9
    return np.max(np.abs(np.mean(changes, axis=0)[moved] / spreads[moved])) * n_draws**0.5


@pytest.mark.parametrize(
    ("setting", "kind"),
    [
        *((GENERAL, kind) for kind in ("shift", "correlate", "shear", "range", "reflect")),
        (VAGUE_RANGE, "jump"),
        (SETTINGS["no process"], "shear"),
        (SETTINGS["exploratory"], "rotate"),
    ],
)
def test_a_move_keeps_the_linear_predictors_and_the_prior(setting, kind):
    assert largest_drift(setting, kind) < 4.5


@pytest.mark.parametrize("kind", ["correlate", "shear"])
def test_that_check_catches_a_wrong_jacobian(monkeypatch, kind):
    right = moves.jacobian_powers
    monkeypatch.setattr(moves, "jacobian_powers", lambda model: right(model) + 2)
    assert largest_drift(GENERAL, kind) > 4.5
