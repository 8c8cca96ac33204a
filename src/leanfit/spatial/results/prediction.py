"""Posterior predictive draws of the factors, at any sites and covariates."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit._core.memory import check_memory
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import ordered_map, row_slices
from leanfit.spatial.data.locations import Locations, nearest_earlier
from leanfit.spatial.data.survey import Rows
from leanfit.spatial.model.vecchia import VecchiaOptions, solve, tabulate
from leanfit.spatial.results.posterior import SAMPLE, location_roots

# With this many, means were within 0.06 sd of exact kriging's, and sds within 0.6%.
_FEWEST_NEIGHBORS = 20
_VALUES_PER_BATCH = 2**17


class PredictionOptions(NamedTuple):
    """All that predictions depend on besides the draws and the survey. Model files store it.

    Each batch of draws has its own random stream, so `values_per_batch` matters as `seed` does.
    """

    residual_sds: Floats
    vecchia: VecchiaOptions
    seed: int
    values_per_batch: int

    @classmethod
    def of(cls, residual_sds: Floats, fitted: VecchiaOptions, rng: Generator) -> Self:
        """Choose the options for a model that was fitted with the approximation `fitted`."""
        vecchia = fitted._replace(n_neighbors=max(fitted.n_neighbors, _FEWEST_NEIGHBORS))
        return cls(residual_sds, vecchia, int(rng.integers(2**63)), _VALUES_PER_BATCH)


def draw_factors(
    draws: xr.Dataset,
    rows: Rows,
    options: PredictionOptions,
    residual: bool,
    n_jobs: int | None,
    progress: Progress,
) -> Floats:
    """Return (chain, draw, row, factor) values.

    A location of the survey keeps its own effect. A new one gets a draw, which its rows share.
    """
    covariates, locations = rows.covariates, rows.locations
    residual_sds, vecchia, seed, values_per_batch = options
    shape = draws.sizes["chain"], draws.sizes["draw"], len(covariates), draws.sizes["factor"]
    check_memory(4 * math.prod(shape), "The prediction", "Raise thin, or use fewer sites.")
    factors = np.zeros(shape, np.float32)
    values = {name: array.to_numpy() for name, array in draws.items()}
    sampler = None if locations is None else _process_sampler(values, locations, vecchia, n_jobs)
    effect_roots = location_roots(draws) if "location_effect" in values else None

    def fill(task: tuple[tuple[int, slice], Generator]) -> None:
        at, stream = task
        if "effects" in values:
            factors[at] += covariates @ values["effects"][at].mT
        if sampler is not None:
            factors[at] += (values["loadings"][at] @ sampler(at, stream)).mT
        if locations is not None and effect_roots is not None:
            known = values["location_effect"][at]
            size = len(known), len(locations.points) - known.shape[1], known.shape[2]
            new = stream.standard_normal(size, np.float32) @ effect_roots[at].mT
            factors[at] += np.hstack([known, new], dtype=np.float32).take(locations.of_rows, axis=1)
        if residual:
            roots = residual_sds[:, None] * np.linalg.cholesky(values["correlation"][at])
            factors[at] += stream.standard_normal(factors[at].shape, np.float32) @ roots.mT

    width = len(covariates) + (0 if locations is None else len(locations.points))
    batches = row_slices(shape[1], 1 + values_per_batch // width)
    parts = [(chain, batch) for chain in range(shape[0]) for batch in batches]
    streams = np.random.default_rng(seed).spawn(len(parts))
    done = ordered_map(fill, zip(parts, streams, strict=True), n_jobs)
    list(tracked(done, len(parts), "Predicting", progress))
    return factors


def label_prediction(
    values: Floats, draws: xr.Dataset, rows: Rows, patterns: pd.DataFrame
) -> xr.DataArray:
    """Label draws of the factors, and name those with no spatial pattern."""
    sites, attributes = site_labels(rows)
    labels = {axis: draws[axis] for axis in (*SAMPLE, "factor")} | sites
    if not patterns["found"].all():
        attributes["no_pattern"] = patterns.index[~patterns["found"]].tolist()
    return xr.DataArray(values, labels, (*SAMPLE, "site", "factor"), "theta", attributes)


def site_labels(rows: Rows) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return each site's x and y in the user's coordinates and any outline as WKT, and any CRS."""
    labels: dict[str, Any] = {"site": rows.labels.to_numpy()}
    attributes = {}
    if (places := rows.places) is not None:
        labels["x"], labels["y"] = (("site", column) for column in places.centres.T)
        if shapely.area(places.shapes).all():
            labels["outline"] = "site", shapely.to_wkt(places.shapes, rounding_precision=-1)
        if places.crs is not None:
            # In older versions of xarray, arithmetic keeps coordinates but not attributes.
            labels["crs"] = attributes["crs"] = places.to_geopandas().crs.to_string()
    return labels, attributes


def _process_sampler(
    values: dict[Any, Floats], locations: Locations, vecchia: VecchiaOptions, n_jobs: int | None
) -> Callable[[tuple[int, slice], Generator], Floats]:
    """Return a function that draws the processes at every row, for a batch of posterior draws.

    New locations are drawn in turn, each given its nearest earlier ones, so the draws are joint.
    """
    known, log_ranges = values["field"].mT, np.log(values["range"])
    n_known = known.shape[-1]
    neighbours = nearest_earlier(locations.points, vecchia.n_neighbors, first=n_known)
    table = tabulate(locations, log_ranges, vecchia, n_jobs, neighbours)

    def draw_processes(at: tuple[int, slice], rng: Generator) -> Floats:
        processes = np.empty((log_ranges[at].size, len(locations.points)))
        processes[:, :n_known] = known[at].reshape(-1, n_known)
        processes[:, n_known:] = rng.standard_normal((len(processes), len(table.neighbours)))
        for w, log_range in zip(processes, log_ranges[at].flat, strict=True):
            solve(table.neighbours, table.at(log_range), w)
        return processes.take(locations.of_rows, axis=1).reshape(*log_ranges[at].shape, -1)

    return draw_processes
