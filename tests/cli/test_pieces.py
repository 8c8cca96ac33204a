"""A long file, which is parsed in pieces, reads as it does whole."""

import warnings

import pandas as pd
import pytest

from leanfit.cli import pieces
from leanfit.cli.delimited import read_delimited

# The middle cell of the first rows, and of the last.
CHANGES = {
    "whole numbers to fractions": ("1", "1.5"),
    "numbers to gaps": ("1", "NA"),
    "gaps to text": ("", "red"),
    "gaps to flags": ("", "TRUE"),
    "numbers to text": ("007", "red"),
    "flags to text": ("TRUE", "maybe"),
    "flags to numbers": ("TRUE", "2"),
    "long whole numbers": ("-1", str(2**63 + 1)),
    "quoted lines": ('"a\n\nb"', '"c\n""d""\ne"'),
    "stray quotes and quoted lines": ('5"', '"c\nd"'),
    "surplus cells": ("1", "1,2"),
    "empty surplus cells": ("1", "1,z,\n3,4"),
    "open quote": ("1", '"1'),
    "blank lines": ("1", "1,z\n\n\n\n3,4"),
}


def outcome(text):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            cells = read_delimited(
                text, ["c"], ["c"], separator=",", decimal=None, missing=frozenset(["", "NA"])
            )
            frame = cells.read({"a": "any", "b": "any", "c": "text"})
        except ValueError as error:
            return pd.DataFrame(), [str(error)]
    return frame, [str(each.message) for each in caught]


@pytest.mark.parametrize(("first", "last"), CHANGES.values(), ids=CHANGES)
def test_the_cuts_change_nothing(monkeypatch, first, last):
    rows = [f"{at},{first if at < 3 else last},é{at % 2}\n" for at in range(6)]
    text = "".join(["a,b,c\n", *rows])
    whole, messages = outcome(text)
    monkeypatch.setattr(pieces, "_CHARACTERS_PER_COLUMN", 0)
    for size in 0, 12:
        monkeypatch.setattr(pieces, "_CHARACTERS_PER_PIECE", size)
        frame, own = outcome(text)
        pd.testing.assert_frame_equal(frame, whole, check_exact=True)
        assert own == messages
