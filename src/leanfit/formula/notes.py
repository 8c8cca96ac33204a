"""What a formula adds to its estimator's summary."""

from collections.abc import Iterator
from typing import Any

from leanfit._core.errors import quoted
from leanfit.formula.design import Design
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
        yield _imputed_note(counts.n_imputed)


def dropped_note(count: int) -> str:
    """Say how many rows were dropped."""
    return f"Dropped {_rows(count, 'training')} with missing values."


def _imputed_note(n_imputed: dict[str, int]) -> str:
    most_first = sorted(n_imputed.items(), key=lambda item: -item[1])
    places = ", ".join(f"{count:,} in {name}" for name, count in most_first[:_MOST_COLUMNS])
    rest = "; n_imputed_ has the rest" if len(most_first) > _MOST_COLUMNS else ""
    total = sum(n_imputed.values())
    return f"Imputed {total:,} missing value{'s' * (total > 1)} in training: {places}{rest}."


def _rows(count: int, adjective: str) -> str:
    return f"{count:,} {adjective} row{'s' * (count != 1)}"


def _shown(level: Any) -> str:
    return quoted(level) if isinstance(level, str) else str(level)
