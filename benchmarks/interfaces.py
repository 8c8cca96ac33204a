"""What formulas, model files, export and the command line add to the work itself."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit
from benchmarks.measure import duration, median_seconds
from leanfit import LDA, QDA, Formula
from leanfit.export import to_onnx, to_prolog

SIZES = ((150, 4), (200_000, 100))


def formula_overhead():
    """`y ~ .` beside the bare estimator on the same frame, and beside one copy of the frame."""
    wide = [(LDA, (100, columns)) for columns in (1000, 10_000, 100_000)]
    for kind, shape in [*((QDA, shape) for shape in SIZES), *wide]:
        frame = _table(*shape)
        X, y, model = frame.drop(columns="y"), frame["y"], Formula(kind(), "y ~ .")
        fits = partial(model.fit, frame), partial(kind().fit, X, y), X.copy
        ours, bare, copy = median_seconds(*fits, repeats=5)
        predictions = partial(model.predict, frame), partial(model.estimator_.predict, X)
        yield {
            "model": "{}, {:,} x {:,}".format(kind.__name__, *shape),
            "`Formula.fit`": duration(ours),
            "bare `fit`": duration(bare),
            "a copy": duration(copy),
            "`predict`, with and without": ", ".join(
                map(duration, median_seconds(*predictions, repeats=3))
            ),
        }


def model_files():
    """A QDA's file and exports, and `compare` with LDA and QDA."""
    for shape in SIZES:
        frame = _table(*shape)
        model = Formula(QDA(rule="plug-in"), "y ~ .").fit(frame)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            works = {
                "save": partial(leanfit.save, model, path),
                "load": partial(leanfit.load, path),
                "to_onnx": partial(to_onnx, model, path.with_suffix(".onnx")),
                "to_prolog": partial(to_prolog, model, path.with_suffix(".pl")),
                "compare": partial(
                    leanfit.compare, frame.drop(columns="y"), frame["y"], [LDA(), QDA()]
                ),
            }
            times = dict(
                zip(works, map(duration, median_seconds(*works.values(), repeats=3)), strict=True)
            )
            yield {
                "table": "{:,} x {:,}".format(*shape),
                "file": f"{path.stat().st_size / 1000:,.0f} kB",
            } | times


def command_line():
    """Whole processes on a CSV file, beside a script that reads it and fits scikit-learn's QDA."""
    script = (
        "import pandas; from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis\n"
        "X = pandas.read_csv('d.csv'); y = X.pop('y'); QuadraticDiscriminantAnalysis().fit(X, y)"
    )
    command = str(Path(sys.executable).with_name("leanfit"))
    lines = {
        "`--help`": [command, "--help"],
        "`fit`": [command, "fit", "d.csv", "--target=y", "--model=qda", "--output=m"],
        "`predict`": [command, "predict", "m", "d.csv"],
        "the script": [sys.executable, "-c", script],
    }
    for shape in (*SIZES, (100, 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            _table(*shape).round(4).to_csv(Path(folder, "d.csv"), index=False)
            run = partial(subprocess.run, cwd=folder, capture_output=True)
            # scikit-learn refuses more columns than rows.
            names = list(lines)[: 4 if shape[0] > shape[1] else 3]
            times = median_seconds(
                *(partial(run, lines[name], check=True) for name in names), repeats=3
            )
        row = dict.fromkeys(lines, "-") | dict(zip(names, map(duration, times), strict=True))
        yield {"table": "{:,} x {:,}".format(*shape)} | row


def _table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + codes[:, None] / n_columns**0.5
    return pd.DataFrame(X).add_prefix("x").assign(y=np.array(list("abc"))[codes])


TABLES = [formula_overhead, model_files, command_line]
