"""A saved model, and the rows that `predict` and `score` give to it."""

import warnings
from argparse import Namespace
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.errors import listed
from leanfit._core.estimator import Estimator
from leanfit._core.schema import Column
from leanfit.cli.cells import Cells, Use
from leanfit.cli.reading import read_cells
from leanfit.formula import Formula, estimator_of
from leanfit.formula.notes import imputation_notes
from leanfit.storage import load


def load_predictor(path: str) -> Any:
    """Load a model that predicts a response from a table."""
    model = load(path)
    estimator = estimator_of(model)
    if not isinstance(estimator, Estimator) or estimator.inputs.response != "y":
        raise ValueError(f"{path} holds a {type(estimator).__name__}. Use it from Python.")
    return model


def read_rows(
    model: Any, options: Namespace, others: Mapping[str, Use], as_written: Collection[str] = ()
) -> tuple[Cells, pd.DataFrame]:
    """Return the file's cells, and the model's inputs and some `others` as their use calls for."""
    schema = model.schema()
    inputs, spellings = schema.inputs, options.na or schema.missing_spellings
    options = Namespace(**vars(options) | {"na": spellings})
    uses: dict[str, Use] = dict(others)
    uses |= {each.name: use_of(each) for each in inputs}
    texts = {name for name, use in uses.items() if use == "text"}
    cells = read_cells(options, [*uses, *as_written], texts.union(as_written))
    levels = {each.name: each.levels for each in inputs if each.levels and each.kind != "number"}
    levels |= dict.fromkeys(texts.intersection(others), tuple(getattr(model, "classes_", ())))
    return cells, cells.read(uses, levels)[list(uses)]


def use_of(column: Column) -> Use:
    """Say how to read a column of a schema. A formula converts text to the other kinds itself."""
    if column.kind != "number":
        return "text"
    return "any" if column.is_guessed else "number"


def strata_column(model: Any, given: str | None, is_needed: bool = True) -> dict[str, Use]:
    """Return the column of strata and its use, if the model has strata but does not name them."""
    labels = getattr(model.predictor(), "strata_", None)
    is_named = isinstance(model, Formula) and model.fitted_state().design.strata
    if labels is None or is_named or not is_needed:
        if given is not None:
            why = "has no strata" if labels is None else "does not need it here"
            raise ValueError(f"Leave --strata out: the model {why}.")
        return {}
    if given is None:
        raise ValueError("The model was fitted with strata. Name their column with --strata.")
    return {given: "text" if isinstance(labels[0], str) else "any"}


def complete_rows(
    model: Any, frame: pd.DataFrame, remedy: str | None, others: Collection[str] = ()
) -> Bools:
    """Mark the rows that lack no value which the model needs, nor any of `others`.

    With a `remedy`, refuse all other rows.
    """
    needed = [each.name for each in model.schema().inputs if not each.is_imputed]
    gaps = frame[list(dict.fromkeys([*needed, *others]))].isna()
    is_incomplete = np.asarray(gaps.to_numpy(bool).any(axis=1))
    if remedy and is_incomplete.any():
        raise ValueError(
            f"Values are missing from {is_incomplete.sum():,} of {len(frame):,} rows: the rows "
            f"{listed(frame.index[is_incomplete])}, in the columns "
            f"{listed(gaps.columns[gaps.any()])}. {remedy}"
        )
    return ~is_incomplete


def predictors(model: Any, frame: pd.DataFrame) -> Any:
    """Return the argument of the model's `predict`."""
    if isinstance(model, Formula):
        return frame
    # It was fitted in Python, perhaps on columns that had no names.
    inputs = frame[[each.name for each in model.schema().inputs]]
    return inputs.to_numpy() if model.columns_ is None else inputs.set_axis(model.columns_, axis=1)


def warn_of_imputation(model: Any, frame: pd.DataFrame) -> None:
    """Say what the model filled in, since a whole column may have been misread."""
    if isinstance(model, Formula):
        for note in imputation_notes(model.fitted_state().design, frame):
            warnings.warn(note, stacklevel=1)


def warn_of_rows(action: str, rows: "pd.Index[int]", n_rows: int) -> None:
    """Say what was done with some incomplete rows, if there are any."""
    if len(rows):
        count = f"{len(rows):,} of {n_rows:,} rows"
        warnings.warn(f"{action} {count} with missing values: {listed(rows)}.", stacklevel=1)
