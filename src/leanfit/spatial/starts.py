"""Where the chains start."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit._core.errors import InputTypeError
from leanfit.spatial.parameters import AXES, Labels, as_numbers, block_named, spread
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.state import State

_SCATTER = 0.3


def read_initial(initial: Any, model: Model, labels: Labels, scales: Floats) -> dict[str, Floats]:
    """Return the user's initial values, as fields of a `State`."""
    if not isinstance(initial, Mapping | None):
        raise InputTypeError(f"initial must be a dict such as {{'range': 150}}; got {initial!r}.")
    fields: dict[str, Floats] = {}
    for name, value in (initial or {}).items():
        block = block_named("initial", name)
        what = f"The initial {block}"
        values = spread(what, value, AXES[block], labels)
        if not values.size or (block == "correlation" and not model.free.partials.any()):
            raise ValueError(f"initial gives {block}, which this model does not estimate.")
        match block:
            case "discrimination":
                fields[block] = values * model.free.items[:, 1:]
            case "effects":
                fields[block] = values * scales
            case "loadings":
                as_numbers(what, values[model.free.loadings > 0], positive=True)
                fields[block] = values * model.free.loadings
            case "range":
                fields["log_ranges"] = np.log(as_numbers(what, values, positive=True))
            case "correlation":
                fields["root"] = model.residual_sds[:, None] * _correlation_root(values)
            case _:
                fields[block] = values
    return fields


def start_state(model: Model, initial: Mapping[str, Floats], rng: Generator) -> State:
    """Scatter a start about the centre of the prior, apart from the values that are given."""
    free, drawn = model.free, model.means.copy()
    scatter = 1 / np.sqrt(np.maximum(model.precisions.flat, _SCATTER**-2))
    drawn.flat[:] += free.flat * scatter * rng.standard_normal(len(scatter))
    state = State(
        drawn.items[:, 0],
        drawn.items[:, 1:],
        drawn.effects,
        np.exp(drawn.loadings) * free.loadings,
        drawn.ranges,
        np.diag(model.residual_sds),
        np.zeros_like(free.fields),
        np.zeros_like(free.noise),
        np.ones(len(free.noise)),
    )
    state = replace(
        state, **{name: each.copy() for name, each in initial.items() if name != "theta"}
    )
    state.residuals = state.root @ rng.standard_normal(free.noise.shape)
    if "theta" in initial:
        # Some noise stays, since equal factors would have a singular correlation.
        state.residuals *= _SCATTER**2
        state.residuals += initial["theta"].T - state.effects @ model.covariates
    return state


def _correlation_root(matrix: Floats) -> Floats:
    is_proper = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
    if not is_proper or np.linalg.eigvalsh(matrix)[0] < 1e-8:
        raise ValueError(
            "The initial correlation must be symmetric and positive definite, with a diagonal of 1."
        )
    return np.linalg.cholesky(matrix)
