"""Location effects and item effects: intervals at new villages, and real surveys."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, ndtr
from sklearn.cluster import KMeans

from benchmarks.measure import duration
from benchmarks.spatial import SEED, timed_fit
from leanfit import SpatialIFA
from tests.outside import extra_data
from tests.spatial import surveys

SAMPLE = ("chain", "draw")
N_VILLAGES, N_HOUSEHOLDS, N_ITEMS, RANGE = 60, 10, 10, 400
N_SURVEYS, N_FOLDS = 20, 5


def villages_coverage():
    """95% intervals for the mean linear predictor of a new village, 30 m from each known one."""
    for share in (0.5, 0):
        for option in ("auto", False):
            results = []
            for seed in range(SEED, SEED + N_SURVEYS):
                data, new, truth = _villages(share, np.random.default_rng(seed))
                model = SpatialIFA(1, location_effects=option, random_state=seed, n_jobs=1)
                seconds, draws = timed_fit(model, data)[1], model.posterior_
                theta = model.predict(new, residual=False)
                by_item = draws["easiness"] + (draws["discrimination"] * theta).sum("factor")
                low, middle, high = (
                    by_item.mean("item").quantile([0.025, 0.5, 0.975], SAMPLE).values
                )
                covered, squares = (low < truth) & (truth < high), (middle - truth) ** 2
                of_fit = draws["range"].median().item(), model.converged_, seconds
                results.append([covered.mean(), np.mean(high - low), squares.mean(), *of_fit])
            covered, widths, squares, ranges, converged, seconds = np.transpose(results)
            yield {
                "villages' share": f"{share:.0%}",
                "location_effects": option,
                "covered": f"{covered.mean():.1%} ± {covered.std(ddof=1) / N_SURVEYS**0.5:.1%}",
                "width": f"{widths.mean():.2f}",
                "RMSE": f"{squares.mean() ** 0.5:.3f}",
                "range": f"{np.median(ranges):.0f}",
                "converged": f"{converged.sum():.0f}/{N_SURVEYS}",
                "CPU time": duration(np.median(seconds)),
            }


def villages_malaria():
    """One test of 2035 children in 65 Gambian villages, at the defaults, over three seeds."""
    for option in ("auto", False) if extra_data() is not None else ():
        results = []
        for seed in range(SEED, SEED + 3):
            model = SpatialIFA(1, location_effects=option, random_state=seed, n_jobs=1)
            seconds = timed_fit(model, surveys.malaria())[1]
            least, range_ = model.summary().table["ess_bulk"].min(), model.posterior_["range"]
            results.append([model.converged_, least, range_.median().item(), seconds])
        _, least, range_, seconds = np.median(results, axis=0)
        yield {
            "location_effects": option,
            "converged": f"{sum(each[0] for each in results)}/3",
            "least ESS": f"{least:.0f}",
            "range": f"{range_ / 1000:.0f} km",
            "CPU time": duration(seconds),
        }


def item_effects_birds():
    """Held-out log probability of a site's 12 birds, each taken alone, in five folds."""
    if extra_data() is None:
        return
    frame, data = pd.read_csv(extra_data() / "surveys" / "hbef2015.csv"), surveys.birds()
    height = (frame["elevation"] - frame["elevation"].mean()) / frame["elevation"].std()
    data["covariates"] = frame[["visits"]].assign(height=height, square=height**2)
    designs = {
        "random sites": np.random.default_rng(SEED).permutation(len(frame)) % N_FOLDS,
        "regions": KMeans(N_FOLDS, n_init=10, random_state=SEED).fit_predict(data["coords"]),
    }
    theirs = {name: _held_out(None, data, folds) for name, folds in designs.items()}
    yield {"model": "probit regressions"} | {name: f"{theirs[name].mean():.3f}" for name in designs}
    for m in (1, 2):
        for option in (None, True):
            model = SpatialIFA(m, item_effects=option, n_chains=2, n_draws=300, n_jobs=1)
            row = {"model": f"SpatialIFA({m}, item_effects={option})"}
            for name, folds in designs.items():
                ours = _held_out(model.set_params(random_state=SEED), data, folds)
                gains = ours - theirs[name]
                error = gains.std(ddof=1) / len(gains) ** 0.5
                row[name] = f"{ours.mean():.3f} ({gains.mean():+.3f} ± {error:.3f})"
            yield row


def _villages(share, rng):
    """Return the arguments of `fit`, new villages, and their mean linear predictors."""
    known, angles = surveys.even(rng, N_VILLAGES), rng.uniform(0, 2 * np.pi, N_VILLAGES)
    points = np.vstack([known, known + 30 * np.column_stack([np.cos(angles), np.sin(angles)])])
    covariance = (1 - share) * np.exp(-cdist(points, points) / RANGE) + share * np.eye(len(points))
    surface = 0.9 * np.linalg.cholesky(covariance) @ rng.standard_normal(len(points))
    village = np.arange(N_VILLAGES).repeat(N_HOUSEHOLDS)
    theta = surface[village] + 0.5 * rng.standard_normal(len(village))
    easiness, discrimination = rng.normal(0, 0.5, N_ITEMS), rng.uniform(0.7, 1.5, N_ITEMS)
    predictors = easiness + np.outer(theta, discrimination)
    data = {"items": predictors > rng.standard_normal(predictors.shape), "coords": points[village]}
    return data, points[N_VILLAGES:], easiness.mean() + discrimination.mean() * surface[N_VILLAGES:]


def _held_out(model, data, folds):
    """Return each site's log probability under `model`, or under a regression for each item."""
    chances = np.empty(data["items"].shape)
    for fold in range(N_FOLDS):
        train, test = (
            {name: table[rows] for name, table in data.items()}
            for rows in (folds != fold, folds == fold)
        )
        if model is None:
            chances[folds == fold] = _probit_regressions(train, test["covariates"])
        else:
            draws = timed_fit(model, train)[0].predict_items(test["coords"], test["covariates"])
            chances[folds == fold] = draws.mean(SAMPLE)
    return np.log(np.where(data["items"], chances, 1 - chances)).sum(axis=1)


def _probit_regressions(train, new):
    """Fit each item alone. A weak normal prior keeps the coefficients of a rare bird finite."""
    X, new = (np.column_stack([np.ones(len(each)), each]) for each in (train["covariates"], new))

    def loss(coefficients, signs):
        return coefficients @ coefficients / 8 - log_ndtr(signs * (X @ coefficients)).sum()

    by_item = 2 * train["items"].to_numpy().T - 1
    fits = [minimize(loss, np.zeros(X.shape[1]), (signs,)).x for signs in by_item]
    return ndtr(new @ np.transpose(fits))


TABLES = [villages_coverage, villages_malaria, item_effects_birds]
