"""A simulated household survey of hardship, with the truth behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats, Ints
from leanfit._core.options import Seed, check_count, is_number, make_generator
from leanfit.spatial.data.answers import MOST_LEVELS
from leanfit.spatial.model.parameters import AXES, Labels, broadcast
from leanfit.spatial.model.thresholds import thresholds

_FACTORS = ["food", "water", "housing"]
# Each item's easiness, and its discrimination on each factor.
_ITEMS = {
    "skipped_meals": (-0.3, 1.3, 0, 0),
    "ran_out_of_food": (0.1, 1.1, 0, 0),
    "borrowed_food": (-0.6, 0.9, 0, 0),
    "eats_fresh_fruit": (0.4, -0.8, 0, 0),
    "fetches_water": (0.2, 0, 1.2, 0),
    "dry_tap": (-0.4, 0, 1.0, 0),
    "boils_water": (0.6, 0, 0.8, 0),
    "could_not_cook": (-0.8, 0.6, 0.7, 0),
    "leaking_roof": (0.0, 0, 0, 1.2),
    "earth_floor": (-0.5, 0, 0, 1.0),
    "crowded": (0.3, 0, 0, 0.8),
    "has_toilet": (0.5, 0, -0.5, -0.7),
}
_EFFECTS = np.array([[-0.5], [-0.2], [-0.4]])
_LOADINGS, _RANGES, _RESIDUAL_SD = 0.8 * np.eye(3), np.array([150.0, 350.0, 200.0]), 0.5
_CORRELATION = np.array([[1, 0.3, 0.4], [0.3, 1, 0.2], [0.4, 0.2, 1]])
_RADII = (900, 650)
_N_WAVES = 2000
# The thresholds of an item with K levels are this far apart, divided by K.
_SPREAD = 4.5


@dataclass(frozen=True, eq=False)
class SurveyData:
    """A simulated survey.

    Attributes
    ----------
    items : DataFrame of shape (n_households, 12)
        Nullable integers, from 0 for the lowest level.
    coords : DataFrame with columns x and y
        In metres.
    covariates : DataFrame with the column wealth
    mask : DataFrame of shape (12, 3)
        Which items measure food, water and housing hardship.
    truth : dict of str to ndarray
        The value of each block of `SpatialIFA.posterior_`, and `residual_sd`.
    """

    items: pd.DataFrame
    coords: pd.DataFrame
    covariates: pd.DataFrame
    mask: pd.DataFrame
    truth: dict[str, Any]


def make_survey(
    n_households: int = 300,
    *,
    n_levels: ArrayLike = 2,
    n_villages: int | None = None,
    location_sd: float = 0.0,
    item_effects: ArrayLike = 0.0,
    missing: float = 0.0,
    random_state: Seed = 0,
) -> SurveyData:
    """Draw an imaginary town's answers to 12 items, from the model of `SpatialIFA`.

    Parameters
    ----------
    n_households : int, default 300
        They are spread evenly over an ellipse of 1800 by 1300 metres.
    n_levels : int or array-like of shape (12,), default 2
        The levels of all items, or of each. 2 is yes or no, and more make an item ordinal.
    n_villages : int, optional
        Put household i in village ``i % n_villages``, whose households share one location.
    location_sd : float, default 0
        The sd of each location's own effect on each factor. The processes have the sd 0.8.
    item_effects : float or array-like of shape (12,), default 0
        The direct effect of wealth on each item, beside its effect through the factors.
    missing : float, default 0
        The share of answers to remove at random.
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> make_survey().mask.sum().to_dict()
    {'food': 5, 'water': 5, 'housing': 4}
    """
    n, rng = check_count("n_households", n_households, minimum=2), make_generator(random_state)
    if not is_number(missing, 0, 1):
        raise ValueError(f"missing must be a number from 0 to 1; got {missing!r}.")
    counts = _read_n_levels(n_levels)
    if not is_number(location_sd, 0):
        raise ValueError(f"location_sd must be a number, at least 0; got {location_sd!r}.")
    S = n if n_villages is None else check_count("n_villages", n_villages, minimum=2)
    if n < S:
        raise ValueError(f"n_villages is {S:,}, but there are only {n:,} households.")
    labels: Labels = {"item": pd.Index(list(_ITEMS)), "item_covariate": pd.Index(["wealth"])}
    direct = broadcast("item_effects", item_effects, AXES["item_effects"], labels)
    disc = np.sqrt(rng.random(S)) * np.exp(2j * np.pi * rng.random(S))
    points = (1 + np.column_stack([disc.real, disc.imag])) * _RADII
    wealth = rng.standard_normal((n, 1))
    wealth = (wealth - wealth.mean()) / wealth.std()
    processes = np.column_stack([_exponential_process(points / each, rng) for each in _RANGES])
    residuals = _RESIDUAL_SD * rng.standard_normal((n, 3)) @ np.linalg.cholesky(_CORRELATION).T
    own = location_sd * rng.standard_normal((S, 3)) if location_sd else np.zeros((S, 3))
    village = np.arange(n) % S
    theta = wealth @ _EFFECTS.T + (processes @ _LOADINGS.T + own)[village] + residuals
    easiness, discrimination = np.split(np.array(list(_ITEMS.values())), [1], axis=1)
    log_gaps = np.tile(np.log(_SPREAD / counts)[:, None], counts.max() - 2)
    cuts = thresholds(easiness[:, 0], log_gaps, counts)
    latent = theta @ discrimination.T + wealth @ direct.T - rng.standard_normal((n, len(_ITEMS)))
    answers = (latent[..., None] > cuts).sum(axis=-1)
    truth = {
        "easiness": easiness[:, 0],
        "thresholds": cuts,
        "discrimination": discrimination,
        "effects": _EFFECTS.copy(),
        "item_effects": direct,
        "loadings": _LOADINGS.copy(),
        "range": _RANGES.copy(),
        "location_sd": np.full(3, float(location_sd)),
        "correlation": _CORRELATION.copy(),
        "theta": theta,
        "residual_sd": _RESIDUAL_SD,
    }
    return SurveyData(
        pd.DataFrame(answers, columns=list(_ITEMS))
        .astype("Int8")
        .mask(rng.random(answers.shape) < missing),
        pd.DataFrame(points[village], columns=["x", "y"]),
        pd.DataFrame(wealth, columns=["wealth"]),
        pd.DataFrame(discrimination != 0, list(_ITEMS), _FACTORS).astype(int),
        truth,
    )


def _read_n_levels(n_levels: Any) -> Ints:
    counts = np.array([check_count("n_levels", each, minimum=2) for each in np.ravel(n_levels)])
    if len(counts) not in (1, len(_ITEMS)) or counts.max() > MOST_LEVELS:
        raise ValueError(
            f"n_levels must be a number up to {MOST_LEVELS}, or {len(_ITEMS)} of them; got "
            f"{n_levels!r}."
        )
    return np.broadcast_to(counts, len(_ITEMS))


def _exponential_process(points: Floats, rng: np.random.Generator) -> Floats:
    """Sum random Fourier features, at linear cost. The spectrum of exp(-distance) is Cauchy."""
    frequencies = rng.standard_normal((_N_WAVES, 2)) / np.abs(rng.standard_normal((_N_WAVES, 1)))
    process = np.zeros(len(points))
    for frequency, phase in zip(frequencies, rng.uniform(0, 2 * np.pi, _N_WAVES), strict=True):
        process += np.cos(points @ frequency + phase)
    return process * np.sqrt(2 / _N_WAVES)
