"""`leanfit predict`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from leanfit._core.estimator import Estimator
from leanfit._core.files import replacing
from leanfit._core.table import column_names
from leanfit.cli.outputs import as_csv, check_output
from leanfit.cli.reading import read_data
from leanfit.formula import Formula, estimator_of
from leanfit.formula.design import select
from leanfit.formula.variables import as_numbers
from leanfit.storage import load


def run(options: Namespace) -> None:
    """Write one row of predictions for each row of the table."""
    suffix = Path(options.output or "").suffix.lower()
    if options.output:
        check_output(options.output, options.data, options.model)
    if suffix in (".xlsx", ".parquet"):
        raise ValueError(f"Predictions are written as CSV. Name the file .csv, not {suffix}.")
    model = load(options.model)
    estimator = estimator_of(model)
    if not isinstance(estimator, Estimator) or estimator.inputs.response != "y":
        raise ValueError(f"{options.model} holds a {type(estimator).__name__}. Use it from Python.")
    table = _predictions(model, _read_rows(model, options))
    text = as_csv(table, "\t" if suffix == ".tsv" else ",")
    if not options.output:
        sys.stdout.buffer.write(text)
        return
    with replacing(options.output) as stream:
        stream.write(text)


def _read_rows(model: Any, options: Namespace) -> Any:
    if isinstance(model, Formula):
        design = model.fitted_state().design
        return read_data(options, design.inputs, design.text_inputs)
    # A model that was fitted in Python, perhaps on columns that had no names.
    names = column_names(model)
    frame = select(read_data(options, names, ()), names)
    frame = frame.apply(lambda column: as_numbers(column, column.name))
    return frame.to_numpy() if model.columns_ is None else frame.set_axis(model.columns_, axis=1)


def _predictions(model: Any, rows: Any) -> pd.DataFrame:
    predictions = model.predict(rows)
    if names := model.predictor().response_names():
        return pd.DataFrame(predictions, columns=names).add_prefix("prediction_")
    table = pd.DataFrame({"prediction": predictions})
    if not hasattr(model, "predict_proba"):
        return table
    probabilities = pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
    return table.join(probabilities.add_prefix("probability_"))
