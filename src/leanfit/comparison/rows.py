"""The rows on which all models are compared, and each model's view of them."""

import warnings
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.folds import read_groups
from leanfit._core.labels import as_pandas
from leanfit._core.table import Table, read_table
from leanfit._core.targets import read_labels
from leanfit._core.weights import read_weights
from leanfit.annealing.families.cox.likelihood import EVENT, Cox, EfronCox
from leanfit.annealing.inputs import read_row_weights
from leanfit.comparison.models import named_models, suitable_names
from leanfit.formula import Formula
from leanfit.formula.arguments import take
from leanfit.formula.frames import read_frame
from leanfit.formula.notes import dropped_note
from leanfit.formula.parsing import columns_read, parse, variable_for
from leanfit.formula.responses import fits_survival, suited_response
from leanfit.formula.training import Training


class Entry(NamedTuple):
    """An unfitted model, and the X and y from which its folds are cut."""

    model: Any
    X: Any
    y: Any


@dataclass(frozen=True)
class ComparedRows:
    """The class, label, weight and group of each row.

    For survival times, the classes are censoring and the event, and `survival` is their likelihood.
    `strata` are those that the user passed, which every `fit` is given.
    """

    classes: Array
    codes: Ints
    index: "pd.Index[Any]"
    weights: Floats | None
    groups: Array | None
    survival: Cox | None = None
    strata: Array | None = None

    @classmethod
    def read(
        cls, table: Table, y: Any, is_survival: bool, sample_weight: Any, groups: Any, strata: Any
    ) -> Self:
        """Check the arguments that have a value for each row of `table`."""
        index = pd.RangeIndex(table.n_rows) if table.index is None else table.index
        weights, labels = read_weights(sample_weight, table), read_groups(groups, None, table)
        if not is_survival:
            if strata is not None:
                raise ValueError("Strata are for survival models. Leave them out.")
            return cls(*read_labels(y, table), index, weights, labels)
        counted, weighting = read_row_weights(weights, table, "auto")
        family = cast(Cox, EfronCox.read(y, table, counted).family)
        events = family.targets[EVENT].astype(np.intp)
        family = family.with_subjects(strata, table, weighting.kind == "counts")
        strata = None if strata is None else np.asarray(strata)
        return cls(np.arange(2), events, index, weights, labels, family, strata)


def read_entries(
    X: Any, y: Any, models: Any, extras: dict[str, Any]
) -> tuple[dict[str, Entry], ComparedRows]:
    """Pair each model with its data. `extras` holds `sample_weight`, `groups` and `strata`."""
    named = None if models is None else named_models(models)
    if isinstance(y, str):
        formula = y if "~" in y else f"{variable_for(y)} ~ ."
        return formula_entries(X, None, named, Formula(None, formula, unseen="impute"), extras)
    if formulas := [each for each in (named or {}).values() if isinstance(each, Formula)]:
        # The other models get every column but the response.
        formula = formulas[0].formula.rpartition("~")[0] + "~ ."
        formula += "".join(f" + strata({each})" for each in parse(formulas[0].formula, []).strata)
        return formula_entries(X, y, named, _like(formulas[0], None, formula=formula), extras)
    if y is None or any(isinstance(each, str) for each in extras.values()):
        raise ValueError(
            "Name the column of classes as y, or pass y, sample_weight and groups as arrays."
        )
    table = read_table(X, accept_sparse=True)
    table.check_finite()
    is_survival = any(map(fits_survival, (named or {}).values()))
    rows = ComparedRows.read(table, y, is_survival, **extras)
    named = named or named_models(
        suitable_names(table.values.shape[1], sparse.issparse(table.values))
    )
    y = as_pandas(y) if is_survival else rows.classes[rows.codes]
    data = table.values if table.columns is None else as_pandas(X), y
    return {name: Entry(model, *data) for name, model in named.items()}, rows


def formula_entries(
    frame: Any, y: Any, named: dict[str, Any] | None, template: Formula, extras: dict[str, Any]
) -> tuple[dict[str, Entry], ComparedRows]:
    """Put each plain model in a formula like `template`, and keep the rows that all can use."""
    if named is None:
        usual = _training(template, frame, y, extras)
        named = named_models(suitable_names(usual.X.shape[1], False, usual.is_survival))
    formulas = {
        name: model if isinstance(model, Formula) else _like(template, model)
        for name, model in named.items()
    }
    trainings = [_training(each, frame, y, extras) for each in formulas.values()]
    kept = reduce(np.logical_and, (each.kept for each in trainings))
    _report_left_out(trainings, int(kept.sum()))
    labels = [take(each.y, kept[each.kept]) for each in trainings]
    if any(not np.array_equal(each, labels[0]) for each in labels[1:]):
        raise ValueError(
            "The formulas predict different classes or times. Give them one left side."
        )
    strata = [take(each.extras.get("strata"), kept[each.kept]) for each in trainings]
    if any(not np.array_equal(each, strata[0]) for each in strata[1:]):
        raise ValueError("The formulas have different strata, and so different likelihoods.")
    table, first = read_frame(frame)[kept], trainings[0]
    given = {name: take(first.extras.get(name), kept[first.kept]) for name in extras}
    model = next(iter(formulas.values()))
    is_survival = fits_survival(model)
    response = (
        suited_response(model, labels[0], len(first.design.responses)) if is_survival else labels[0]
    )
    rows = ComparedRows.read(Table(table, index=table.index), response, is_survival, **given)
    # A formula reads its own strata.
    rows = replace(rows, strata=None) if extras["strata"] is None else rows
    own_y = None if y is None else labels[0]
    entries = {
        name: Entry(_like(each, each.estimator, subset=None), _hiding(table, extras, each), own_y)
        for name, each in formulas.items()
    }
    return entries, rows


def _like(template: Formula, estimator: Any, **changes: Any) -> Formula:
    return Formula(**template.get_params(deep=False) | {"estimator": estimator} | changes)


def _training(formula: Formula, frame: Any, y: Any, extras: dict[str, Any]) -> Training:
    choices = {"subset": formula.subset, "missing": formula.missing, "unseen": formula.unseen}
    training = Training.of(formula.formula, frame, y, extras, **choices)
    is_survival = fits_survival(formula) if formula.estimator is not None else training.is_survival
    if is_survival and np.ndim(training.y) == 0:
        raise ValueError(f"Write Surv(time, event) on the left of {formula.formula!r}.")
    if not is_survival and np.ndim(training.y) != 1:
        raise ValueError(f"Name one column of classes on the left of {formula.formula!r}.")
    return training


def _report_left_out(trainings: list[Training], n_common: int) -> None:
    if not n_common:
        raise ValueError("The formulas have no row in common. Give them one subset.")
    if (most := max(len(each.X) for each in trainings)) > n_common:
        message = (
            f"All models are compared on the {n_common:,} rows that each can use, of {most:,}."
        )
        warnings.warn(message, stacklevel=5)
    elif n_dropped := max(each.counts.n_dropped for each in trainings):
        warnings.warn(dropped_note(n_dropped), stacklevel=5)


def _hiding(table: pd.DataFrame, extras: dict[str, Any], formula: Formula) -> pd.DataFrame:
    """Hide the columns of the other arguments from the dot, unless the formula names them."""
    parsed = parse(formula.formula, [])
    written = columns_read([*parsed.written, *parsed.responses])
    hidden = [name for name in extras.values() if isinstance(name, str) and name not in written]
    return table.drop(columns=hidden) if hidden else table
