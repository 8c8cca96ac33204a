"""Reading answers: finding each item's levels, and coding the answers by them.

An item's levels are the answers that somebody gave, so a level that nobody chose changes nothing.
Codes count the levels from 0, and are -1 for a missing answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.labels import are_positions, as_pandas, have_same_labels
from leanfit._core.table import holds_numbers

Column: TypeAlias = "pd.Series[Any]"
Label: TypeAlias = int | float | str

MOST_LEVELS = 21
# A column in which this many respondents all answer differently identifies them.
_MOST_UNREPEATED = 12
# Surveys write these for a refusal. They count as such beyond a gap in the answers of all items.
_MISSING_CODES = (*range(-9, 0), 7, 8, 9)
# Of new answers, at most this many or this share may be levels that nobody chose on their scale.
_FEW_UNCHOSEN, _SHARE_UNCHOSEN = 2, 0.02
_WORDS = {"no": 0, "n": 0, "false": 0, "yes": 1, "y": 1, "true": 1, "": np.nan}
_KINDS = "An item holds whole numbers, booleans, yes and no, or an ordered categorical."


@dataclass(frozen=True)
class Levels:
    """One item's levels.

    Attributes
    ----------
    labels : tuple
        The answer that each code stands for. Booleans, and no and yes, are 0 and 1.
    categories : tuple
        Those of an ordered categorical, chosen or not. Empty for any other item.
    """

    labels: tuple[Label, ...]
    categories: tuple[Label, ...] = ()

    @property
    def positions(self) -> Floats:
        """The levels as numbers: their labels, or their places among the categories."""
        places = map(self.categories.index, self.labels) if self.categories else self.labels
        return np.fromiter(places, float)

    def code(self, positions: Floats) -> Array:
        """Return the code of the nearest level. A tie goes to the lower one."""
        own = self.positions
        codes = np.searchsorted((own[1:] + own[:-1]) / 2, positions)
        return np.where(np.isnan(positions), -1, codes).astype(np.int8)


def code_training_answers(frame: pd.DataFrame) -> tuple[Array, tuple[Levels, ...]]:
    """Return the (items, respondents) codes, and each item's levels."""
    columns = [column for _, column in frame.items()]
    categories = list(map(_ordered_categories, columns))
    positions = list(map(_positions, columns, categories))
    chosen = [np.unique(each[~np.isnan(each)]) for each in positions]
    numbered = [j for j, each in enumerate(categories) if not each]
    for j in numbered:
        _check_scale(columns[j], chosen[j])
    pooled = np.unique(np.concatenate([[], *(chosen[j] for j in numbered)]))
    for j in numbered:
        _check_missing_codes(columns[j], chosen[j], pooled)
    levels = tuple(_levels(*each, pooled) for each in zip(columns, chosen, categories, strict=True))
    return np.array(list(map(Levels.code, levels, positions))), levels


def code_new_answers(
    frame: pd.DataFrame, items: "pd.Index[Any]", levels: tuple[Levels, ...]
) -> Array:
    """Return the (items, respondents) codes of new answers, against the training levels."""
    codes = np.full((len(items), len(frame)), -1, np.int8)
    scales = {each.labels for each in levels if not each.categories}
    beyond: list[tuple[Column, int, int]] = []
    for j, column in _matched_columns(frame, items).items():
        positions = _positions(column, levels[j].categories)
        if not levels[j].categories:
            _check_words(column, levels[j].labels)
            beyond += [
                (column, j, row)
                for row in _beyond_scale(column, positions, levels[j].labels, scales)
            ]
        codes[j] = levels[j].code(positions)
    if len(beyond) > max(_FEW_UNCHOSEN, _SHARE_UNCHOSEN * np.count_nonzero(codes >= 0)):
        column, j, row = beyond[0]
        raise ValueError(
            f"{_off_scale(column, row, levels[j].labels)} So are {len(beyond) - 1:,} more answers. "
            "Are these rows coded as the training rows were?"
        )
    return codes


def as_one_row(given: Any, items: "pd.Index[Any]") -> Any:
    """Turn a mapping, or one respondent's Series or list, into a table."""
    given = as_pandas(given) if np.ndim(given) == 1 else given
    if isinstance(given, Mapping):
        return pd.DataFrame(dict(given), None if any(map(np.ndim, given.values())) else [0])
    if np.ndim(given) != 1 or len(items) == 1:
        return given
    if isinstance(given, pd.Series) and given.name in items and not given.index.isin(items).all():
        return given.to_frame()
    return pd.Series(given).to_frame().T


def _matched_columns(frame: pd.DataFrame, items: "pd.Index[Any]") -> dict[int, Column]:
    """Return the column of each item that has one: by name, or by position if there are none."""
    names = frame.columns
    if (are_positions(names) or are_positions(items)) and not have_same_labels(names, items):
        if len(names) == len(items):
            return {j: frame.iloc[:, j] for j in range(len(items))}
        if are_positions(names):
            raise ValueError(
                f"items has {len(names)} columns, but the model has {len(items)} items. Name the "
                "columns, or fill those of the missing items with NaN."
            )
    absent, unknown = items.difference(names, sort=False), names.difference(items, sort=False)
    if len(absent) and len(unknown):
        raise ValueError(
            f"items lacks {listed(absent)}, and has {listed(unknown)}, which the model does not "
            "know. Rename any that is misspelt, and drop the others."
        )
    return {j: frame[name] for j, name in enumerate(items) if name in names}


def _ordered_categories(column: Column) -> tuple[Label, ...]:
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    return tuple(map(_label, column.cat.categories)) if is_ordered else ()


def _label(value: Any) -> Label:
    """Return a number as a plain one and anything else as text, which a model file can hold."""
    if not isinstance(value, Real | np.bool_):
        return str(value)
    return int(float(value)) if float(value).is_integer() else float(value)


def _positions(column: Column, categories: tuple[Label, ...]) -> Floats:
    """Return each answer as a whole number, or its place among any categories. NaN is missing."""
    if not categories and holds_numbers(column):
        values = column.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    else:
        try:
            kinds, answers = pd.factorize(column)
        except TypeError:
            raise InputTypeError(
                f"The column {quoted(column.name)} of items holds lists or other objects. {_KINDS}"
            ) from None
        known = {label: place for place, label in enumerate(categories)}
        numbers = [known.get(each) if known else _number(each) for each in map(_label, answers)]
        if None in numbers:
            row = int(np.argmax(kinds == numbers.index(None)))
            remedy = f"Its levels are {listed(categories)}." if known else _unordered_remedy(column)
            raise InputTypeError(f"{_cell(column, row)}. {remedy}")
        values = np.array([*numbers, np.nan], float)[kinds]
    if (is_faulty := np.isinf(values) | (np.floor(values) < values)).any():
        raise ValueError(f"{_cell(column, int(is_faulty.argmax()))}. {_KINDS}")
    return values


def _number(label: Label) -> float | None:
    return _WORDS.get(label.strip().lower()) if isinstance(label, str) else label


def _unordered_remedy(column: Column) -> str:
    if pd.to_numeric(column.dropna().astype(str), errors="coerce").notna().all():
        return "Its numbers are text. Convert them with pandas.to_numeric."
    if column.nunique() > MOST_LEVELS:
        return f"{_KINDS} Leave this column out."
    return (
        f"{_KINDS} Leave this column out, or give the order of its levels with "
        "pandas.Categorical(column, levels, ordered=True)."
    )


def _cell(column: Column, row: int) -> str:
    value = quoted(_label(column.iloc[row]))
    return f"items has {value} in row {quoted(column.index[row])}, column {quoted(column.name)}"


def _check_scale(column: Column, chosen: Floats) -> None:
    """Refuse numbers that are too many or too far apart for the points of a rating scale."""
    if len(chosen) < 2:
        return
    spacing = np.gcd.reduce(np.diff(chosen).clip(max=2**62).astype(np.int64))
    is_identifier = len(chosen) == column.count() >= _MOST_UNREPEATED
    if is_identifier or np.ptp(chosen) >= MOST_LEVELS * spacing:
        raise ValueError(
            f"The column {quoted(column.name)} of items has {len(chosen):,} different values, from "
            f"{chosen[0]:.15g} to {chosen[-1]:.15g}, so it is not a rating scale of at most "
            f"{MOST_LEVELS} points. Leave it out, write NaN for any code that means no answer, or "
            "make it an ordered categorical, as pandas.cut does."
        )


def _check_missing_codes(column: Column, chosen: Floats, pooled: Floats) -> None:
    ordinary = np.flatnonzero(~np.isin(pooled, _MISSING_CODES))
    if len(ordinary) < 2:
        return
    runs = np.append(0, np.cumsum(np.diff(pooled) > np.diff(pooled[ordinary]).min()))
    scale = pooled[(runs >= runs[ordinary[0]]) & (runs <= runs[ordinary[-1]])]
    # Evenly spaced levels, such as -2, 0 and 2, are a scale of their own.
    is_even = len(chosen) > 2 and np.ptp(np.diff(chosen)) == 0
    is_signed = len(chosen) == 2 and chosen[0] == -chosen[1]
    if len(codes := np.setdiff1d(chosen, scale)) and not (is_even or is_signed):
        raise ValueError(
            f"The column {quoted(column.name)} of items has {codes[0]:.0f}, far from the answers "
            f"{scale[0]:.0f} to {scale[-1]:.0f}. Write NaN if it means no answer. If it is a "
            "level, make the column an ordered categorical."
        )


def _levels(
    column: Column, chosen: Floats, categories: tuple[Label, ...], pooled: Floats
) -> Levels:
    """Return the chosen levels. An item that everyone answered alike gets a neighbouring one."""
    if len(chosen) > MOST_LEVELS:
        raise ValueError(
            f"The item {quoted(column.name)} has {len(chosen):,} levels, and the limit is "
            f"{MOST_LEVELS}. Merge some, or leave it out."
        )
    if len(chosen) < 2:
        scale = np.arange(len(categories), dtype=float) if categories else pooled
        if not categories and np.isin(chosen, (0, 1)).all():
            scale = np.arange(2.0)
        # A number that lies beyond all other answers, such as the survey's year, has no neighbour.
        others = np.setdiff1d(scale, chosen)
        if not len(others) or (len(chosen) and np.abs(others - chosen).min() > MOST_LEVELS):
            raise ValueError(
                f"The column {quoted(column.name)} of items is constant, and shows no other level. "
                "Leave it out."
            )
        place = min(int(np.searchsorted(scale, chosen).sum()), len(scale) - 2)
        chosen = scale[place : place + 2]
    numbers = tuple(map(int, chosen))
    return Levels(tuple(categories[i] for i in numbers) if categories else numbers, categories)


def _check_words(column: Column, own: tuple[Label, ...]) -> None:
    """Refuse yes, no or a boolean for an item whose levels are not 0 and 1."""
    if own == (0, 1) or column.dtype.kind in "iuf":
        return
    is_word = [
        isinstance(each, bool | np.bool_) or (isinstance(each, str) and bool(each.strip()))
        for each in column
    ]
    if any(is_word):
        raise ValueError(
            f"items has {column.iloc[is_word.index(True)]!r} in the column {quoted(column.name)}, "
            f"whose levels are {_range(own)}. Use those numbers."
        )


def _beyond_scale(
    column: Column, values: Floats, own: tuple[Any, ...], scales: set[tuple[Any, ...]]
) -> list[int]:
    """Return the rows whose answer is next to an ordinal scale, and refuse any further out.

    An item's scale is that of all items that have its levels.
    """
    alike, spacing = [each for each in scales if set(own) <= set(each)], min(np.diff(own))
    margin = spacing * any(len(each) > 2 for each in alike)
    low, high = min(each[0] for each in alike), max(each[-1] for each in alike)
    distances = np.maximum(low - values, values - high)
    if (is_far := distances > margin).any():
        raise ValueError(
            f"{_off_scale(column, int(is_far.argmax()), own)} Write NaN for no answer."
        )
    return np.flatnonzero(distances > 0).tolist()


def _off_scale(column: Column, row: int, own: tuple[Label, ...]) -> str:
    return f"{_cell(column, row)}, which is outside its levels, {_range(own)}."


def _range(levels: tuple[Label, ...]) -> str:
    return f"{levels[0]} {'and' if len(levels) == 2 else 'to'} {levels[-1]}"
