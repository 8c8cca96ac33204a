"""The report that every fitted model gives of itself."""

import html
import textwrap
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

_MOST_ROWS = 20
_MOST_COLUMNS = 12
_WIDTH = 110


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A title, named tables and notes, readable as text and in a notebook.

    Long tables are shortened for display; ``summary["means"]`` gives one whole.

    Attributes
    ----------
    title : str
    tables : dict of str to pandas.DataFrame
    notes : tuple of str
    undisplayed : tuple of str
        Columns that the tables have, but that are left out of the display to keep it narrow.
    """

    title: str
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...] = ()
    undisplayed: tuple[str, ...] = field(default=(), kw_only=True)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __repr__(self) -> str:
        return self.to_string()

    def to_string(self, *, whole: bool = False, hint: str = 'summary()["{}"]') -> str:
        """Return the text, with every row if `whole`. Otherwise `hint` says where to find them."""
        sections = []
        for name, table in self._displayed.items():
            most_rows = len(table) if whole else self._most_rows(name)
            sections.append(f"{name.capitalize()}\n{_as_text(table, most_rows, hint.format(name))}")
        return "\n\n".join([self.title, *sections, *self.notes])

    def _repr_html_(self) -> str:
        parts = [f"<h3>{html.escape(self.title)}</h3>"]
        for name, table in self._displayed.items():
            parts.append(f"<h4>{html.escape(name.capitalize())}</h4>")
            rows = self._most_rows(name)
            parts.append(
                table.to_html(max_rows=rows, max_cols=_MOST_COLUMNS, float_format=_format_number)
            )
        return "\n".join([*parts, *(f"<p>{html.escape(note)}</p>" for note in self.notes)])

    def _most_rows(self, name: str) -> int:
        return _MOST_ROWS

    @property
    def _displayed(self) -> dict[str, pd.DataFrame]:
        tables = self.tables.items()
        return {name: each.loc[:, ~each.columns.isin(self.undisplayed)] for name, each in tables}


def _format_number(value: float) -> str:
    """Give four digits, but a decimal too to a large number, since AICs are read as differences."""
    return f"{value:.1f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def _as_text(table: pd.DataFrame, most_rows: int, source: str) -> str:
    hint = f"; {source} has them all" if len(table) > most_rows else ""
    if not len(table):
        return "none"
    texts = table.select_dtypes(exclude="number").to_numpy().flat
    if any(len(str(text)) > _WIDTH // 2 for text in texts):
        return "\n".join(_as_paragraphs(label, row) for label, row in table.iterrows()) + hint
    text = table.to_string(
        max_rows=most_rows,
        min_rows=10,
        max_cols=_MOST_COLUMNS,
        line_width=_WIDTH,
        float_format=_format_number,
        show_dimensions=bool(hint),
    )
    return text + hint


def _as_paragraphs(label: object, row: "pd.Series[Any]") -> str:
    """Write a row whose cells are too long to stand side by side."""
    lines = [str(label)]
    for name, value in row.items():
        text = _format_number(value) if isinstance(value, float) else value
        lines += textwrap.wrap(
            f"{name}: {text}", _WIDTH, initial_indent="  ", subsequent_indent="    "
        )
    return "\n".join(lines)
