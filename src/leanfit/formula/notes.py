"""What a formula adds to its estimator's summary."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from leanfit._core.errors import listed, quoted
from leanfit.formula.design import Design
from leanfit.formula.frames import read_frame
from leanfit.formula.rows import gaps_in
from leanfit.formula.training import RowCounts

_MOST_COLUMNS = 20


def formula_notes(design: Design, counts: RowCounts, subset: Any) -> Iterator[str]:
    """State the reference levels, and what became of the training rows."""
    if levels := [f"{_shown(level)} for {name}" for name, level in design.reference_levels.items()]:
        yield f"The reference level is {', '.join(levels)}."
    if subset is not None:
        which = f"the subset {subset}" if isinstance(subset, str) else "a subset"
        left_out = (
            "" if counts.n_outside is None else f", without {_rows(counts.n_outside, 'other')}"
        )
        yield f"Fitted to {which}{left_out}."
    if counts.n_dropped:
        yield dropped_note(counts.n_dropped)
    if counts.n_imputed:
        yield _imputed_note(counts.n_imputed, "in training", "; n_imputed_ has the rest")


def imputation_notes(design: Design, frame: pd.DataFrame) -> Iterator[str]:
    """Say which cells of some new rows are filled in, or taken as the average level."""
    if not design.fills and design.unseen != "impute":
        return
    table = design.read(read_frame(frame), design.inputs)
    if gaps := {name: int(rows.sum()) for name, rows in gaps_in(table).items()}:
        yield _imputed_note(gaps, "in these rows", ", and more")
    for each in design.variables.values():
        if each.levels is not None and len(new := each.unseen_labels(table, design.fills)):
            yield (
                f"Took the average level of {each.name} in {_rows(len(new), 'new')}, for "
                f"{listed(new.unique())}, which training lacked."
            )


def dropped_note(count: int) -> str:
    """Say how many rows were dropped."""
    return f"Dropped {_rows(count, 'training')} with missing values."


def _imputed_note(n_imputed: dict[str, int], where: str, more: str) -> str:
    most_first = sorted(n_imputed.items(), key=lambda item: -item[1])
    places = ", ".join(f"{count:,} in {name}" for name, count in most_first[:_MOST_COLUMNS])
    rest = more if len(most_first) > _MOST_COLUMNS else ""
    total = sum(n_imputed.values())
    return f"Imputed {total:,} missing value{'s' * (total > 1)} {where}: {places}{rest}."


def _rows(count: int, adjective: str) -> str:
    return f"{count:,} {adjective} row{'s' * (count != 1)}"


def _shown(level: Any) -> str:
    return quoted(level) if isinstance(level, str) else str(level)
