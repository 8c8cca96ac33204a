"""The model in plain dense code: draws from its prior, its density, and calibration ranks."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from leanfit import SpatialIFA
from leanfit.spatial import LKJ, LogNormal, Normal, Priors

N_RANKED = 99
NESTED = np.array([[1, 0], [1, 0], [1, 1], [1, 1], [1, 1]])


def correlations(points, others, range_):
    return np.exp(-cdist(points, others) / range_)


@dataclass
class Setting:
    """A small model with two covariates, the first of which is constant within a site."""

    mask: np.ndarray
    loadings: np.ndarray
    residual_sd: np.ndarray
    easiness: Normal = field(default_factory=Normal)
    discrimination: Normal = field(default_factory=Normal)
    effects: Normal = field(default_factory=lambda: Normal(0, 0.5))
    n_sites: int = 30
    n: int = 30
    n_levels: tuple = (2, 2, 2, 2, 2)
    item_covariates: tuple = ()
    has_location_effects: bool = False

    sizes, ranges, eta = LogNormal(0.7, 0.3), LogNormal(0.3, 0.5), 1.5
    gaps, item_sds, location_sds = LogNormal(0.8, 0.6), LogNormal(0.4, 0.6), LogNormal(0.5, 0.7)

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.points, self.sites = rng.random((self.n_sites, 2)), np.arange(self.n) % self.n_sites
        self.covariates = rng.normal(0.3, [2, 0.7], (self.n, 2))
        self.covariates[:, 0] = self.covariates[self.sites, 0]
        self.is_spatial, self.is_exploratory = self.loadings.size > 0, self.mask.all()
        self.is_ordinal = max(self.n_levels) > 2

    def model(self, **options):
        priors = {name: getattr(self, name) for name in ("easiness", "discrimination", "effects")}
        if not self.is_exploratory:
            priors["correlation"] = LKJ(self.eta)
        if self.is_ordinal:
            priors["gaps"] = self.gaps
        if self.is_spatial:
            priors |= {"loadings": self.sizes, "range": self.ranges}
            options = {"loadings": self.loadings, "n_neighbors": self.n_sites - 1} | options
        if self.item_covariates:
            priors["item_effect_sd"] = self.item_sds
        if self.has_location_effects:
            priors["location_sd"] = self.location_sds
        options |= {"item_effects": self.item_covariates}
        options |= {"location_effects": self.has_location_effects}
        options |= {"discrimination": self.mask, "residual_sd": self.residual_sd}
        return SpatialIFA(len(self.loadings), priors=Priors(**priors), **options)

    def data(self, items):
        coords = self.points[self.sites] if self.is_spatial else None
        return {"items": items, "coords": coords, "covariates": self.covariates}

    def draw(self, rng):
        (q, m), G = self.mask.shape, self.loadings.shape[1]

        def normal(prior, shape):
            return rng.normal(prior.mean, prior.sd, shape)

        def log_normal(prior, shape):
            return rng.lognormal(np.log(prior.median), prior.sd, shape)

        truth = {
            "easiness": normal(self.easiness, q),
            "discrimination": normal(self.discrimination, (q, m)) * self.mask,
            "effects": normal(self.effects, (m, 2)),
            "loadings": log_normal(self.sizes, (m, G)) * self.loadings,
            "range": log_normal(self.ranges, G),
            "correlation": np.eye(m),
            "field": rng.standard_normal((self.n_sites, G)),
        }
        if not self.is_exploratory:
            # The correlations of a Wishart matrix with this many degrees of freedom are LKJ.
            scatter = stats.wishart.rvs(2 * self.eta + m - 1, np.eye(m), random_state=rng)
            truth["correlation"] = scatter / np.sqrt(np.outer(*[scatter.diagonal()] * 2))
        for w, range_ in zip(truth["field"].T, truth["range"], strict=True):
            w[:] = np.linalg.cholesky(correlations(self.points, self.points, range_)) @ w
        if self.item_covariates:
            sds = truth["item_effect_sd"] = log_normal(self.item_sds, len(self.item_covariates))
            truth["item_effects"] = sds * rng.standard_t(2, (q, len(sds)))
            truth["item_covariates"] = self.covariates[:, self.item_covariates]
        if self.has_location_effects:
            sds = truth["location_sd"] = log_normal(self.location_sds, m)
            truth["location_effect"] = rng.normal(0, sds, (self.n_sites, m))
        root = np.linalg.cholesky(self.covariance(truth))
        truth["theta"] = self.surface(truth) + rng.standard_normal((self.n, m)) @ root.T
        if self.is_ordinal:
            truth["thresholds"] = np.full((q, max(self.n_levels) - 1), np.nan)
            for j, count in enumerate(self.n_levels):
                sums = np.cumsum([0, *log_normal(self.gaps, count - 2)])
                truth["thresholds"][j, : count - 1] = sums - np.median(sums) - truth["easiness"][j]
        return truth

    def draw_survey(self, rng):
        """Draw a truth and its answers, until every level of each ordinal item is chosen.

        The condition is on the data alone, so the truth is still a draw from their posterior.
        """
        while True:
            items = answer(truth := self.draw(rng), rng)
            counts = zip(pd.DataFrame(items).nunique(), self.n_levels, strict=True)
            if all(chosen == count for chosen, count in counts if count > 2):
                return truth, items

    def covariance(self, values):
        return values["correlation"] * np.outer(self.residual_sd, self.residual_sd)

    def surface(self, values):
        spatial = values["field"] @ values["loadings"].T + values.get("location_effect", 0)
        return self.covariates @ values["effects"].T + spatial[self.sites]

    def log_density(self, values, items):
        """The posterior of the values, with gaps, loadings, ranges and sds on the log scale."""
        total = log_likelihood(values, items)
        for name in "easiness", "discrimination", "effects":
            prior = getattr(self, name)
            total += stats.norm.logpdf(values[name], prior.mean, prior.sd).sum()
        logs = np.log(values["loadings"][self.loadings > 0]), np.log(values["range"])
        logs += (log_gaps(values),)
        for log, prior in zip(logs, (self.sizes, self.ranges, self.gaps), strict=True):
            total += stats.norm.logpdf(log, np.log(prior.median), prior.sd).sum()
        for w, range_ in zip(values["field"].T, values["range"], strict=True):
            total += stats.multivariate_normal.logpdf(
                w, cov=correlations(self.points, self.points, range_)
            )
        for name, logpdf, sd, prior in (
            ("item_effects", stats.t(2).logpdf, "item_effect_sd", self.item_sds),
            ("location_effect", stats.norm.logpdf, "location_sd", self.location_sds),
        ):
            if name in values:
                total += (logpdf(values[name] / values[sd]) - np.log(values[sd])).sum()
                total += stats.norm.logpdf(np.log(values[sd] / prior.median), 0, prior.sd).sum()
        residuals = values["theta"] - self.surface(values)
        total += stats.multivariate_normal.logpdf(residuals, cov=self.covariance(values)).sum()
        return total + (self.eta - 1) * np.linalg.slogdet(values["correlation"])[1]


def latent_means(values):
    means = values["theta"] @ values["discrimination"].mT
    if "item_effects" in values:
        return means + values["item_covariates"] @ values["item_effects"].mT
    return means


def linear_predictors(values):
    return values["easiness"][..., None, :] + latent_means(values)


def thresholds(values):
    return values.get("thresholds", -values["easiness"][..., None])


def log_gaps(values):
    gaps = np.diff(thresholds(values))
    return np.log(gaps[~np.isnan(gaps)])


def margins(values):
    """Return the probit of an answer above each level, by respondent, item and threshold."""
    latent = latent_means(values)
    return latent[..., None] - np.nan_to_num(thresholds(values), nan=np.inf)[..., None, :, :]


def answer(truth, rng):
    """Draw the items, 15% of them missing."""
    above = margins(truth)
    is_missing = rng.random(above.shape[:2]) < 0.15
    levels = (above > rng.standard_normal(above.shape[:2])[..., None]).sum(axis=-1)
    return np.where(is_missing, np.nan, levels)


def level_probabilities(values):
    """Return probabilities by respondent, item and level, from the tail that is accurate."""
    above, end = margins(values), np.full((*margins(values).shape[:-1], 1), np.inf)
    high, low = np.concatenate([end, above], axis=-1), np.concatenate([above, -end], axis=-1)
    return np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))


def log_likelihood(values, items):
    probabilities = level_probabilities(values)
    is_chosen = items[..., None] == np.arange(probabilities.shape[-1])
    return np.log(probabilities[..., is_chosen]).sum(axis=-1)


VILLAGES = {"n_sites": 10, "has_location_effects": True}
SETTINGS = {
    "no process": Setting(NESTED, np.empty((2, 0)), np.array([1, 0.8])),
    "own processes": Setting(NESTED, np.eye(2), np.array([0.5, 0.3])),
    "prior means, repeated sites": Setting(
        NESTED,
        np.eye(2),
        np.array([0.5, 0.7]),
        Normal(0.4, 0.7),
        Normal(NESTED * [0.3, -0.4], [0.8, 1.2]),
        Normal([0.1, -0.3], [0.3, 0.8]),
        n_sites=18,
    ),
    "shared process": Setting(
        NESTED, np.tri(2), np.array([0.5, 0.5]), discrimination=Normal(NESTED * 1.0, 0.5)
    ),
    "exploratory": Setting(np.ones((5, 2)), np.eye(2), np.array([0.5, 0.5])),
    "ordinal": Setting(NESTED, np.empty((2, 0)), np.array([1, 0.8]), n_levels=(3, 2, 5, 4, 2)),
    "ordinal, own processes": Setting(
        NESTED, np.eye(2), np.array([0.5, 0.3]), n_levels=(4, 3, 2, 2, 6)
    ),
    "item effects, ordinal": Setting(
        NESTED,
        np.empty((2, 0)),
        np.array([1, 0.8]),
        n_levels=(3, 2, 4, 2, 2),
        item_covariates=(0, 1),
    ),
    "villages, item effects": Setting(
        NESTED, np.eye(2), np.array([0.5, 0.3]), item_covariates=(1,), **VILLAGES
    ),
    "villages, exploratory": Setting(np.ones((5, 2)), np.eye(2), np.array([0.5, 0.5]), **VILLAGES),
    "villages, one item": Setting(
        np.ones((1, 1)), np.eye(1), np.array([0.7]), n_levels=(3,), item_covariates=(1,), **VILLAGES
    ),
}


def quantities(setting, values, items):
    """Return what to rank. Where draws are reflected or rotated, that must not change it."""
    lead = values["easiness"].shape[:-1]
    A = values["discrimination"]
    chosen = [
        values["easiness"],
        A @ values["effects"],
        np.vecdot(A @ values["correlation"], A),
        linear_predictors(values)[..., :2, :],
        log_likelihood(values, items),
    ]
    if setting.is_ordinal:
        cuts, counts = values["thresholds"], np.array(setting.n_levels)[:, None]
        is_threshold = (np.arange(cuts.shape[-1]) < counts - 1) & (counts > 2)
        chosen += [cuts[..., is_threshold], np.diff(cuts)[..., is_threshold[:, 1:]]]
    if setting.is_spatial:
        chosen += [np.sort(values["range"]), (values["loadings"] ** 2).sum(axis=(-2, -1))]
    if setting.item_covariates:
        chosen += [values["item_effects"], values["item_effect_sd"]]
    if setting.has_location_effects:
        scaled = A * values["location_sd"][..., None, :]
        correlation = values.get("location_correlation", np.eye(A.shape[-1]))
        chosen += [np.vecdot(scaled @ correlation, scaled)]
        chosen += [values["location_effect"][..., :2, :] @ A.mT]
        chosen += [] if setting.is_exploratory else [values["location_sd"]]
    if len(setting.mask) == 1:
        chosen += [np.abs(A), values["location_sd"]]
    if not setting.is_exploratory:
        signed = [A[..., setting.mask > 0], values["effects"], values["correlation"][..., 1, 0]]
        signed += [values["loadings"][..., setting.loadings > 0]] if setting.is_spatial else []
        # Products within a factor keep the relative signs, which prior means inform.
        products = [A * A[..., 2:3, :], values["effects"] * A[..., 2, :, None]]
        chosen += [*map(np.abs, signed), products[0][..., setting.mask > 0], products[1]]
    return np.concatenate([np.reshape(each, (*lead, -1)) for each in chosen], axis=-1)


def calibration_ranks(setting, seed, thin):
    """Draw a truth and its data, fit, and rank the truth among the draws."""
    rng = np.random.default_rng(seed)
    truth, items = setting.draw_survey(rng)
    model = setting.model(n_chains=1, n_warmup=100, n_draws=N_RANKED, thin=thin, random_state=rng)
    with warnings.catch_warnings(action="ignore"):
        posterior = model.fit(**setting.data(items)).posterior_
    draws = truth | {name: array.to_numpy()[0] for name, array in posterior.items()}
    if setting.has_location_effects:
        order = model.fitted_state().survey.rows.locations.of_rows[: setting.n_sites]
        draws["location_effect"] = draws["location_effect"][:, order]
    return (quantities(setting, draws, items) < quantities(setting, truth, items)).sum(axis=0)


def uniformity(ranks, n_bins):
    """Return the p-value of each quantity's ranks, by a chi-squared test."""
    bins = np.array(ranks) * n_bins // (N_RANKED + 1)
    return stats.chisquare((bins == np.arange(n_bins)[:, None, None]).sum(axis=1)).pvalue
