"""`leanfit predict`."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from leanfit._core.errors import listed
from leanfit._core.files import replacing
from leanfit.cli.cells import Cells
from leanfit.cli.outputs import as_csv, check_output
from leanfit.cli.saved import (
    complete_rows,
    load_predictor,
    predictors,
    read_rows,
    strata_column,
    warn_of_imputation,
    warn_of_rows,
)

_REMEDIES = {
    "raise": "Fill them in, or pass --missing empty to leave their predictions empty.",
    "empty": None,
}


def run(options: Namespace) -> None:
    """Write one row of predictions for each row of the table."""
    suffix = Path(options.output or "").suffix.lower()
    if options.output:
        check_output(options.output, options.data, options.model)
    if suffix in (".xlsx", ".parquet"):
        raise ValueError(f"Predictions are written as CSV. Name the file .csv, not {suffix}.")
    text = as_csv(
        _output(load_predictor(options.model), options), "\t" if suffix == ".tsv" else ","
    )
    if not options.output:
        sys.stdout.buffer.write(text)
        return
    with replacing(options.output) as stream:
        stream.write(text)


def _output(model: Any, options: Namespace) -> pd.DataFrame:
    names = _output_names(model, options.times)
    strata = strata_column(model, options.strata, is_needed=bool(options.times))
    if taken := [name for name in options.keep if name in names]:
        raise ValueError(f"The output has its own column {listed(taken)}. Rename the one to keep.")
    cells, frame = read_rows(model, options, strata, options.keep)
    is_complete = complete_rows(model, frame, _REMEDIES[options.missing], strata)
    complete = frame if is_complete.all() else frame[is_complete]
    rows = _output_rows(cells, keeps_all=options.missing == "empty")
    predictions = (
        _predictions(model, complete, names, options)
        if len(complete)
        else pd.DataFrame([], [], names)
    )
    warn_of_rows("Left the predictions empty for", rows.difference(complete.index), len(rows))
    kept = pd.DataFrame({name: cells.written(name) for name in options.keep}, frame.index)
    return pd.concat([kept.astype(object).reindex(rows), predictions.reindex(rows)], axis=1)


def _output_rows(cells: Cells, keeps_all: bool) -> "pd.Index[int]":
    """Give rows of empty cells their place, except those that spreadsheets leave at the end."""
    filled = cells.frame.index
    empty = [row for row in cells.empty_rows if keeps_all or row < filled[-1]]
    return filled.union(empty) if empty else filled


def _output_names(model: Any, times: dict[str, float] | None) -> list[str]:
    if times and not hasattr(model, "predict_survival"):
        kind = type(model.predictor()).__name__
        raise ValueError(f"--times is for survival models, and this is a {kind}. Leave it out.")
    if times:
        return ["prediction", *(f"survival_{name}" for name in times)]
    if responses := model.predictor().response_names():
        return [f"prediction_{name}" for name in responses]
    classes = model.classes_ if hasattr(model, "predict_proba") else []
    return ["prediction", *(f"probability_{label}" for label in classes)]


def _predictions(
    model: Any, frame: pd.DataFrame, names: list[str], options: Namespace
) -> pd.DataFrame:
    X = predictors(model, frame)
    # As objects, whole-number labels stay whole beside an empty row.
    parts = [pd.DataFrame(model.predict(X), dtype=object if hasattr(model, "classes_") else None)]
    if hasattr(model, "predict_proba"):
        parts.append(pd.DataFrame(model.predict_proba(X)))
    if options.times:
        parts.append(_survival(model, X, options.times, frame.get(options.strata)))
    warn_of_imputation(model, frame)
    return pd.concat(parts, axis=1).set_axis(names, axis=1).set_axis(frame.index)


def _survival(model: Any, X: Any, times: dict[str, float], strata: Any) -> pd.DataFrame:
    curves = model.predict_survival(X, list(times.values()), strata=strata)
    survival = pd.DataFrame(curves, columns=list(times))
    if len(late := survival.columns[survival.isna().any()]):
        warnings.warn(
            f"Left the survival at {', '.join(late)} empty where that is after the training rows' "
            "last follow-up.",
            stacklevel=1,
        )
    return survival
