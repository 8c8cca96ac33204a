"""The summary of a posterior."""

import numpy as np
import pandas as pd

from leanfit._core.summary import Summary
from leanfit.spatial.diagnostics import find_troubles
from leanfit.spatial.posterior import Posterior

_ROTATED = "The factors are free to rotate, so each draw is turned to one varimax solution."
_SHARED = (
    "Factors that share a process rise and fall together in the directions shown. Give "
    "discrimination priors with non-zero means to choose other directions."
)
_CENTRED = (
    "Covariates are measured from their means, so easiness is that of the average respondent."
)


class PosteriorSummary(Summary):
    """A `Summary` with a table for each block of parameters."""

    @property
    def table(self) -> pd.DataFrame:
        """All the blocks in one table, with a row for each parameter."""
        return _joined(self.tables)


def warning_about(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str | None:
    """Say why the draws cannot be trusted, if that is so."""
    troubles = find_troubles(_joined(tables), posterior.sample_stats["diverging"].to_numpy())
    if not troubles:
        return None
    return (
        f"These draws cannot be trusted: {'; '.join(troubles)}. Raise n_draws or thin, and "
        "n_warmup. If that does not help, give each factor items that measure it alone, narrow "
        "any vague prior, or fit fewer factors."
    )


def summarise(
    posterior: Posterior, tables: dict[str, pd.DataFrame], shown: list[str], is_centred: bool
) -> PosteriorSummary:
    """Present the blocks `shown`, with a verdict on all the `tables`."""
    n_divergent = int(posterior.sample_stats["diverging"].sum())
    verdict = warning_about(tables, posterior) or _assurance(_joined(tables), n_divergent)
    counts_of_factors = posterior.estimated.get("loadings", np.zeros((1, 1))).sum(axis=0)
    applies = {
        _ROTATED: posterior.is_exploratory,
        _SHARED: counts_of_factors.max() > 1 and not posterior.is_exploratory,
        _CENTRED: is_centred,
    }
    notes = (*(note for note in applies if applies[note]), verdict)
    return PosteriorSummary(
        _title(posterior), {block: tables[block].copy() for block in shown}, notes
    )


def _title(posterior: Posterior) -> str:
    sizes = posterior.draws.sizes
    kind = "exploratory" if posterior.is_exploratory else "confirmatory"
    axes = ("respondent", "location", "item", "factor", "chain")
    counts = ", ".join(f"{axis}s: {sizes[axis]:,}" for axis in axes if axis in sizes)
    place = "spatial" if "location" in sizes else "not spatial"
    return f"SpatialIFA ({kind}, {place})\n{counts}, draws in each: {sizes['draw']:,}"


def _assurance(table: pd.DataFrame, n_divergent: int) -> str:
    fewest = table[["ess_bulk", "ess_tail"]].to_numpy().min()
    return (
        f"The chains converged: the largest R-hat is {table['rhat'].max():.3f}, the fewest "
        f"effective draws are {fewest:.0f}, and the count of "
        f"divergences is {n_divergent}."
    )


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    named = [table.set_axis(f"{block}[" + table.index + "]") for block, table in tables.items()]
    return pd.concat(named).rename_axis(columns=None)
