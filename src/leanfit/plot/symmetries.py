"""A covariance before and after projection, and the search that chose the symmetry."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import listed
from leanfit._core.options import check_count
from leanfit._core.table import column_names
from leanfit.covariance.estimate import Covariance, HasCovariances
from leanfit.covariance.scaling import Scaling
from leanfit.covariance.structure import MOST_COLUMNS_PROJECTED
from leanfit.plot.formulas import of_model
from leanfit.plot.labels import literal, literals
from leanfit.plot.style import axes_grid, colour
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult

_MOST_TICKS = 18
_LINE_LENGTH = 44
_MOST_CLASSES = 6
_ROUND_NAMES = {"anneal": "round", "mh": "stretch of the walk"}


@of_model
def covariance(model: Any, *, classes: Sequence[Any] | None = None, ax: Any = None) -> Array:
    """Plot the sample covariance beside its projection or, with no symmetry, its shrunk estimate.

    Both are on the scale that the model works on, and leave out constant columns.

    Parameters
    ----------
    model : any of the five classifiers, or GipsCovariance, fitted
    classes : sequence of labels, optional
        For a QDA, the classes to show, one a row. The default is the first six.
    ax : array of Axes of shape (covariances, 2), optional

    Returns
    -------
    ndarray of Axes
    """
    scaling, covariances = model.covariance_estimates()
    labels = model.classes_.tolist() if covariances[1:] else [None]
    estimates = dict(zip(labels, covariances, strict=True))
    if len(scaling.used) > MOST_COLUMNS_PROJECTED:
        raise ValueError(
            f"covariance draws at most {MOST_COLUMNS_PROJECTED} columns. Fit on fewer."
        )
    shown = _chosen(estimates, classes)
    names = np.array(column_names(model))[scaling.used]
    grid = axes_grid(ax, (len(shown), 2), (9, 4 * len(shown)))
    titles = _titles(shown, len(estimates))
    for row, heading, estimate in zip(grid, titles, shown.values(), strict=True):
        panels = _before_and_after(estimate, scaling, _given_names(model))
        limit = max(np.abs(matrix).max() for matrix in panels.values())
        for axes, (title, matrix) in zip(row, panels.items(), strict=True):
            image = axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit)
            axes.set_title(f"{heading}\n{title}".strip(), fontsize="medium")
            _name_columns(axes, names)
        row[1].set_yticks([])
        unit = "standardised covariance" if model.standardize else "covariance"
        row[1].figure.colorbar(image, ax=row.tolist(), label=unit, shrink=0.85)
    return grid


@of_model
def permutations(
    model: Any, *, n_show: int = 10, classes: Sequence[Any] | None = None, ax: Any = None
) -> Array:
    """Plot the most probable symmetries beside the progress of the search.

    The exact search has no progress to speak of, so it shows how concentrated the posterior is.

    Parameters
    ----------
    model : a fitted Gips model, or the result of `find_symmetry`
    n_show : int, default 10
        How many subgroups to show.
    classes : sequence of labels, optional
        For GipsQDA, the classes to show, one a row. The default is the first six.
    ax : array of Axes of shape (searches, 2), optional

    Returns
    -------
    ndarray of Axes
    """
    found = model if isinstance(model, SearchResult) else _search_of(model)
    by_class = found if isinstance(found, dict) else {None: found}
    searches = _chosen(by_class, classes)
    n_show = check_count("n_show", n_show)
    grid = axes_grid(ax, (len(searches), 2), (10, (1.2 + 0.33 * max(n_show, 8)) * len(searches)))
    titles = _titles(searches, len(by_class))
    names = _given_names(model)
    for (ranking, progress), title, search in zip(grid, titles, searches.values(), strict=True):
        top = dict(islice(search.probabilities.items(), n_show))
        bars = ranking.barh(range(len(top)), list(top.values()), color=colour(0))
        ranking.bar_label(bars, fmt="{:.2g}", padding=2, fontsize="small")
        ranking.set_yticks(range(len(top)), _cycle_labels(list(top), names), fontsize="small")
        ranking.set_ylim(max(len(top), 5) - 0.4, -0.6)
        ranking.margins(x=0.2)
        exact = search.optimizer == "exact"
        ranking.set_xlabel("posterior probability" if exact else "share of the chain's visits")
        ranking.set_title(title, fontsize="medium")
        (_draw_coverage if exact else _draw_progress)(progress, search)
        progress.set_title(
            f"{search.optimizer}: {search.evaluations:,} evaluations", fontsize="medium"
        )
    return grid


def _given_names(model: Any) -> list[str] | None:
    return None if getattr(model, "columns_", None) is None else column_names(model)


def _cycle_labels(
    permutations: list[Permutation], names: list[str] | None, width: int = _LINE_LENGTH
) -> list[str]:
    """Write cycles with the columns' names, or with their numbers if two lines are too few."""
    wrapped = [textwrap.wrap(each.to_cycles(names), width) for each in permutations]
    if names is None or max(map(len, wrapped)) > 2:
        return literals(permutations, width)
    return ["\n".join(literal(line, width) for line in lines) for lines in wrapped]


def _search_of(model: Any) -> Any:
    if isinstance(model, HasCovariances):
        model.covariance_estimates()  # An unfitted model should say so.
    if getattr(model, "permutation_probabilities_", None) is None:
        raise ValueError(
            "permutations needs a Gips model that searched and kept its probabilities. "
            "Fit one with permutation=None and store_probabilities=True."
        )
    return model.search_


def _chosen(by_class: Mapping[Any, Any], classes: Sequence[Any] | None) -> Mapping[Any, Any]:
    if classes is None:
        return dict(islice(by_class.items(), _MOST_CLASSES))
    if None in by_class:
        raise ValueError("This model has one result for all classes. Leave classes out.")
    if (
        isinstance(classes, str)
        or not len(classes)
        or not all(label in by_class for label in classes)
    ):
        raise ValueError(f"classes must list some of {listed(by_class)}; got {classes!r}.")
    return {label: by_class[label] for label in classes}


def _titles(shown: Mapping[Any, Any], n_classes: int) -> list[str]:
    """Name each class that is shown, and say so if others are not."""
    note = f" ({len(shown)} of {n_classes} shown)" if len(shown) < n_classes else ""
    return [""] if None in shown else [label + note for label in literals(shown, 22)]


def _before_and_after(
    estimate: Covariance, scaling: Scaling, names: list[str] | None
) -> dict[str, Floats]:
    structure, sample = estimate.structure, estimate.sample
    before = sample.scatter.matrix() / (sample.dof or 1)
    if structure.permutation is None:
        return {"Sample": before, f"Shrunk by {estimate.shrinkage:.2g}": estimate.matrix()}
    title = f"Projected on {_cycle_labels([structure.among_all_columns(scaling)], names, 28)[0]}"
    if structure.average is not None:
        title = "Averaged over symmetries"
    return {"Sample": before, title: structure.project(before)}


def _name_columns(ax: Axes, names: Array) -> None:
    ticks = np.arange(0, len(names), -(-len(names) // _MOST_TICKS))
    labels = literals(names[ticks], 18)
    ax.set_xticks(ticks, labels, rotation=90, fontsize="x-small")
    ax.set_yticks(ticks, labels, fontsize="x-small")


def _draw_progress(ax: Axes, search: SearchResult) -> None:
    rounds = np.arange(1, len(search.best_scores) + 1)
    ax.step(rounds, search.best_scores, where="post", color=colour(1), marker=".")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel=_ROUND_NAMES[search.optimizer], ylabel="best score so far")


def _draw_coverage(ax: Axes, search: SearchResult) -> None:
    assert search.probabilities is not None
    covered = search.probabilities.weights.cumsum()
    ax.step(np.arange(1, len(covered) + 1), covered, where="post", color=colour(1))
    ax.set(
        xscale="log",
        ylim=(0, 1.03),
        xlabel="most probable subgroups",
        ylabel="their total probability",
    )
