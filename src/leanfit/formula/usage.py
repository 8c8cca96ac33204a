"""The kinds of column that a formula calls for."""

from collections.abc import Iterable, Iterator, Sequence

from leanfit._core.schema import Kind
from leanfit.formula.functions import FACTORS, LEARNING, PLAIN
from leanfit.formula.levels import is_date
from leanfit.formula.parsing import column_of, parse
from leanfit.formula.syntax import COMPARISONS, Call, Constant, Infix, Name, Node, Unary, parse_tree

# Where uses differ, the last of these wins: a number can be a category, but not the reverse.
_PRECEDENCE: list[Kind] = ["text", "date", "number"]


def kinds_needed(formula: str, subset: str | None = None) -> dict[str, Kind]:
    """Return "text" or "number" for each column whose use decides how its cells are read.

    A bare name decides nothing. Nor does a use that suits both numbers and dates, such as a
    difference of two columns.

    Examples
    --------
    >>> kinds_needed("y ~ C(code) + log(dose) + age + I(end - start)", "site != '7'")
    {'code': 'text', 'dose': 'number', 'site': 'text'}
    """
    parsed = parse(formula, [])
    times = [f"offset({each})" for each in parsed.responses[:-1]] if parsed.is_survival else []
    conditions = [subset] if isinstance(subset, str) else []
    kinds = kinds_used([*parsed.responses, *times, *parsed.written, *conditions])
    return {name: kind for name, kind in kinds.items() if kind != "date"}


def kinds_used(texts: Iterable[str]) -> dict[str, Kind]:
    """Return how some expressions use their columns. "date" stands for a date or a number."""
    kinds: dict[str, Kind] = {}
    for tree in (parse_tree(text) for text in texts if column_of(text) is None):
        for name, kind in _uses(tree, None):
            kinds[name] = max(kind, kinds.get(name, kind), key=_PRECEDENCE.index)
    return kinds


def _uses(node: Node, needed: Kind | None) -> Iterator[tuple[str, Kind]]:
    """Yield the columns of `node` with their kinds, given the kind `needed` of its value."""
    match node:
        case Name(name) if needed:
            yield name, needed
        case Unary(sign, operand):
            yield from _uses(operand, None if sign == "!" else "number")
        case Call(function, arguments, options):
            for each in (*arguments, *dict(options).values()):
                yield from _uses(each, _kind_of_arguments(function, needed))
        case Infix((sign,), (left, right)) if sign in (*COMPARISONS, "%in%"):
            yield from _uses(left, _kind_compared_with(right, sign))
            yield from _uses(right, _kind_compared_with(left, sign))
        case Infix(signs, operands):
            kind = _kind_of_operands(signs, operands, needed)
            for each in operands:
                yield from _uses(each, kind)


def _kind_of_arguments(function: str, needed: Kind | None) -> Kind | None:
    if function in FACTORS:
        return "text"
    # Strata may be of any kind, and an unknown function is refused later by its own name.
    if function not in (*PLAIN, *LEARNING, "offset"):
        return None
    if function in ("I", "c"):
        return needed
    if function in ("as.Date", "as.numeric"):
        return "date"
    return "date" if function in ("pmin", "pmax") and needed == "date" else "number"


def _kind_of_operands(
    signs: Sequence[str], operands: Sequence[Node], needed: Kind | None
) -> Kind | None:
    if signs[0] in ("&", "|"):
        return None
    if signs[0] not in ("+", "-"):
        return "number"
    subtracted = (each for sign, each in zip(signs, operands[1:], strict=True) if sign == "-")
    if needed == "date" or any(_kind_of_value(each) != "number" for each in subtracted):
        return "date"
    return "number"


def _kind_compared_with(other: Node, sign: str) -> Kind | None:
    kind = _kind_of_value(other)
    if kind == "boolean":
        return None
    return kind or ("date" if sign[0] in "<>" else None)


def _kind_of_value(node: Node) -> Kind | None:
    """Return the kind of a constant, a list of them or a product, which no column can change."""
    match node:
        case Constant(bool()):
            return "boolean"
        case Constant(str() as text):
            return "date" if is_date(text) else "text"
        case Constant() | Unary("-" | "+") | Infix(("*" | "/" | "^" | ":", *_)):
            return "number"
        case Call("c", (first, *_)):
            return _kind_of_value(first)
        case Call("as.Date"):
            return "date"
    return None
