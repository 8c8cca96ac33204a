"""The checks that decide whether the chains have converged, and what is said of the outcome."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed
from leanfit.spatial.results.identification import principal_axis
from leanfit.spatial.results.posterior import Posterior

_HIGHEST_RHAT, _LOWEST_ESS = 1.01, 400
# Among hundreds of parameters, a few pass that R-hat slightly by chance.
_SHARE_BY_CHANCE, _HIGHEST_BY_CHANCE = 0.01, 1.02
# Divergent trajectories are rejected, so a few do no harm; more show an unexplored region.
_MOST_DIVERGENT = 0.005
# Within these limits, the Monte Carlo error of a mean is about a tenth of its sd, or less.
_USABLE_RHAT, _USABLE_ESS, _USABLE_DIVERGENT = 1.05, 100, 0.02
# A smaller share of reflected draws shrinks a map by under 2%.
_MOST_REFLECTED = 0.01
# In one cluster about 0, absolute values have a mean of 1.3 sds. At 3, draws near 0 are rare.
_APART = 3
_SIMPLIFY = (
    "give each factor items that measure it alone, narrow any vague prior, or fit fewer factors"
)


@dataclass(frozen=True)
class Failure:
    """A check that the draws fail.

    Attributes
    ----------
    message : str
    is_severe : bool
        Whether the draws are of no use, and not merely less precise than they should be.
    lengthening : float
        How many times longer the chains must be to pass, or 0 if length does not help.
    """

    message: str
    is_severe: bool
    lengthening: float = 0.0


def convergence_warning(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str | None:
    """Say which checks the draws fail, how much that matters, and what to do."""
    stats = posterior.sample_stats
    # Files of format 1 do not hold the thinning.
    thin = int(stats["n_iterations"].max()) if "n_iterations" in stats else 1
    failures = failed_checks(joined(tables), stats["diverging"].to_numpy(), thin)
    if switching := _sign_switching_factors(posterior):
        failures.append(Failure(f"the draws of factor {listed(switching)} switch sign", True))
    if not failures:
        return None
    reasons = "; ".join(failure.message for failure in failures)
    n_draws, thinning = stats.sizes["draw"], f" with thin={thin}" * (thin > 1)
    if any(failure.is_severe for failure in failures):
        return (
            f"These draws cannot be trusted: {reasons}. Sample for longer than n_draws={n_draws}"
            f"{thinning}, and raise n_warmup. If that does not help, {_SIMPLIFY}."
        )
    remedy = f"Raise n_warmup, {_SIMPLIFY}."
    if lengthening := max(failure.lengthening for failure in failures):
        # The checks are themselves noisy, so the advice has a margin.
        remedy = f"Try n_draws={100 * math.ceil(2 * lengthening * n_draws / 100)}{thinning}."
    return (
        f"The chains fell a little short of convergence: {reasons}. Means are usable, but the ends "
        f"of intervals are imprecise. {remedy}"
    )


def convergence_note(tables: dict[str, pd.DataFrame], posterior: Posterior) -> str:
    """Return the warning or, if there is none, the figures that passed."""
    table, n_divergent = joined(tables), int(posterior.sample_stats["diverging"].sum())
    fewest = table[["ess_bulk", "ess_tail"]].to_numpy().min()
    return convergence_warning(tables, posterior) or (
        f"The chains converged: the largest R-hat is {table['rhat'].max():.3f}, the fewest "
        f"effective draws are {fewest:.0f}, and the count of divergences is {n_divergent}."
    )


def joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Put the blocks' tables into one, with rows such as ``easiness[crowded]``."""
    named = [table.set_axis(f"{block}[" + table.index + "]") for block, table in tables.items()]
    return pd.concat(named).rename_axis(columns=None)


def failed_checks(table: pd.DataFrame, divergent: Bools, thin: int = 1) -> list[Failure]:
    """Check a table of statistics, and which draws met a divergence in their `thin` iterations."""
    if table["rhat"].isna().all():
        return [Failure("there are too few draws to check them", True)]
    failures = []
    rhats, sizes = table["rhat"].fillna(np.inf), table[["ess_bulk", "ess_tail"]].min(axis=1)
    count, worst = (rhats >= _HIGHEST_RHAT).sum(), rhats.max()
    if count > _SHARE_BY_CHANCE * len(table) or worst >= _HIGHEST_BY_CHANCE:
        message = (
            f"the chains disagree on {count} of {len(table)} parameters (R-hat is {worst:.3f} for "
            f"{rhats.idxmax()}, and should be under {_HIGHEST_RHAT})"
        )
        failures.append(Failure(message, worst >= _USABLE_RHAT, (worst - 1) / (_HIGHEST_RHAT - 1)))
    if (fewest := sizes.min()) < _LOWEST_ESS:
        message = (
            f"{sizes.idxmin()} has only {int(fewest)} effective draws, and needs {_LOWEST_ESS}"
        )
        failures.append(Failure(message, fewest < _USABLE_ESS, _LOWEST_ESS / fewest))
    if (share := 1 - (1 - divergent.mean()) ** (1 / thin)) > _MOST_DIVERGENT:
        message = f"{divergent.sum()} of {divergent.size} draws met a divergence"
        failures.append(Failure(message, share > _USABLE_DIVERGENT))
    return failures


def _sign_switching_factors(posterior: Posterior) -> list[object]:
    columns = np.moveaxis(posterior.draws["discrimination"].to_numpy(), -1, 0)
    labels = posterior.draws["factor"].to_numpy().tolist()
    return [label for label, each in zip(labels, columns, strict=True) if _switches_sign(each)]


def _switches_sign(discrimination: Floats) -> bool:
    """Tell whether the (chain, draw, item) values of one factor lie in two opposite clusters.

    R-hat misses this when every chain visits both.
    """
    rows = discrimination.reshape(-1, discrimination.shape[-1])
    along = rows @ principal_axis(rows)
    share, sizes = (along < 0).mean(), np.abs(along)
    return bool(min(share, 1 - share) > _MOST_REFLECTED and sizes.mean() > _APART * sizes.std())
