"""Tables of coefficients with their ratios, Wald intervals and p-values."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.options import is_number
from leanfit.annealing.state import SelectionState
from leanfit.annealing.terms import Terms


def has_intervals(state: SelectionState) -> bool:
    """Tell whether a model knows the covariance of its coefficients."""
    inference = state.solution.inference
    return inference is not None and inference.covariance is not None


@np.errstate(all="ignore")
def wald_tables(state: SelectionState, names: Array, level: float) -> dict[str, pd.DataFrame]:
    """Return a table for each response, or for each class against the first.

    Its rows are the intercept, which is 0 if the model has none, and the selected features.
    """
    _check_level(level)
    solution, inference, ratio = state.solution, state.solution.inference, state.family.ratio
    coefs, tables = np.column_stack([solution.intercepts, solution.coefs]), {}
    for output, contrast in _contrasts(state).items():
        columns = {"coefficient": contrast @ coefs}
        if inference is not None and inference.covariance is not None:
            blocks = inference.covariance.reshape(coefs.shape * 2).diagonal(axis1=1, axis2=3)
            errors = np.sqrt(np.maximum(contrast @ (contrast @ blocks), 0))
            columns |= _wald(columns["coefficient"], errors, inference.degrees_of_freedom, level)
        if ratio is not None:
            columns[ratio.replace(" ", "_")] = np.exp(columns["coefficient"])
            limits = (name for name in ("lower", "upper") if name in columns)
            columns |= {f"ratio_{name}": np.exp(columns[name]) for name in limits}
        tables[output] = pd.DataFrame(columns, pd.Index(["intercept", *names], tupleize_cols=False))
    return tables


@np.errstate(all="ignore")
def combination_tables(
    state: SelectionState, places: Ints, weights: Floats, level: float
) -> dict[str, pd.DataFrame]:
    """Do the same for each row of `weights` times the coefficients at `places` of the selected."""
    _check_level(level)
    coefs, inference, tables = state.solution.coefs, state.solution.inference, {}
    entries = ((1 + coefs.shape[1]) * np.arange(len(coefs))[:, None] + 1 + places).ravel()
    for output, contrast in _contrasts(state).items():
        columns: dict[str, Floats] = {"coefficient": weights @ (contrast @ coefs[:, places])}
        if inference is not None and inference.covariance is not None:
            # An aliased coefficient is fixed at 0.
            block = np.nan_to_num(inference.covariance[np.ix_(entries, entries)])
            combined = np.kron(contrast, np.eye(len(places)))
            variances = (weights @ (combined @ block @ combined.T) * weights).sum(axis=1)
            errors = np.sqrt(np.maximum(variances, 0))
            columns |= _wald(columns["coefficient"], errors, inference.degrees_of_freedom, level)
        tables[output] = pd.DataFrame(columns)
    return tables


def term_tests(state: SelectionState, terms: Terms) -> pd.DataFrame:
    """Test each selected term as a whole, unless a selected interaction needs it."""
    solution, inference = state.solution, state.solution.inference
    assert inference is not None
    assert inference.covariance is not None
    contrasts, size = np.array(list(_contrasts(state).values())), 1 + len(solution.selected)
    owners, rows = terms.of_column[solution.selected], []
    is_estimated = ~np.isin(solution.selected, solution.aliased)
    for term in solution.terms:
        own = np.flatnonzero((owners == term) & is_estimated)
        entries = (size * np.arange(len(solution.coefs))[:, None] + 1 + own).ravel()
        contrast = np.kron(contrasts, np.eye(len(own)))
        covariance = contrast @ inference.covariance[np.ix_(entries, entries)] @ contrast.T
        rows.append(
            (len(contrast), _chi_square(contrast @ solution.coefs[:, own].ravel(), covariance))
        )
    tests = pd.DataFrame(rows, columns=["df", "chi_square"])
    tests.loc[np.isin(solution.terms, terms.margins[solution.terms]), "chi_square"] = np.nan
    df, statistics, degrees = tests["df"], tests["chi_square"], inference.degrees_of_freedom
    is_normal = degrees == np.inf
    return tests.assign(
        p_value=chdtrc(df, statistics) if is_normal else fdtrc(df, degrees, statistics / df)
    )


@np.errstate(all="ignore")
def _chi_square(coefs: Floats, covariance: Floats) -> float:
    """Return Wald's statistic, or NaN where rounding or a singular covariance leaves it unknown."""
    errors = np.sqrt(covariance.diagonal())
    if not (len(coefs) and errors.min() > 0):
        return np.nan
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    return float((coefs / errors @ vectors) ** 2 @ (1 / values)) if values[0] > 1e-13 else np.nan


def covariance_table(state: SelectionState, names: Array, has_intercept: bool) -> pd.DataFrame:
    """Label the covariance of the intercept, if there is one, and the selected features."""
    inference, n_outputs = state.solution.inference, len(state.solution.coefs)
    if inference is None or inference.covariance is None:
        raise AttributeError(
            "This model has no covariance of its coefficients; summary() says why."
        )
    index = pd.Index(["intercept", *names], tupleize_cols=False)
    is_kept = np.tile(np.arange(len(index)) >= (not has_intercept), n_outputs)
    if n_outputs > 1:
        index = pd.MultiIndex.from_product([pd.Index(np.asarray(state.labels)), index])
    return pd.DataFrame(inference.covariance, index, index).loc[is_kept, is_kept]


def _check_level(level: float) -> None:
    if not (is_number(level, 0, 1) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does; got {level!r}.")


def _contrasts(state: SelectionState) -> dict[str, Floats]:
    """Name the combinations of outputs to report. Only differences of classes have a meaning."""
    identity = np.eye(len(state.solution.coefs))
    if len(identity) == 1:
        return {"": identity[0]}
    labels = list(map(str, np.asarray(state.labels)))
    if state.family.task == "regression":
        return dict(zip(labels, identity, strict=True))
    names = (f"{label} against {labels[0]}" for label in labels[1:])
    return dict(zip(names, identity[1:] - identity[0], strict=True))


def _wald(coefs: Floats, errors: Floats, degrees: float, level: float) -> dict[str, Floats]:
    tail, statistics = (1 - level) / 2, -np.abs(coefs) / errors
    is_normal = degrees == np.inf
    margins = -errors * (ndtri(tail) if is_normal else stdtrit(degrees, tail))
    p_values = 2 * (ndtr(statistics) if is_normal else stdtr(degrees, statistics))
    limits = {"lower": coefs - margins, "upper": coefs + margins}
    return {"std_error": errors, **limits, "p_value": p_values}
