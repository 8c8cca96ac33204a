"""The summary of a posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import listed, quoted
from leanfit._core.summary import Summary
from leanfit.spatial.diagnostics import find_troubles, mixes_mirror_images
from leanfit.spatial.posterior import Posterior

_ROTATED = "The factors are free to rotate, so each draw is turned to one varimax solution."
_SHARED = (
    "Factors that share a process rise and fall together where their loadings have the same sign."
)
_CENTRED = (
    "Covariates are measured from their means, so easiness is that of the average respondent."
)


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorSummary(Summary):
    """A `Summary` with a table for each block of parameters.

    Attributes
    ----------
    hidden : dict of str to list of str
        The rows of each table that are not printed, since they describe no spatial pattern.
    """

    hidden: dict[str, list[str]] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """All the blocks in one table, with a row for each parameter."""
        return _joined(self.tables)

    def __repr__(self) -> str:
        return repr(self._printed())

    def _repr_html_(self) -> str:
        return self._printed()._repr_html_()

    def _printed(self) -> Summary:
        kept = {name: table.drop(self.hidden.get(name, [])) for name, table in self.tables.items()}
        tables = {name: table for name, table in kept.items() if len(table)}
        return Summary(self.title, tables, self.notes)


def warning_about(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str | None:
    """Say why the draws cannot be trusted, if that is so."""
    troubles = find_troubles(_joined(tables), posterior.sample_stats["diverging"].to_numpy())
    if mirrored := _mirrored_factors(posterior):
        troubles.append(f"the draws of factor {listed(mirrored)} mix two mirror images")
    if not troubles:
        return None
    return (
        f"These draws cannot be trusted: {'; '.join(troubles)}. Raise n_draws or thin, and "
        "n_warmup. If that does not help, give each factor items that measure it alone, narrow "
        "any vague prior, or fit fewer factors."
    )


def summarise(
    posterior: Posterior,
    tables: dict[str, pd.DataFrame],
    select: Any,
    patterns: pd.DataFrame,
    is_centred: bool,
) -> PosteriorSummary:
    """Present the blocks that `select` names, with a verdict on all the `tables`."""
    n_divergent = int(posterior.sample_stats["diverging"].sum())
    verdict = warning_about(tables, posterior) or _assurance(_joined(tables), n_divergent)
    counts_of_factors = posterior.estimated.get("loadings", np.zeros((1, 1))).sum(axis=0)
    applies = {
        _ROTATED: posterior.is_exploratory,
        _SHARED: counts_of_factors.max() > 1 and not posterior.is_exploratory,
        _CENTRED: is_centred,
    }
    notes = (*_pattern_notes(patterns), *(note for note in applies if applies[note]), verdict)
    shown = {block: tables[block].copy() for block in posterior.blocks(select)}
    hidden = _rows_without_pattern(posterior, tables, patterns) if select is None else {}
    return PosteriorSummary(_title(posterior, patterns), shown, notes, hidden)


def _mirrored_factors(posterior: Posterior) -> list[Any]:
    columns = np.moveaxis(posterior.draws["discrimination"].to_numpy(), -1, 0)
    labels = posterior.draws["factor"].to_numpy().tolist()
    return [label for label, each in zip(labels, columns, strict=True) if mixes_mirror_images(each)]


def _pattern_notes(patterns: pd.DataFrame) -> Iterator[str]:
    def named(rows: pd.DataFrame) -> str:
        return ", ".join(f"factor {quoted(k)} (p = {p:.2g})" for k, p in rows["p_value"].items())

    if len(found := patterns[patterns["found"]]):
        yield f"Nearby locations are alike in {named(found)}."
    if len(absent := patterns[~patterns["found"]]):
        yield (
            f"No spatial pattern was found in {named(absent)}: nearby locations are no more alike "
            "than chance allows. The loadings, range and map of such a factor reflect the prior "
            "and the differences between single locations, and are no evidence of spatial variance."
        )


def _rows_without_pattern(
    posterior: Posterior, tables: dict[str, pd.DataFrame], patterns: pd.DataFrame
) -> dict[str, list[str]]:
    """List the loadings of factors with no pattern, and the ranges that serve only those."""
    if patterns["found"].all():
        return {}
    mask = posterior.estimated["loadings"]
    is_found = posterior.draws.indexes["factor"].isin(patterns.index[patterns["found"]])
    # Rotated loadings are a full matrix, in which each process goes with one factor.
    drives = np.eye(len(mask), dtype=bool) if posterior.is_exploratory else mask
    return {
        "loadings": tables["loadings"].index[~is_found[mask.nonzero()[0]]].tolist(),
        "range": tables["range"].index[~(is_found @ drives)].tolist(),
    }


def _title(posterior: Posterior, patterns: pd.DataFrame) -> str:
    sizes = posterior.draws.sizes
    kind = "exploratory" if posterior.is_exploratory else "confirmatory"
    axes = ("respondent", "location", "item", "factor", "chain")
    counts = ", ".join(f"{axis}s: {sizes[axis]:,}" for axis in axes if axis in sizes)
    place = "spatial" if patterns["found"].any() else "no spatial pattern found"
    place = place if "location" in sizes else "not spatial"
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
