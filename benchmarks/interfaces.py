"""What formulas, model files, export and the command line add to the work itself."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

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


def formula_terms():
    """Fitting terms that are written out, at the usual size and at ten times that."""
    for term in "x{0}", "x{0}:x{1}", "tanh(x{0})":
        fits = []
        for count in 1000, 10_000:
            right = " + ".join(term.format(n, n + 1) for n in range(count))
            fits.append(partial(Formula(LDA(), f"y ~ {right}").fit, _table(100, count + 1)))
        few, many = median_seconds(*fits, repeats=3)
        yield {
            "terms": f"`{term.format(1, 2)} + ...`",
            "1,000": duration(few),
            "10,000": duration(many),
            "ratio": f"{many / few:.1f}",
        }


def formula_products():
    """`.^2` on 200 columns beside PolynomialFeatures: the columns alone, and with a prediction."""
    frame = _table(1000, 200)
    X, y = frame.drop(columns="y"), frame["y"]
    model = Formula(LDA(), "y ~ .^2").fit(frame[:100])
    products = PolynomialFeatures(interaction_only=True, include_bias=False)
    peer = make_pipeline(products, LDA()).fit(X[:100], y[:100])
    pairs = {
        "columns": (model.design, products.transform),
        "predict": (model.predict, peer.predict),
    }
    for n_rows, (work, methods) in product((1, 1000), pairs.items()):
        ours, theirs = median_seconds(*(partial(method, X[:n_rows]) for method in methods))
        yield {
            "work": f"{work}, {n_rows:,} x 200",
            "`Formula`": duration(ours),
            "`PolynomialFeatures`": duration(theirs),
            "ratio": f"{ours / theirs:.2f}",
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


TABLES = [formula_overhead, formula_terms, formula_products, model_files, command_line]
