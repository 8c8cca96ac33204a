"""Draws of the factors at any sites and covariates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit._core.memory import check_memory
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import ordered_map, row_slices
from leanfit.spatial.posterior import SAMPLE
from leanfit.spatial.sites import Sites
from leanfit.spatial.survey import Rows
from leanfit.spatial.vecchia.ordering import nearest_earlier
from leanfit.spatial.vecchia.table import factor_at, tabulate
from leanfit.spatial.vecchia.triangular import solve

_FEWEST_NEIGHBOURS = 20
_VALUES_PER_RUN = 2**17


class Predictor(NamedTuple):
    """What prediction needs of a fit besides its draws. The seed makes it repeatable."""

    residual_sds: Floats
    n_neighbors: int
    seed: int


def draw_factors(
    draws: xr.Dataset,
    rows: Rows,
    predictor: Predictor,
    residual: bool,
    n_jobs: int | None,
    progress: Progress,
) -> Floats:
    """Return (chain, draw, row, factor) values."""
    covariates, sites = rows.covariates, rows.sites
    residual_sds, n_neighbors, seed = predictor
    shape = draws.sizes["chain"], draws.sizes["draw"], len(covariates), draws.sizes["factor"]
    check_memory(
        4 * np.prod(shape, dtype=float), "The prediction", "Raise thin, or use fewer sites."
    )
    factors = np.zeros(shape, np.float32)
    values = {name: array.to_numpy() for name, array in draws.items()}
    extend = None if sites is None else _extender(values, sites, n_neighbors, n_jobs)

    def fill(task: tuple[tuple[int, slice], Generator]) -> None:
        at, stream = task
        if "effects" in values:
            factors[at] += covariates @ values["effects"][at].mT
        if extend is not None:
            factors[at] += (values["loadings"][at] @ extend(at, stream)).mT
        if residual:
            roots = residual_sds[:, None] * np.linalg.cholesky(values["correlation"][at])
            factors[at] += stream.standard_normal(factors[at].shape, np.float32) @ roots.mT

    width = len(covariates) + (0 if sites is None else len(sites.points))
    runs = row_slices(shape[1], 1 + _VALUES_PER_RUN // width)
    parts = [(chain, run) for chain in range(shape[0]) for run in runs]
    done = ordered_map(
        fill, zip(parts, np.random.default_rng(seed).spawn(len(parts)), strict=True), n_jobs
    )
    list(tracked(done, len(parts), "Predicting", progress))
    return factors


def label_prediction(
    values: Floats, draws: xr.Dataset, rows: Rows, patterns: pd.DataFrame
) -> xr.DataArray:
    """Label each site, with its x and y in the user's coordinates and any outline as WKT."""
    labels: dict[str, Any] = {axis: draws[axis] for axis in (*SAMPLE, "factor")}
    labels["site"] = rows.labels.to_numpy()
    attributes: dict[str, Any] = {}
    if not patterns["found"].all():
        attributes["no_pattern"] = patterns.index[~patterns["found"]].tolist()
    if (places := rows.places) is not None:
        labels["x"], labels["y"] = (("site", column) for column in places.centres.T)
        if shapely.area(places.shapes).all():
            labels["outline"] = "site", shapely.to_wkt(places.shapes, rounding_precision=-1)
        if places.crs is not None:
            attributes["crs"] = places.to_geopandas().crs.to_string()
    return xr.DataArray(values, labels, (*SAMPLE, "site", "factor"), "theta", attributes)


def _extender(
    values: dict[Any, Floats], sites: Sites, n_neighbors: int, n_jobs: int | None
) -> Callable[[tuple[int, slice], Generator], Floats]:
    """Return a function that continues the fields of some draws to every row.

    New sites are drawn in turn, each given its nearest earlier ones, so the draws are joint.
    """
    known, log_ranges = values["field"].mT, np.log(values["range"])
    n_known = known.shape[-1]
    neighbours = nearest_earlier(sites.points, max(n_neighbors, _FEWEST_NEIGHBOURS), n_known)
    limits = sites.clip_log_ranges(log_ranges.min(), log_ranges.max())
    table = tabulate(sites.points, neighbours, *limits, n_jobs)

    def extend(at: tuple[int, slice], rng: Generator) -> Floats:
        fields = np.empty((log_ranges[at].size, len(sites.points)))
        fields[:, :n_known] = known[at].reshape(-1, n_known)
        fields[:, n_known:] = rng.standard_normal((len(fields), len(neighbours)))
        for w, log_range in zip(fields, log_ranges[at].flat, strict=True):
            solve(neighbours, factor_at(table, log_range), w)
        return fields.take(sites.of_rows, axis=1).reshape(*log_ranges[at].shape, -1)

    return extend
