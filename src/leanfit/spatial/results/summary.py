"""Posterior statistics, convergence checks, and the summary that presents them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.summary import Summary
from leanfit.spatial.model.parameters import AXES
from leanfit.spatial.results.diagnostics import describe
from leanfit.spatial.results.identification import principal_axis
from leanfit.spatial.results.posterior import Posterior

_HIGHEST_RHAT, _LOWEST_ESS = 1.01, 400
# Among hundreds of parameters, a few pass that R-hat slightly by chance.
_SHARE_BY_CHANCE, _HIGHEST_BY_CHANCE = 0.01, 1.02
# Divergent trajectories are rejected, so a few do no harm; more show an unexplored region.
_MOST_DIVERGENT = 0.005
# A smaller share of reflected draws shrinks a map by under 2%.
_MOST_REFLECTED = 0.01
# In one cluster about 0, absolute values have a mean of 1.3 sds. At 3, draws near 0 are rare.
_APART = 3
_ROTATED = "The factors are free to rotate, so each draw is rotated to one varimax solution."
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


def convergence_warning(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str | None:
    """Say why the draws cannot be trusted, if that is so."""
    failures = failed_checks(_joined(tables), posterior.sample_stats["diverging"].to_numpy())
    if switching := _sign_switching_factors(posterior):
        failures.append(f"the draws of factor {listed(switching)} switch sign")
    if not failures:
        return None
    return (
        f"These draws cannot be trusted: {'; '.join(failures)}. Raise n_draws or thin, and "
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
    """Present the blocks that `select` names, with the convergence checks of all the `tables`."""
    convergence = convergence_warning(tables, posterior) or _convergence_note(tables, posterior)
    counts_of_factors = posterior.estimated.get("loadings", np.zeros((1, 1))).sum(axis=0)
    applies = {
        _ROTATED: posterior.is_exploratory,
        _SHARED: counts_of_factors.max() > 1 and not posterior.is_exploratory,
        _CENTRED: is_centred,
    }
    notes = (*_pattern_notes(patterns), *(note for note in applies if applies[note]), convergence)
    shown = {block: tables[block].copy() for block in posterior.blocks(select)}
    hidden = _rows_without_pattern(posterior, tables, patterns) if select is None else {}
    return PosteriorSummary(_title(posterior, patterns), shown, notes, hidden)


def _sign_switching_factors(posterior: Posterior) -> list[Any]:
    columns = np.moveaxis(posterior.draws["discrimination"].to_numpy(), -1, 0)
    labels = posterior.draws["factor"].to_numpy().tolist()
    return [label for label, each in zip(labels, columns, strict=True) if _switches_sign(each)]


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


def _convergence_note(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str:
    table, n_divergent = _joined(tables), int(posterior.sample_stats["diverging"].sum())
    fewest = table[["ess_bulk", "ess_tail"]].to_numpy().min()
    return (
        f"The chains converged: the largest R-hat is {table['rhat'].max():.3f}, the fewest "
        f"effective draws are {fewest:.0f}, and the count of divergences is {n_divergent}."
    )


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    named = [table.set_axis(f"{block}[" + table.index + "]") for block, table in tables.items()]
    return pd.concat(named).rename_axis(columns=None)


def describe_blocks(posterior: Posterior, blocks: list[str]) -> dict[str, pd.DataFrame]:
    """Tabulate each block's estimated entries."""
    return {
        block: describe(*posterior.scalars(block)).rename_axis(columns=", ".join(AXES[block]))
        for block in blocks
    }


def failed_checks(table: pd.DataFrame, divergent: Bools) -> list[str]:
    """Describe each convergence check that the draws fail."""
    if table["rhat"].isna().all():
        return ["there are too few draws to check them"]
    failures = []
    rhats, sizes = table["rhat"].fillna(np.inf), table[["ess_bulk", "ess_tail"]].min(axis=1)
    count = (rhats >= _HIGHEST_RHAT).sum()
    if count > _SHARE_BY_CHANCE * len(table) or rhats.max() >= _HIGHEST_BY_CHANCE:
        failures.append(
            f"the chains disagree on {count} of {len(table)} parameters (R-hat is "
            f"{rhats.max():.3f} for {rhats.idxmax()}, and should be under {_HIGHEST_RHAT})"
        )
    if sizes.min() < _LOWEST_ESS:
        failures.append(
            f"{sizes.idxmin()} has only {sizes.min():.0f} effective draws, and needs {_LOWEST_ESS}"
        )
    if divergent.mean() > _MOST_DIVERGENT:
        failures.append(f"{divergent.sum()} of {divergent.size} draws met a divergence")
    return failures


def _switches_sign(discrimination: Floats) -> bool:
    """Tell whether the (chain, draw, item) values of one factor lie in two opposite clusters.

    R-hat misses this when every chain visits both.
    """
    rows = discrimination.reshape(-1, discrimination.shape[-1])
    along = rows @ principal_axis(rows)
    share, sizes = (along < 0).mean(), np.abs(along)
    return bool(min(share, 1 - share) > _MOST_REFLECTED and sizes.mean() > _APART * sizes.std())
