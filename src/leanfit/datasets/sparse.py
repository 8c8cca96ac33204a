"""Simulated responses that depend on a few of many correlated columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.options import (
    Seed,
    check_choice,
    check_count,
    check_flag,
    check_non_negative,
    is_number,
    make_generator,
)

_RESPONSES = ("gaussian", "separable", "logistic", "poisson", "multinomial", "cox")
_SPACING = 10
_N_CLASSES = 3


@dataclass(frozen=True, eq=False)
class SparseData:
    """Simulated rows and the truth behind them.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,), or (n_samples, 2) for "cox"
    support : ndarray of shape (k,)
        The sorted positions of the features that matter.
    coef : ndarray of shape (n_features,), or (3, n_features) for "multinomial"
    """

    X: Floats
    y: Array
    support: Ints
    coef: Floats


def make_sparse(
    n_samples: int = 300,
    n_features: int = 1000,
    k: int = 10,
    *,
    response: str = "gaussian",
    correlation: float = 0.9,
    shared_factor: float = 0.0,
    scattered: bool = False,
    signal: float = 1.0,
    label_noise: float = 0.0,
    shuffle: bool = False,
    random_state: Seed = 0,
) -> SparseData:
    """Draw Gaussian columns, and a response to k of them.

    The defaults are the regression design of Barbu, She, Ding and Gramajo (2017).
    ``response="separable"`` is their classification design, and ``label_noise=0.1`` its noisy
    form. Their large experiment has ``correlation=0, shared_factor=0.5``.

    Parameters
    ----------
    n_samples : int, default 300
    n_features : int, default 1000
    k : int, default 10
    response : str, default "gaussian"
        What y is, given the linear predictor ``X @ coef``. "gaussian" adds standard normal noise,
        "separable" is 1 where it is positive, and "logistic", "poisson" and "multinomial" (three
        classes) follow those models. "cox" gives exponential times and events, with half censored.
    correlation : float, default 0.9
        Of neighbouring columns; those d apart have its d-th power.
    shared_factor : float, default 0
        Add this multiple of one more standard normal variable to every column.
    scattered : bool, default False
        Give the true features random places and signs. Otherwise they are every tenth column,
        from the tenth on, and all positive.
    signal : float, default 1
        The size of each true coefficient.
    label_noise : float, default 0
        The share of class labels that are drawn again at random.
    shuffle : bool, default False
        Put the columns in random order at the end.
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> make_sparse(k=3).support
    array([ 9, 19, 29])
    """
    check_choice("response", response, _RESPONSES)
    shape = check_count("n_samples", n_samples), check_count("n_features", n_features)
    rng = make_generator(random_state)
    X = _correlated_columns(
        shape, correlation, check_non_negative("shared_factor", shared_factor), rng
    )
    support = _support(n_features, check_count("k", k), check_flag("scattered", scattered), rng)
    signs = rng.choice([-1, 1], k) if scattered else np.ones(k)
    # With several classes, each true feature speaks for one of them.
    n_links = _N_CLASSES if response == "multinomial" else 1
    coef = np.zeros((n_links, n_features))
    coef[np.arange(k) % n_links, support] = check_non_negative("signal", signal) * signs
    y = _with_wrong_labels(_respond(response, coef @ X.T, rng), response, label_noise, rng)
    if check_flag("shuffle", shuffle):
        order = rng.permutation(n_features)
        X, coef, support = X.take(order, axis=1), coef[:, order], np.sort(order.argsort()[support])
    return SparseData(X, y, support, coef if n_links > 1 else coef[0])


def _correlated_columns(
    shape: tuple[int, int], correlation: float, shared_factor: float, rng: np.random.Generator
) -> Floats:
    if not is_number(correlation, -1, 1):
        raise ValueError(f"correlation must be a number from -1 to 1; got {correlation!r}.")
    X = rng.standard_normal(shape)
    if correlation:
        X[:, 1:] *= np.sqrt(1 - correlation**2)
        for column in range(1, shape[1]):
            X[:, column] += correlation * X[:, column - 1]
    if shared_factor:
        X += shared_factor * rng.standard_normal((shape[0], 1))
    return X


def _support(n_features: int, k: int, scattered: bool, rng: np.random.Generator) -> Ints:
    needed = k if scattered else _SPACING * k
    if needed > n_features:
        raise ValueError(
            f"k={k} needs at least {needed} features with scattered={scattered}, "
            f"and n_features is {n_features}."
        )
    if scattered:
        return np.sort(rng.choice(n_features, k, replace=False))
    return _SPACING * np.arange(1, k + 1) - 1


def _respond(response: str, predictors: Floats, rng: np.random.Generator) -> Array:
    predictor, n_rows = predictors[0], predictors.shape[1]
    match response:
        case "gaussian":
            return predictor + rng.standard_normal(n_rows)
        case "separable":
            return (predictor > 0).astype(int)
        case "logistic":
            return (rng.random(n_rows) < expit(predictor)).astype(int)
        case "poisson":
            return rng.poisson(np.exp(predictor))
        case "multinomial":
            return np.argmax(predictors + rng.gumbel(size=predictors.shape), axis=0)
    times, limits = rng.exponential(np.exp(-predictor)), rng.exponential(size=n_rows)
    return np.column_stack([np.minimum(times, limits), times <= limits])


def _with_wrong_labels(y: Array, response: str, share: float, rng: np.random.Generator) -> Array:
    if not is_number(share, 0, 1):
        raise ValueError(f"label_noise must be a number from 0 to 1; got {share!r}.")
    if not share:
        return y
    if response not in ("separable", "logistic", "multinomial"):
        raise ValueError(f"label_noise needs class labels, and response={response!r} has none.")
    redrawn = rng.choice(len(y), round(share * len(y)), replace=False)
    y[redrawn] = rng.integers(_N_CLASSES if response == "multinomial" else 2, size=len(redrawn))
    return y
