"""Posterior statistics, convergence checks, and the summary that presents them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.summary import Summary
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.model.parameters import AXES
from leanfit.spatial.results.convergence import convergence_note, joined
from leanfit.spatial.results.diagnostics import describe
from leanfit.spatial.results.pattern import Pattern
from leanfit.spatial.results.posterior import Posterior
from leanfit.spatial.results.total_effects import total_effects_table
from leanfit.spatial.results.variance import variance_shares

_MOST_PATTERN_ROWS = 60
# A factor is described by this many items, of those with at least this standardised loading.
_N_MARKERS, _LEAST_MARKER = 3, 0.2
_ROTATED = "The factors are free to rotate, so each draw is rotated to one {} solution."
_LOADINGS, _SHARES, _TOTALS = "standardised loadings", "variance shares", "total effects"
_TOTAL = (
    "A total effect is what one unit of a covariate adds to the probit of an item's probability, "
    "through the factors and directly. Report these: the effects on a factor depend on its scale, "
    "which the priors set."
)
_SHARED = (
    "Factors that share a process rise and fall together where their loadings have the same sign."
)
_CENTRED = (
    "Covariates are measured from their means, so easiness is that of the average respondent."
)
_DIRECT = (
    "Item effects add to what a covariate does through the factors. The standardised loadings and "
    "the variance shares leave them out."
)


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorSummary(Summary):
    """A `Summary` with a table for each block of parameters.

    Attributes
    ----------
    hidden : dict of str to list of str
        The rows of each table that are not printed, since they describe no spatial pattern.
    standardised : dict of str to pandas.DataFrame
        Posterior means for factors and latent responses of variance 1, which are printed first:
        "pattern" has each item's loadings and communality, "factors" each factor's sd, share of
        the variance and reliability, and "factor correlations" those among the respondents.
        "standardised loadings", which is not printed, has each loading's sd and 95% interval.
        "variance shares" splits each factor among covariates, space, location and respondent.
        "total effects" has each covariate's effect on each item's probit, with its 95% interval.
    priors : dict of str to str
        The priors that were used, which are printed last, and are also the table "priors".
    prior_shares : list
        The factors whose variance shares rest partly on the priors. The notes say why.
    """

    hidden: dict[str, list[str]] = field(default_factory=dict)
    standardised: dict[str, pd.DataFrame] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    prior_shares: list[Any] = field(default_factory=list)

    def __getitem__(self, name: str) -> pd.DataFrame:
        tables = self.standardised | self.tables | self._prior_table()
        return (_with_spaces(tables) | tables)[name]

    @property
    def table(self) -> pd.DataFrame:
        """All the blocks in one table, with a row for each parameter."""
        return joined(self.tables)

    def __repr__(self) -> str:
        return Summary.__repr__(self._printed())

    def _repr_html_(self) -> str:
        return Summary._repr_html_(self._printed())

    def _most_rows(self, name: str) -> int:
        return _MOST_PATTERN_ROWS if name in self.standardised else super()._most_rows(name)

    def _printed(self) -> Summary:
        rounded = {
            name: each if name == _TOTALS else each.map("{:z.2f}".format)
            for name, each in self.standardised.items()
            if name != _LOADINGS
        }
        if self.prior_shares:
            is_marked = rounded[_SHARES].index.isin(self.prior_shares)
            rounded[_SHARES][""] = np.where(is_marked, "(partly from the priors: see below)", "")
        kept = {name: table.drop(self.hidden.get(name, [])) for name, table in self.tables.items()}
        tables = {name: table for name, table in kept.items() if len(table)}
        return replace(self, tables=rounded | _with_spaces(tables) | self._prior_table())

    def _prior_table(self) -> dict[str, pd.DataFrame]:
        return {"priors": pd.DataFrame({"prior": self.priors})} if self.priors else {}


def _with_spaces(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {name.replace("_", " "): table for name, table in tables.items()}


def summarise(
    posterior: Posterior,
    tables: dict[str, pd.DataFrame],
    select: Any,
    patterns: pd.DataFrame,
    survey: Survey,
    priors: Mapping[str, str],
    residual_sds: Floats,
) -> PosteriorSummary:
    """Present the blocks that `select` names, with the convergence checks of all the `tables`."""
    convergence = convergence_note(tables, posterior)
    counts_of_factors = posterior.estimated.get("loadings", np.zeros((1, 1))).sum(axis=0)
    applies = {
        _ROTATED.format(posterior.rotation): posterior.is_exploratory,
        _SHARED: counts_of_factors.max() > 1 and not posterior.is_exploratory,
        _CENTRED: survey.covariates.centres.any(),
        _TOTAL: "effects" in posterior.draws and select is None,
        _DIRECT: "item_effects" in posterior.draws and select is None,
    }
    notes = (*_pattern_notes(patterns), *(note for note in applies if applies[note]), convergence)
    shown = {block: tables[block].copy() for block in posterior.blocks(select)}
    title, answers = _title(posterior, patterns), survey.answers
    if select is not None:
        return PosteriorSummary(title, shown, notes)
    pattern = Pattern.of(posterior.draws)
    varies = ((answers >= 0) & (answers != answers.max(axis=1, keepdims=True))).any(axis=1)
    standardised = pattern.tables(varies) | {_LOADINGS: pattern.intervals(varies)}
    doubts, prior_shares = dict(_identification_notes(posterior, survey, varies)), []
    if "effects" in posterior.draws or "field" in posterior.draws:
        shares = standardised[_SHARES] = variance_shares(posterior.draws, survey.rows)
        doubted = {*patterns.index[~patterns["found"]]}.union(*doubts.values())
        prior_shares = [factor for factor in shares.index if factor in doubted]
    if "effects" in posterior.draws:
        standardised[_TOTALS] = total_effects_table(posterior.draws, residual_sds, varies)
    notes = (_direction_note(pattern.mean_loadings()[varies]), *doubts, *notes)
    hidden = _rows_without_pattern(posterior, tables, patterns)
    return PosteriorSummary(title, shown, notes, hidden, standardised, priors, prior_shares)


def _identification_notes(
    posterior: Posterior, survey: Survey, varies: Bools
) -> Iterator[tuple[str, Iterable[Any]]]:
    """Say which results rest on the prior, each with the factors whose variance shares then do."""
    factors = posterior.draws.indexes["factor"]
    if not varies.all():
        items = listed(posterior.draws.indexes["item"][~varies])
        note = f"Nobody answered {items}, or all alike, so the data say nothing of their loadings."
        yield note, ()
    n_items, n_factors = int(varies.sum()), len(factors)
    # Ledermann's bound: there must be as many correlations as free loadings.
    is_too_many = n_factors > n_items or (n_items - n_factors) ** 2 < n_items + n_factors
    if posterior.is_exploratory and is_too_many:
        note = (
            f"{n_items} items cannot identify {n_factors} factors, so the loadings and "
            "reliabilities rest partly on the prior. Use fewer factors."
        )
        yield note, factors
    measures = posterior.estimated["discrimination"].T & varies
    is_single = [((survey.answers[items] >= 0).sum(axis=0) < 2).all() for items in measures]
    if len(single := factors[is_single]):
        note = (
            f"No respondent answered two items of factor {listed(single)}, so the data cannot tell "
            "a respondent's residual from an item's own error. The loading, the reliability and "
            "any respondent's share of the variance follow the priors. Other shares hold only "
            "relative to each other."
        )
        yield note, single


def _direction_note(loadings: pd.DataFrame) -> str:
    """Say what high values of each factor mean, by its strongest items."""
    lines = []
    for factor, column in loadings.items():
        markers = column.iloc[np.argsort(-column.abs().to_numpy())[:_N_MARKERS]]
        sides = {"rises": markers >= _LEAST_MARKER, "falls": markers <= -_LEAST_MARKER}
        parts = [
            f"{verb} with {listed(markers.index[at])}" for verb, at in sides.items() if any(at)
        ]
        lines.append(f"Factor {quoted(factor)} {' and '.join(parts) or 'has no strong item'}.")
    return "\n".join([*lines, "To reverse a factor, give one of its items in direction."])


def _pattern_notes(patterns: pd.DataFrame) -> Iterator[str]:
    def named(rows: pd.DataFrame) -> str:
        return ", ".join(f"factor {quoted(k)} (p = {p:.2g})" for k, p in rows["p_value"].items())

    if len(found := patterns[patterns["found"]]):
        yield f"Nearby locations are alike in {named(found)}."
    if len(absent := patterns[~patterns["found"]]):
        yield (
            f"No spatial pattern was found in {named(absent)}: nearby locations are no more alike "
            "than chance allows. The loadings, range, variance share and map of such a factor "
            "reflect the prior and the differences between single locations, and are no evidence "
            "of spatial variance."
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
    kind = kind if sizes["factor"] > 1 else "one factor"
    axes = ("respondent", "location", "item", "factor", "chain")
    counts = ", ".join(f"{axis}s: {sizes[axis]:,}" for axis in axes if axis in sizes)
    place = "spatial" if patterns["found"].any() else "no spatial pattern found"
    place = place if "location" in sizes else "not spatial"
    return f"SpatialIFA ({kind}, {place})\n{counts}, draws in each: {sizes['draw']:,}"


def describe_blocks(posterior: Posterior, blocks: list[str]) -> dict[str, pd.DataFrame]:
    """Tabulate each block's estimated entries."""
    return {
        block: describe(*posterior.scalars(block)).rename_axis(columns=", ".join(AXES[block]))
        for block in blocks
    }
