"""The tree of groups that ArviZ takes."""

import numpy as np
import xarray as xr
from numpy.random import Generator
from scipy.special import log_ndtr

from leanfit._core.arrays import Array
from leanfit._core.memory import check_memory
from leanfit.spatial.posterior import SAMPLE, Posterior


def inference_data(
    posterior: Posterior, signs: Array, log_likelihood: bool, replicates: bool, rng: Generator
) -> xr.DataTree:
    """Gather the groups. Answers lie along one axis, so that missing ones take no place."""
    draws, (respondents, items) = posterior.draws, signs.T.nonzero()
    given = signs[items, respondents]
    shape = draws.sizes["chain"], draws.sizes["draw"], len(given)
    n_bytes = np.prod(shape, dtype=float) * (8 * log_likelihood + replicates)
    check_memory(n_bytes, "A value for each answer in each draw", "Raise thin.")
    logs, redrawn = np.empty(shape * log_likelihood), np.empty(shape * replicates, np.int8)
    easiness, discrimination, theta = (
        draws[name].to_numpy() for name in ("easiness", "discrimination", "theta")
    )
    for at in np.ndindex(shape[:2]) if n_bytes else ():
        links = (easiness[at] + theta[at] @ discrimination[at].T)[respondents, items]
        if log_likelihood:
            logs[at] = log_ndtr(given * links)
        if replicates:
            redrawn[at] = links > rng.standard_normal(len(links))
    labels = {
        "respondent": ("answer", draws["respondent"].to_numpy()[respondents]),
        "item": ("answer", draws["item"].to_numpy()[items]),
    }
    groups = {
        "posterior": draws,
        "sample_stats": posterior.sample_stats,
        "observed_data": xr.Dataset({"answers": ("answer", (given > 0).astype(np.int8))}, labels),
    }
    counts = {axis: draws[axis] for axis in SAMPLE}
    asked: dict[str, Array] = {"log_likelihood": logs, "posterior_predictive": redrawn}
    for name, values in asked.items():
        if values.ndim:
            groups[name] = xr.Dataset({"answers": ((*SAMPLE, "answer"), values)}, counts | labels)
    return xr.DataTree.from_dict(groups)
