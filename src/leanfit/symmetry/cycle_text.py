"""Reading cycles that are written with column numbers or with column names."""

import re
from collections.abc import Sequence

from leanfit._core.errors import listed, suggestion

CYCLE = re.compile(r"\(([^()]*)\)")
_NUMBERS = re.compile(r"\s*([0-9]{1,9}((\s*,\s*|\s+)[0-9]{1,9})*\s*)?")


def read_cycles(text: str, size: int, names: Sequence[str] | None = None) -> list[list[int]]:
    """Return disjoint cycles that count from 0. Numbers count from 1, and come before `names`."""
    cycles = _numbered(text)
    outside = [at + 1 for cycle in cycles or () for at in cycle if not 0 <= at < size]
    if names and (cycles is None or outside) and (named := _named(str(text), names)):
        cycles, outside = named, []
    if cycles is None:
        if names and (unknown := _unknown_name(text, names)):
            advice = suggestion(unknown, names) or f"The columns are {listed(names)}."
            raise ValueError(f"{text!r} names {unknown!r}, which is no column. {advice}")
        example = f", or with names as in '({names[0]}, {names[-1]})'" if names else ""
        raise ValueError(
            f"Cannot read {text!r} as cycles. Write them as '(1,2)(3,4,5)' or '()'{example}."
        )
    if outside:
        raise ValueError(f"{text!r} names column {outside[0]}, but columns run from 1 to {size}.")
    seen: set[int] = set()
    for at in (at for cycle in cycles for at in cycle):
        if at in seen:
            raise ValueError(f"{text!r} names column {at + 1} twice. Cycles must be disjoint.")
        seen.add(at)
    return cycles


def _numbered(text: str) -> list[list[int]] | None:
    bodies = CYCLE.findall(text) if isinstance(text, str) else []
    if not bodies or CYCLE.sub("", text).strip() or not all(map(_NUMBERS.fullmatch, bodies)):
        return None
    cycles = ([int(member) - 1 for member in body.replace(",", " ").split()] for body in bodies)
    return [cycle for cycle in cycles if cycle]


def _unknown_name(text: str, names: Sequence[str]) -> str | None:
    """Return the first word that is no column, if the text is otherwise cycles."""
    if not isinstance(text, str) or CYCLE.sub("", text).strip():
        return None
    words = (word.strip() for body in CYCLE.findall(text) for word in body.split(","))
    return next((word for word in words if word and word not in names), None)


def _named(text: str, names: Sequence[str]) -> list[list[int]] | None:
    """Match the longest name at each place, since a name may hold commas and parentheses."""
    positions = {name: at for at, name in enumerate(names)}
    choices = "|".join(map(re.escape, sorted(positions, key=len, reverse=True)))
    member = re.compile(rf"\s*(?P<name>{choices})\s*(?P<end>,|\)\s*\(|\)\s*$)")
    text, cycles = text.strip(), [list[int]()]
    at = 1 if text.startswith("(") else len(text) + 1
    while at < len(text) and (found := member.match(text, at)):
        if names.count(found["name"]) > 1:
            raise ValueError(f"Several columns are named {found['name']!r}. Use their numbers.")
        cycles[-1].append(positions[found["name"]])
        cycles += [[]] * (found["end"] != ",")
        at = found.end()
    return cycles[:-1] if at == len(text) and text.endswith(")") and cycles[0] else None
