"""Where a factor has a column for every level, and where it has none for its reference level."""

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import TypeAlias

Term: TypeAlias = tuple[str, ...]
# The position of a term, and the text of a factor in it.
Place: TypeAlias = tuple[int, str]


def fully_coded(terms: list[Term], factors: Container[str], has_intercept: bool) -> set[Place]:
    """Return the places in which a factor keeps its reference level, as in R.

    It does so unless an earlier term holds all the other variables of its term. Without an
    intercept, the first factor of all keeps it too.
    """
    places = [(at, text) for at, term in enumerate(terms) for text in term if text in factors]
    if not places:
        return set()
    holders: dict[str, set[int]] = defaultdict(set)
    for at, term in enumerate(terms):
        for text in term:
            holders[text].add(at)
    present = {(), *terms}
    firsts: dict[Term, int] = {}
    full = set() if has_intercept else {places[0]}
    for at, text in places:
        margin = tuple(each for each in terms[at] if each != text)
        # Shorter terms come first, so a margin that is a term itself is an earlier one.
        if margin in present:
            continue
        if margin not in firsts:
            firsts[margin] = _first_holder(margin, holders)
        if firsts[margin] == at:
            full.add((at, text))
    return full


def _first_holder(variables: Term, holders: Mapping[str, set[int]]) -> int:
    """Return the position of the first term that has all of some variables."""
    fewest, *others = sorted((holders[text] for text in variables), key=len)
    return min(fewest.intersection(*others))
