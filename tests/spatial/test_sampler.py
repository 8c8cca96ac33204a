"""The sampler's steps, each alone, against the dense model."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import chi2, kstest, norm, truncnorm

from leanfit.spatial import LogNormal, Normal
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model import probit
from leanfit.spatial.model.options import FactorStructure, SpatialOptions
from leanfit.spatial.model.specification import specify
from leanfit.spatial.model.thresholds import thresholds
from leanfit.spatial.sampler import moves
from leanfit.spatial.sampler.adaptation import AdaptationWindow
from leanfit.spatial.sampler.hamiltonian import FOURTH_ORDER, SECOND_ORDER, Hamiltonian
from tests.spatial.oracles import (
    SETTINGS,
    Setting,
    answer,
    linear_predictors,
    log_gaps,
    log_likelihood,
)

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
ORDINAL = replace(GENERAL, n_levels=(3, 2, 5, 4, 2), n=18)
VILLAGES = replace(GENERAL, item_covariates=(1,), has_location_effects=True)
ONE_ITEM = replace(SETTINGS["villages, one item"], easiness=Normal(0.4, 0.7), n_sites=3, n=6)


class Bridge:
    """Translates between the oracle's values and the sampler's states."""

    def __init__(self, setting, items):
        estimator = setting.model()
        options = SpatialOptions.of(estimator, setting.is_spatial, True)
        survey = Survey.read(**setting.data(items), center=options.center)
        self.model = specify(survey, FactorStructure.of(estimator, survey), options)
        self.setting, self.scales = setting, survey.covariates.scales
        self.item_scales = self.scales[list(setting.item_covariates)]
        self.order = self.model.location[: setting.n_sites]

    def state(self, values):
        state = self.model.free.full(0)
        state.easiness[:], state.discrimination[:] = values["easiness"], values["discrimination"]
        state.effects[:], state.loadings[:] = values["effects"] * self.scales, values["loadings"]
        state.log_gaps[self.model.free.log_gaps > 0] = log_gaps(values)
        state.log_ranges[:] = np.log(values["range"])
        state.cholesky[:] = np.linalg.cholesky(self.setting.covariance(values))
        state.processes[:, self.order] = values["field"].T
        if self.setting.item_covariates:
            state.item_effects[:] = values["item_effects"] * self.item_scales
            state.log_item_sds[:] = np.log(values["item_effect_sd"] * self.item_scales)
        if self.setting.has_location_effects:
            state.location_effects[:, self.order] = values["location_effect"].T
            state.log_location_sds[:] = np.log(values["location_sd"])
        state.residuals[:] = (values["theta"] - self.setting.surface(values)).T
        return state

    def values(self, state):
        root = state.cholesky / self.setting.residual_sd[:, None]
        values = {
            "easiness": state.easiness,
            "thresholds": thresholds(state.easiness, state.log_gaps, self.model.n_levels),
            "discrimination": state.discrimination,
            "effects": state.effects / self.scales,
            "loadings": state.loadings,
            "range": np.exp(state.log_ranges),
            "correlation": root @ root.T,
            "field": state.processes[:, self.order].T,
        }
        if self.setting.item_covariates:
            values["item_effects"] = state.item_effects / self.item_scales
            values["item_effect_sd"] = np.exp(state.log_item_sds) / self.item_scales
            values["item_covariates"] = self.setting.covariates[:, self.setting.item_covariates]
        if self.setting.has_location_effects:
            values["location_effect"] = state.location_effects[:, self.order].T
            values["location_sd"] = np.exp(state.log_location_sds)
        return values | {"theta": self.setting.surface(values) + state.residuals.T}

    def hmc(self, values, tuned_at):
        preconditioner = AdaptationWindow(self.model, [self.state(tuned_at)]).preconditioner()
        return Hamiltonian(self.model, preconditioner, self.state(values))


def flat_values(setting, values):
    below = np.tril_indices(len(setting.residual_sd), -1)
    parts = [values[name] for name in ("field", "theta", "easiness", "effects")]
    parts += [values["discrimination"][setting.mask > 0], values["correlation"][below]]
    parts += [np.log(values["loadings"][setting.loadings > 0]), np.log(values["range"])]
    parts += [values["item_effects"]] if setting.item_covariates else []
    parts += [values["location_effect"]] if setting.has_location_effects else []
    parts += [np.log(values[name]) for name in ("item_effect_sd", "location_sd") if name in values]
    return np.concatenate([part.ravel() for part in (*parts, log_gaps(values))])


def over_free_coordinates(hmc, model, read):
    """Return `read` as a function of the free coordinates, and their present values."""
    free = model.free.flat > 0

    def function(coordinates):
        hmc.point.position.flat[free] = coordinates
        hmc.evaluate()
        return read()

    return function, hmc.point.position.flat[free]


def compiled_probit(level, cuts, predictor):
    """Return one answer's log probability, and its gradient in the predictor and the thresholds."""
    arguments = np.int8([level]), cuts, np.float32([predictor]), np.zeros((2, 1), np.float32)
    log = probit.log_likelihood(*arguments)
    probit.gradient(*arguments, d_cuts := np.zeros(len(cuts)))
    return log, arguments[2][0], d_cuts


@pytest.mark.parametrize("cuts", [[0.0], [-1.5, 0.25, 0.5, 4]], ids=["binary", "ordinal"])
def test_the_compiled_likelihood_has_single_precision_far_into_the_tails(cuts):
    cuts, predictors = np.array(cuts), np.arange(-40, 40, 1 / 8)
    edges = np.r_[-np.inf, cuts, np.inf]
    for level in range(len(cuts) + 1):
        found = zip(*(compiled_probit(level, cuts, each) for each in predictors), strict=True)
        logs, d_predictors, d_cuts = map(np.array, found)
        lower, upper = edges[level : level + 2, None] - predictors
        inside = np.clip(0, lower, upper)
        exact = norm.logpdf(inside) - truncnorm.logpdf(inside, lower, upper)
        assert_allclose(logs, exact, rtol=3e-7, atol=3e-6)
        in_numpy = probit.log_probability(np.int8([[level]]), predictors[None], cuts[None])
        assert_allclose(in_numpy[0], exact, atol=1e-10)
        expected = np.zeros((len(predictors), len(edges)))
        expected[:, level : level + 2] = np.exp(norm.logpdf([lower, upper]) - exact).T * [-1, 1]
        assert_allclose(d_cuts, expected[:, 1:-1], rtol=1e-5, atol=1e-7)
        assert_allclose(d_predictors, -expected.sum(axis=1), rtol=1e-5, atol=1e-5)
    assert_allclose(np.hstack(compiled_probit(-1, cuts, 3.0)), 0, atol=1e-15)


def test_the_information_is_the_variance_of_the_score():
    cuts, predictors = np.array([[-1, 0.2, 2], [0.5, np.nan, np.nan]]), np.linspace(-5, 5, 21)
    expected = 0
    for level in range(4):
        answers = np.int8([[level], [min(level, 1)]])
        low, log, high = (
            probit.log_probability(answers, predictors + h, cuts) for h in (-1e-5, 0, 1e-5)
        )
        expected += [[1], [level < 2]] * np.exp(log) * ((high - low) / 2e-5) ** 2
    assert_allclose(probit.information(predictors, cuts), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "setting",
    [
        GENERAL,
        ORDINAL,
        VILLAGES,
        *map(SETTINGS.get, ["no process", "exploratory", "item effects, ordinal"]),
    ],
)
def test_the_gradient_matches_finite_differences(setting):
    rng = np.random.default_rng(0)
    truth, items = setting.draw_survey(rng)
    bridge = Bridge(setting, items)
    hmc = bridge.hmc(truth, tuned_at=setting.draw(rng))
    gradient = hmc.point.gradient.flat[bridge.model.free.flat > 0]
    density, here = over_free_coordinates(hmc, bridge.model, lambda: hmc.log_density)
    # A shorter step would show the rounding of single precision.
    differences = [density(here + step) - density(here - step) for step in 5e-3 * np.eye(len(here))]
    assert_allclose(gradient, np.array(differences) / 1e-2, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("integrator", "order"), [(SECOND_ORDER, 2), (FOURTH_ORDER, 4)])
def test_an_integrator_is_reversible_and_has_its_order(integrator, order):
    rng = np.random.default_rng(0)
    truth, items = GENERAL.draw_survey(rng)
    hmc = (bridge := Bridge(GENERAL, items)).hmc(truth, tuned_at=truth)
    hmc.integrator, position = integrator, hmc.point.position.flat
    start, first = position.copy(), rng.standard_normal(len(position)) * bridge.model.free.flat
    ends = []
    for n_steps in 10, 20, 200:
        momentum = first.copy()
        hmc._integrate(momentum, 1.5 / n_steps, n_steps)
        ends.append(position.copy())
        hmc._integrate(-momentum, 1.5 / n_steps, n_steps)
        assert_allclose(position, start, atol=1e-4)
    coarse, fine = np.linalg.norm(np.subtract(ends[:2], ends[2]), axis=1)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.5)


def test_the_energy_exceeds_the_potential_by_half_a_chi_squared():
    rng = np.random.default_rng(0)
    truth, items = ORDINAL.draw_survey(rng)
    hmc = (bridge := Bridge(ORDINAL, items)).hmc(truth, tuned_at=truth)
    kinetic = [hmc.transition(0.2, 2, rng).energy + hmc.log_density for _ in range(500)]
    assert kstest(2 * np.array(kinetic), chi2(bridge.model.free.flat.sum()).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    "setting", [GENERAL, ORDINAL, VILLAGES], ids=["binary", "ordinal", "villages"]
)
def test_the_density_is_the_dense_one_times_the_jacobian(setting):
    rng = np.random.default_rng(0)
    tuned_at, items = setting.draw_survey(rng)
    bridge, gaps = Bridge(setting, items), []
    table = bridge.model.vecchia
    for _ in range(5):
        values = setting.draw(rng)
        # At the table's nodes there is no interpolation.
        values["range"] = np.exp(table.start + table.spacing * rng.integers(6, 10, 3))
        hmc = bridge.hmc(values, tuned_at)
        assert_allclose(
            flat_values(setting, bridge.values(hmc.state())), flat_values(setting, values)
        )
        gap = hmc.log_density - setting.log_density(values, items)
        natural, here = over_free_coordinates(
            hmc, bridge.model, lambda at=hmc: flat_values(setting, bridge.values(at.state()))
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
        products += (state.location_effects @ state.location_effects.T,)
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
    return largest_z_score(changes)


def largest_z_score(changes):
    spreads = np.std(changes, axis=0)
    moved = spreads > 1e-9
    return np.max(np.abs(np.mean(changes, axis=0)[moved] / spreads[moved])) * len(changes) ** 0.5


@pytest.mark.parametrize(
    ("setting", "kind"),
    [
        *((VILLAGES, kind) for kind in ("shift", "correlate", "range", "reflect")),
        *((VILLAGES, kind) for kind in ("transfer", "spread", "split")),
        (VAGUE_RANGE, "jump"),
        (SETTINGS["no process"], "shear"),
        (SETTINGS["villages, exploratory"], "rotate"),
    ],
)
def test_a_move_keeps_the_linear_predictors_and_the_prior(setting, kind):
    assert largest_drift(setting, kind) < 4.5


def test_rescaling_a_single_item_keeps_the_joint_distribution_with_its_answers():
    rng = np.random.default_rng(0)
    bridge, changes = Bridge(ONE_ITEM, ONE_ITEM.draw_survey(rng)[1]), []

    def statistics(values, items):
        flat = flat_values(ONE_ITEM, values)
        return np.r_[flat, flat**2, log_likelihood(values, items)]

    for _ in range(1200):
        items = answer(values := ONE_ITEM.draw(rng), rng)
        model = bridge.model._replace(answers=np.nan_to_num(items.T, nan=-1).astype(np.int8))
        [move], state = moves.plan_moves(model)["single"], bridge.state(values)
        move(state, model, rng)
        changes.append(statistics(bridge.values(state), items) - statistics(values, items))
    assert largest_z_score(changes) < 4.5


@pytest.mark.parametrize(
    ("setting", "kind"), [(GENERAL, "correlate"), (SETTINGS["no process"], "shear")]
)
def test_that_check_catches_a_wrong_jacobian(monkeypatch, setting, kind):
    right = moves.jacobian_powers
    monkeypatch.setattr(moves, "jacobian_powers", lambda model: right(model) + 2)
    assert largest_drift(setting, kind) > 4.5
