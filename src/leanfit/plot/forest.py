"""The forest plot: each coefficient or ratio with its interval, beside the same in numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import listed
from leanfit._core.options import check_count, check_flag
from leanfit.annealing.intervals import has_intervals, term_tests, wald_tables
from leanfit.annealing.state import SelectionState, overall
from leanfit.annealing.summary import names_at, why_no_intervals
from leanfit.formula import Formula
from leanfit.plot.labels import literal, literals
from leanfit.plot.measures import compared_classes, curved_terms, selection_model
from leanfit.plot.style import INK, MUTED, one_axes

_POINTS, _INDENT, _GAP = 9, 10, 14
_LONGEST_LABEL = 40
# Inches for the figure's width, for each line, and for the axis and the headings.
_WIDTH, _LINE_HEIGHT, _MARGINS = 8.0, 0.25, 1.15
# A log axis needs finite limits, so it ends at these ratios.
_DRAWN_RATIOS = 1e-50, 1e50
_SMALLEST_P, _MOST_DECIMALS = 0.001, 8
# Numbers outside these sizes are written with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-5, 1e6
# The height of the headings, in lines. The axes include it, so that the layout leaves them room.
_HEADINGS = -1.1
_ESTIMATES = ["coefficient", "lower", "upper"]
_REFERENCE, _CURVE = "reference", "curve"


class _Line(NamedTuple):
    """A label, and the place of its column among the selected, or -1. A `word` replaces numbers.

    A line that stands for a whole term has the place of one of its columns in `tested`.
    """

    label: str
    depth: int = 0
    at: int = -1
    word: str = ""
    is_numeric: bool = False
    tested: int = -1


def forest(
    model: Any,
    *,
    level: float = 0.95,
    per_sd: bool = False,
    labels: Mapping[Any, str] | None = None,
    n_terms: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Plot each feature's odds, rate or hazard ratio, or else its coefficient, with its interval.

    Columns stand under their term, which has the p-value of them all. In a formula, a factor shows
    its reference level, and a spline or a polynomial has one line, since its single coefficients
    mean nothing. Where no interval is valid, as after selection, the plot has none and says why.

    Parameters
    ----------
    model : FSARegressor, FSAClassifier, FSACox or FSACV, fitted, or a Formula of one
    level : float, default 0.95
    per_sd : bool, default False
        Give the effect of a column's standard deviation, and not of its unit. This applies to the
        terms that are one numeric column.
    labels : mapping, optional
        Other text for some of the plot's labels, such as ``{"lwt": "Weight (lb)"}``.
    n_terms : int, default 40
        Of more terms, only those with the largest effects are drawn.
    ax : Axes, optional
    """
    estimator = selection_model("forest", model)
    state, names = estimator.fitted_state(), names_at(estimator, estimator.selected_)
    terms = _formula_terms(model, names) if isinstance(model, Formula) else _terms(state, names)
    shown = _strongest(terms, state, check_count("n_terms", n_terms))
    lines = pd.DataFrame([line for term in shown for line in term])
    rows = _with_numbers(
        lines, state, wald_tables(state, names, level), check_flag("per_sd", per_sd)
    )
    rows["label"] = _renamed(rows["label"].tolist(), labels or {})

    ax = one_axes(ax, (_WIDTH, _MARGINS + _LINE_HEIGHT * len(rows)))
    _draw_estimates(ax, rows, is_ratio=state.family.ratio is not None)
    _write_labels(ax, rows)
    _write_columns(ax, _columns(rows, state, level))
    caption = _caption(state, per_sd)
    if (rows["word"] == _CURVE).any():
        caption += "\nA curve has no single number; plot.effects draws it."
    if len(shown) < len(terms):
        caption += f"\nThe {len(shown)} largest effects of {len(terms):,} terms."
    if state.terms and (state.terms.margins[state.solution.terms] >= 0).any():
        caption += "\nA main effect is that at 0, or at the reference, of what it interacts with."
    ax.set_xlabel(caption, fontsize=_POINTS)
    return ax


def _terms(state: SelectionState, names: Array) -> list[list[_Line]]:
    """Return the lines of each selected term of a model that was fitted to an array."""
    owners, terms = _term_places(state), []
    for place, term in enumerate(state.solution.terms):
        first, *others = np.flatnonzero(owners == place).tolist()
        if state.terms and others:
            columns = [_Line(str(names[at]), 1, at) for at in (first, *others)]
            terms.append([_Line(str(state.terms.names[term]), tested=first), *columns])
        else:
            terms.append([_Line(str(names[first]), at=first, is_numeric=True)])
    return terms


def _formula_terms(model: Formula, names: Array) -> list[list[_Line]]:
    """Return the lines of each term that has a selected column."""
    selected, curved = model.predictor().selected_, curved_terms(model)
    design = model.fitted_state().design
    owners, references = design.column_terms[selected], design.reference_levels
    factors = {each.name for each in design.variables.values() if each.levels}
    terms = []
    for term in np.unique(owners):
        name, places = design.term_names[term], np.flatnonzero(owners == term).tolist()
        if name in curved:
            terms.append([_Line(name, at=places[0], word=_CURVE, tested=places[0])])
            continue
        if names[places[0]] == name:
            terms.append([_Line(name, at=places[0], is_numeric=name not in factors)])
            continue
        lines = [_Line(name, tested=places[0] if len(places) > 1 else -1)]
        if name in references and f"{name}[{references[name]}]" not in design.column_names:
            lines.append(_Line(str(references[name]).removesuffix(".0"), 1, word=_REFERENCE))
        level = slice(len(name) + 1, -1) if name in factors else slice(None)
        terms.append(lines + [_Line(names[at][level].removesuffix(".0"), 1, at) for at in places])
    return terms


def _strongest(terms: list[list[_Line]], state: SelectionState, count: int) -> list[list[_Line]]:
    sizes = np.abs(state.solution.term_effects)[_term_places(state)]
    largest = np.array([max(sizes[line.at] for line in term if line.at >= 0) for term in terms])
    return [terms[at] for at in np.sort(np.argsort(-largest, kind="stable")[:count])]


def _term_places(state: SelectionState) -> Ints:
    """Return for each selected column the place of its term among the selected terms."""
    selected, terms = state.solution.selected, state.terms
    return state.solution.terms.searchsorted(terms.of_column[selected] if terms else selected)


def _with_numbers(
    lines: pd.DataFrame, state: SelectionState, tables: dict[str, pd.DataFrame], per_sd: bool
) -> pd.DataFrame:
    """Give each line its numbers, or NaN. Several outputs each get all lines, under a heading."""
    solution, places = state.solution, lines["at"].to_numpy()
    coefs, effects = overall(solution.coefs), overall(solution.effects)
    deviations = np.divide(effects, coefs, np.ones(len(coefs)), where=coefs != 0)
    units = np.where(lines["is_numeric"] & per_sd, deviations[places], 1)
    is_curve, tested = (lines["word"] == _CURVE).to_numpy(), lines["tested"].to_numpy()
    is_aliased = np.isin(solution.selected, solution.aliased)[places] & (places >= 0) & ~is_curve
    lines, parts = lines.assign(word=lines["word"].mask(is_aliased, "aliased")), []
    for output, table in tables.items():
        numbers = table.iloc[1:].reset_index(drop=True).reindex(columns=[*_ESTIMATES, "p_value"])
        numbers = numbers.reindex(np.where(is_aliased | is_curve, -1, places)).set_axis(lines.index)
        # With several outputs, a term's test is of them all, and so belongs on no one line.
        if (tested >= 0).any() and has_intervals(state) and state.terms and len(tables) == 1:
            tests = term_tests(state, state.terms)["p_value"].to_numpy()
            numbers.loc[tested >= 0, "p_value"] = tests[_term_places(state)[tested[tested >= 0]]]
        numbers[_ESTIMATES] = numbers[_ESTIMATES].mul(units, axis=0)
        if len(tables) > 1:
            parts.append(pd.DataFrame([_Line(output, depth=-1)]))
        parts.append(lines.join(numbers))
    rows = pd.concat(parts, ignore_index=True)
    if state.family.ratio:
        with np.errstate(over="ignore"):
            rows[_ESTIMATES] = np.exp(rows[_ESTIMATES])
    return rows.assign(depth=rows["depth"] - rows["depth"].min())


def _renamed(labels: list[str], given: Mapping[Any, str]) -> list[str]:
    """Return the labels as they are written: renamed, shortened and literal."""
    others, distinct = {str(key): given[key] for key in given}, list(dict.fromkeys(labels))
    if unknown := [label for label in others if label not in distinct]:
        raise ValueError(f"labels has {listed(unknown)}, but the plot's are {listed(distinct)}.")
    labels = [others.get(label, label) for label in labels]
    distinct = list(dict.fromkeys(labels))
    shortened = dict(zip(distinct, literals(distinct, _LONGEST_LABEL), strict=True))
    return [shortened[label] for label in labels]


def _measure(state: SelectionState) -> str:
    return (state.family.ratio or "coefficient").capitalize()


def _caption(state: SelectionState, per_sd: bool) -> str:
    caption = _measure(state) + compared_classes(state)
    caption += ", per standard deviation" * per_sd + " (log scale)" * bool(state.family.ratio)
    if has_intervals(state):
        return caption
    return f"{caption}\nNo intervals, since {why_no_intervals(state)}."


def _columns(rows: pd.DataFrame, state: SelectionState, level: float) -> dict[str, list[str]]:
    """Return the text of the table, by heading."""
    is_ratio = state.family.ratio is not None
    lines = [_numbers(line, is_ratio) for line in rows[_ESTIMATES].to_numpy(float)]
    estimates, lower, upper = zip(*lines, strict=True)
    columns = {_measure(state): [a or b for a, b in zip(rows["word"], estimates, strict=True)]}
    if has_intervals(state):
        limits = [low and f"{low} to {high}" for low, high in zip(lower, upper, strict=True)]
        columns |= {f"{100 * level:g}% CI": limits, "p": list(map(_p_value, rows["p_value"]))}
    return columns


def _numbers(line: Floats, is_ratio: bool) -> list[str]:
    """Write an estimate and the ends of its interval, all with the same decimals."""
    sizes = np.abs(line)
    is_plain = (sizes >= _SMALLEST_PLAIN) & (sizes < _LARGEST_PLAIN)
    decimals = _decimals(np.where(is_plain, line, np.nan), is_ratio) if is_plain.any() else 0
    # Beside larger numbers, a coefficient that is nearly 0 needs no exponent.
    is_plain |= (sizes < _SMALLEST_PLAIN) & (is_plain.any() and not is_ratio)
    texts = (
        "" if np.isnan(value) else f"{value:,.{decimals}f}" if plain else f"{value:.3g}"
        for value, plain in zip(line, is_plain, strict=True)
    )
    return [text.replace("-", "\N{MINUS SIGN}") for text in texts]


def _decimals(line: Floats, is_ratio: bool) -> int:
    """Return enough decimals to tell the ends apart, and a ratio from 0 and from 1.

    Otherwise a ratio has two, and the largest of a coefficient's numbers has three digits.
    """
    (estimate, lower, upper), smallest = line, np.nanmin(line)
    steps = [(upper - lower) / 2, np.nanmax(np.abs(line)) / 100]
    if is_ratio:
        distance = abs(estimate - 1) if np.isnan(lower + upper) else np.nan
        steps[1:] = [0.01 if smallest < 100 else 1, estimate / 10, smallest, distance]
    finest = min(step for step in steps if step > 0)
    return int(np.clip(-np.floor(np.log10(finest)), 0, _MOST_DECIMALS))


def _p_value(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"<{_SMALLEST_P}" if value < _SMALLEST_P else f"{value:.{2 if value >= 0.1 else 3}f}"


def _draw_estimates(ax: Axes, rows: pd.DataFrame, is_ratio: bool) -> None:
    estimates, null = rows[_ESTIMATES], float(is_ratio)
    if is_ratio:
        estimates = estimates.clip(*_DRAWN_RATIOS)
        ax.set_xscale("log")
    bottom, top = len(rows) - 0.4, _HEADINGS - 0.5
    ax.axvline(null, 0, len(rows) / (bottom - top), color=MUTED, linewidth=1, zorder=1)
    bounded, references = estimates.dropna(), np.flatnonzero(rows["word"] == _REFERENCE)
    ax.hlines(bounded.index, bounded["lower"], bounded["upper"], color=INK, linewidth=1.2)
    look: dict[str, Any] = {"marker": "s", "markersize": 5, "linestyle": "", "color": INK}
    ax.plot(estimates["coefficient"], rows.index, **look)
    ax.plot(np.full(len(references), null), references, markerfacecolor="white", **look)
    ax.set(ylim=(bottom, top), yticks=[])
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.tick_params(labelsize=_POINTS)
    if is_ratio:
        _tick_ratios(ax)


def _tick_ratios(ax: Axes) -> None:
    """Mark round ratios in plain numbers, unless they span many powers of 10."""
    decades = np.ptp(np.log10(ax.get_xlim()))
    if decades < 5:
        logarithmic = LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=12)
        linear = MaxNLocator(7, steps=[1, 2, 2.5, 5, 10])
        ax.xaxis.set_major_locator(linear if decades < 0.8 else logarithmic)
        ax.xaxis.set_major_formatter("{x:.9g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def _write_labels(ax: Axes, rows: pd.DataFrame) -> None:
    """Write the labels to the left of the axes. If some are indented, the others are bold."""
    indents = (_INDENT * rows["depth"]).tolist()
    texts = [
        _write(ax, label, 0, at, is_bold=any(indents) and not indents[at])
        for at, label in enumerate(rows["label"])
    ]
    width = max(_width(text) + indent for text, indent in zip(texts, indents, strict=True))
    for text, indent in zip(texts, indents, strict=True):
        text.set_position((indent - width - _GAP, 0))


def _write_columns(ax: Axes, columns: dict[str, list[str]]) -> None:
    """Write a table to the right of the axes, with its headings above the first line."""
    edge = 0.0
    for heading, cells in columns.items():
        texts = [_write(ax, literal(heading), 1, _HEADINGS, is_bold=True)]
        texts += [_write(ax, cell, 1, at) for at, cell in enumerate(cells) if cell]
        edge += _GAP + max(map(_width, texts))
        for text in texts:
            text.set(horizontalalignment="right", position=(edge, 0))


def _write(ax: Axes, text: str, side: int, height: float, is_bold: bool = False) -> Any:
    return ax.annotate(
        text,
        (side, height),
        (0, 0),
        xycoords=("axes fraction", "data"),
        textcoords="offset points",
        annotation_clip=False,
        color=INK,
        fontsize=_POINTS,
        fontweight="bold" if is_bold else "normal",
        verticalalignment="center",
    )


def _width(text: Any) -> float:
    """Return the width in points."""
    return float(text.get_window_extent().width * 72 / text.figure.dpi)
