"""The items of a factor analysis: their loadings, their curves and their information."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.special import ndtr

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.options import check_count, check_flag
from leanfit.plot.formulas import of_model
from leanfit.plot.labels import literal, literals
from leanfit.plot.omissions import note_omissions
from leanfit.plot.posteriors import evenly_spaced, interval_ends, named_rows, posterior_of
from leanfit.plot.style import INK, MUTED, colour, legend_beside, panels

_LINE_HEIGHT = 0.08
_MOST_COLUMNS = 4
# Curves span this many sds of the factor on each side of its mean.
_REACH, _N_POINTS = 3.5, 141
_DRAWS_FOR_CURVES = 200


@of_model
def loadings(model: Any, *, sort: bool = True, prob: float = 0.95, ax: Any = None) -> Array:
    """Plot every item's standardised loading on each factor, with its credible interval.

    Parameters
    ----------
    model : SpatialIFA, fitted
    sort : bool, default True
        Group the items by the factor that they measure most, and order them by that loading.
    prob : float, default 0.95
        The probability of the intervals. Loadings whose interval holds 0 are grey.
    ax : array of Axes, with one for each factor, optional

    Returns
    -------
    ndarray of Axes
    """
    # Imported here, so that the plots of other models need not wait for Numba.
    from leanfit.spatial.results.pattern import Pattern

    pattern = Pattern.of(posterior_of(model).draws)
    table, (low, high) = pattern.mean_loadings(), interval_ends(pattern.loadings, prob, (0, 1))
    means, (n_items, n_factors) = table.to_numpy(), table.shape
    order = places = np.arange(n_items)
    if check_flag("sort", sort):
        main = np.abs(means).argmax(axis=1)
        order = np.lexsort((-means[places, main], main))
    named = named_rows(n_items)
    names = np.array(literals(table.index[order], 28))[named]
    width = 2.3 + 0.07 * max(map(len, names)) / n_factors
    grid = panels(ax, n_factors, n_factors, (width, 0.9 + 0.19 * len(named)))
    limit = 1.05 * max(1, -low.min(), high.max())
    for k, (panel, title) in enumerate(zip(grid, literals(table.columns, 24), strict=True)):
        colours = np.where(low[order, k] * high[order, k] > 0, colour(k), MUTED).tolist()
        is_crowded = len(named) < n_items
        panel.hlines(places, low[order, k], high[order, k], colours, lw=0.3 if is_crowded else 1.5)
        panel.scatter(means[order, k], places, 3 if is_crowded else 16, colours, zorder=3)
        panel.axvline(0, color=INK, linewidth=0.6, zorder=0)
        panel.set_yticks(named, names if k == 0 else [], fontsize="small")
        panel.grid(axis="y", color="#EEEEEE")
        panel.set(xlim=(-limit, limit), ylim=(n_items - 0.4, -0.6), axisbelow=True)
        panel.set(title=f"factor {title}", xlabel="standardised loading")
    note_omissions(grid[-1], len(named), n_items, "names")
    return grid


@of_model
def item_curves(
    model: Any, items: Any = None, *, factor: Any = None, n_show: int = 32, ax: Any = None
) -> Array:
    """Plot the probability of each answer to an item against a factor, and the item's information.

    Curves are posterior means, with the other factors, and any covariates that have item effects,
    at their means. The Fisher information is shaded, on a second axis that all panels share.

    Parameters
    ----------
    model : SpatialIFA, fitted
    items : item or list of items, optional
        The default is all of them, sampled evenly if there are more than `n_show`.
    factor : label, optional
        The default is the factor that each item measures most.
    n_show : int, default 32
    ax : array of Axes, with one for each item, optional

    Returns
    -------
    ndarray of Axes
    """
    from leanfit.spatial.results.item_prediction import label_positions

    curves, n_show = _Curves.of(model), check_count("n_show", n_show)
    shown = evenly_spaced(len(curves.items), n_show)
    if items is not None:
        shown = label_positions("items", items, curves.items)
    along = curves.main_factors()[shown]
    if factor is not None:
        along[:] = label_positions("factor", [factor], curves.factors)
    grid, labels = panels(ax, len(shown), _MOST_COLUMNS, (2.9, 2.1)), list(model.levels_.values())
    informations = [
        curves.information(j, k).mean(axis=0) for j, k in zip(shown, along, strict=True)
    ]
    titles = literals(curves.items[shown], 28)
    has_one_scale = len({labels[j] for j in shown}) == 1
    for panel, j, k, heights, title in zip(grid, shown, along, informations, titles, strict=True):
        x, probabilities = curves.values(k), curves.probabilities(j, k)
        _shade_information(panel, x, heights, np.max(informations))
        colours = colormaps["viridis"](np.linspace(0, 0.85, len(probabilities)))
        names = literals(labels[j], 14)
        for line, shade, name in zip(probabilities, colours, names, strict=True):
            panel.plot(x, line, color=shade, linewidth=1.4)
            if not has_one_scale:
                _name_peak(panel, x, line, name, shade)
        panel.set(xlim=x[[0, -1]], ylim=(0, 1.12), yticks=[0, 0.5, 1])
        panel.set_title(title, fontsize="medium")
        panel.set_xlabel(f"factor {literal(curves.factors[k], 24)}", fontsize="small")
    if has_one_scale:
        legend_beside(grid[-1], list(grid[-1].lines), names)
    if ax is None:
        grid[0].figure.supylabel("probability (lines)\ninformation (shaded)", fontsize="medium")
    if items is None:
        note_omissions(grid[0], len(shown), len(curves.items), "items", "n_show and items")
    return grid


@of_model
def information(model: Any, *, prob: float = 0.95, ax: Any = None) -> Array:
    """Plot the Fisher information of all the items together, about each factor.

    One over its square root is the standard error of a score, were the other factors known to be
    at their means. Each item's own information is a grey line.

    Parameters
    ----------
    model : SpatialIFA, fitted
    prob : float, default 0.95
        The probability of the band.
    ax : array of Axes, with one for each factor, optional

    Returns
    -------
    ndarray of Axes
    """
    curves = _Curves.of(model)
    grid = panels(ax, len(curves.factors), 3, (3.6, 2.9))
    for k, (panel, name) in enumerate(zip(grid, literals(curves.factors, 24), strict=True)):
        x, total = curves.values(k), np.zeros((len(curves.thresholds), _N_POINTS))
        for j in np.flatnonzero(curves.discrimination[..., k].any(axis=0)).tolist():
            total += (own := curves.information(j, k))
            panel.plot(x, own.mean(axis=0), color=MUTED, linewidth=0.7)
        panel.fill_between(x, *interval_ends(total, prob, 0), color=colour(k), alpha=0.2, lw=0)
        panel.plot(x, total.mean(axis=0), color=colour(k))
        panel.set(xlim=x[[0, -1]], ylim=(0, None), xlabel=f"factor {name}", ylabel="information")
    return grid


class _Curves(NamedTuple):
    """Some draws of the items' parameters, and the mean and sd of the respondents' factors."""

    items: "pd.Index[Any]"
    factors: "pd.Index[Any]"
    discrimination: Floats
    thresholds: Floats
    means: Floats
    sds: Floats

    @classmethod
    def of(cls, model: Any) -> Self:
        posterior = posterior_of(model)
        sizes, labels = posterior.draws.sizes, posterior.draws.indexes
        posterior = posterior.thinned(0, -(-sizes["chain"] * sizes["draw"] // _DRAWS_FOR_CURVES))
        blocks = posterior.draws["discrimination"], posterior.thresholds(), posterior.draws["theta"]
        A, thresholds, theta = (np.concatenate(block.to_numpy()) for block in blocks)
        if "item_effects" in posterior.draws:
            x = posterior.item_covariates(model.fitted_state().survey.rows.covariates).mean(axis=0)
            thresholds -= (np.concatenate(posterior.draws["item_effects"].to_numpy()) @ x)[
                ..., None
            ]
        spread = theta.mean(axis=(0, 1), dtype=float), theta.std(axis=(0, 1), dtype=float)
        return cls(labels["item"], labels["factor"], A, thresholds, *spread)

    def main_factors(self) -> Ints:
        return np.asarray((np.abs(self.discrimination.mean(axis=0)) * self.sds).argmax(axis=1))

    def values(self, k: int) -> Floats:
        return np.asarray(self.means[k] + self.sds[k] * np.linspace(-_REACH, _REACH, _N_POINTS))

    def probabilities(self, j: int, k: int) -> Floats:
        """Return the posterior mean, by level and value of the factor."""
        thresholds = self.thresholds[:, j, np.isfinite(self.thresholds[0, j])]
        above = ndtr(self._predictors(j, k)[:, None] - thresholds[..., None]).mean(axis=0)
        return -np.diff(above, axis=0, prepend=1, append=0)

    def information(self, j: int, k: int) -> Floats:
        """Return the information about the factor, by draw and value of the factor."""
        from leanfit.spatial.model import probit

        about_predictor = probit.information(self._predictors(j, k), self.thresholds[:, j])
        return self.discrimination[:, j, k, None] ** 2 * about_predictor

    def _predictors(self, j: int, k: int) -> Floats:
        own = self.discrimination[:, j]
        return (own @ self.means)[:, None] + np.outer(own[:, k], self.values(k) - self.means[k])


def _shade_information(ax: Axes, x: Floats, heights: Floats, highest: float) -> None:
    """Shade it behind the curves, with its scale on the right."""
    unit = max(highest, 1e-9)
    ax.fill_between(x, heights / unit, color=MUTED, alpha=0.45, linewidth=0)
    functions = (lambda y: np.multiply(y, unit), lambda y: np.divide(y, unit))
    scale = ax.secondary_yaxis("right", functions=functions)
    scale.tick_params(colors="#777777", labelsize="small")


def _name_peak(ax: Axes, x: Floats, line: Floats, name: str, shade: Any) -> None:
    at = int(line.argmax())
    side = {0: "left", len(x) - 1: "right"}.get(at, "center")
    height, reach = line[at] + 0.02, np.ptp(x) * len(name) / 25
    # Move up, past the names that it would overlap.
    for other_x, other in sorted((text.get_position() for text in ax.texts), key=lambda xy: xy[1]):
        if abs(other_x - x[at]) < reach and abs(other - height) < _LINE_HEIGHT:
            height = other + _LINE_HEIGHT
    ax.text(x[at], height, f" {name} ", color=shade, ha=side, fontsize="x-small")
