"""Each command gives what the library gives, and a mistake gives one line."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leanfit as library
from leanfit._models import COMMANDS
from tests.annealing.cases import make_case


def fit(model="qda", output="m"):
    return f"fit iris.csv --target Species --model {model} -o {output}"


FIT = fit()


def table(output):
    return pd.read_csv(io.StringIO(output))


@pytest.mark.parametrize("name", [name for name in COMMANDS if "da" in name])
def test_fit_show_and_predict(leanfit, flowers, name):
    status, summary, errors = leanfit(f"{fit(name)} --set shrinkage=0.2 --plot m.png")
    assert (status, errors) == (0, "")
    assert leanfit("show m")[1] == summary
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    X, y = flowers.iloc[:, :4], flowers["Species"]
    model = getattr(library, COMMANDS[name])(shrinkage=0.2).fit(X, y)
    predicted = table(leanfit("predict m iris.csv")[1])
    assert_array_equal(predicted.pop("prediction"), model.predict(X))
    assert predicted.columns[0] == "probability_setosa"
    assert_allclose(predicted, model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("k", ["3", "1,3,9"])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("responses", "--model fsa-regressor --target y0 --target y1"),
        ("poisson", "--model fsa-regressor --target y0 --set family=poisson"),
        ("lorenz", "--model fsa-classifier --formula 'y0 ~ .' --set loss=lorenz"),
        ("cox", "--model fsa-cox --formula 'Surv(y0, y1) ~ .'"),
    ],
)
def test_sparse_models(leanfit, family, options, k):
    case = make_case(family)
    pd.DataFrame(case.X).add_prefix("x").join(pd.DataFrame(case.y).add_prefix("y")).to_csv(
        "d.csv", index=False
    )
    assert leanfit(f"fit d.csv {options} --set k={k} -o m --plot m.svg")[0] == 0
    assert leanfit("predict m d.csv -o out.csv") == (0, "", "")
    expected = case.model().fit(case.X, case.y).predict(case.X)
    assert_allclose(pd.read_csv("out.csv").squeeze(), expected, atol=1e-6)


def test_a_model_that_was_saved_from_python_predicts_too(leanfit, flowers):
    model = library.LDA().fit(X := flowers.iloc[:, [2, 0]], flowers["Species"])
    library.save(model, "m")
    assert_array_equal(table(leanfit("predict m iris.csv")[1])["prediction"], model.predict(X))


def test_compare_lists_the_library_s_scores(leanfit, flowers):
    lines = leanfit("compare iris.csv --target Species --formula '. - Sepal.Width' --cv 3")[
        1
    ].splitlines()
    expected = library.compare(flowers.iloc[:, [0, 2, 3]], flowers["Species"], cv=3)["accuracy"]
    assert [line.split()[:2] for line in lines[1:]] == [
        [name, f"{score:.3f}"] for name, score in expected.items()
    ]


def test_compare_takes_models_groups_and_weights_and_says_when_nothing_helps(leanfit, flowers):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=150), "w": rng.integers(1, 4, 150)})
    noise = noise.assign(plot=np.arange(150) // 5, y=flowers["Species"])
    noise.to_csv("noise.csv", index=False)
    lines = leanfit("compare noise.csv --target y --model lda --groups plot --weights w")[1]
    expected = library.compare(noise, "y", ["lda"], groups="plot", sample_weight="w")["log_loss"]
    *rows, verdict = lines.splitlines()[1:]
    assert [each.split()[::3][:2] for each in rows] == [
        [k, f"{v:.3f}"] for k, v in expected.items()
    ]
    assert verdict.startswith("No model is clearly better than the base rate")


def test_export(leanfit, refused):
    leanfit(FIT)
    assert "--rule plug-in" in refused("export m m.pl")
    assert (
        leanfit("export m m.pl --rule plug-in --functor iris")[0]
        == leanfit("export m m.onnx")[0]
        == 0
    )
    assert Path("m.pl").read_text().startswith("iris(qda_classifier([continuous('Sepal.Length'")
    library.export.to_onnx(library.load("m"), "same.onnx")
    assert Path("m.onnx").read_bytes() == Path("same.onnx").read_bytes()


def test_labels_come_out_as_typed_and_stay_text_in_a_spreadsheet(leanfit, flowers):
    labels = np.repeat(["=1+1", "007", "-1", "None", "@a,b"], 30)
    flowers.assign(Species=labels, size=np.arange(150) // 30 + np.arange(150) % 2 / 99).to_csv(
        "iris.csv", index=False
    )
    leanfit(FIT)
    output = pd.read_csv(io.StringIO(leanfit("predict m iris.csv")[1]), dtype=str, na_filter=False)
    assert output["prediction"].unique().tolist() == ["'=1+1", "007", "-1", "None", "'@a,b"]


def test_incomplete_rows_stop_a_fit_or_are_counted_and_stop_a_prediction(leanfit, refused, flowers):
    flowers.iloc[3, 0] = np.nan
    flowers.to_csv("iris.csv", index=False)
    assert "the rows 5, in the columns 'Sepal.Length'" in refused(FIT)
    assert "warning: Dropped 1 training row" in leanfit(f"{FIT} --missing drop")[2]
    assert "pass --missing empty" in refused("predict m iris.csv -o out.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        (fit("svm"), "invalid choice: 'svm'"),
        ("fit iris.csv --model lda -o m", "Name the column to predict"),
        ("fit none.csv --target y --model lda -o m", "none.csv: No such file"),
        ("fit iris.csv --target Specie --model lda -o m", "Did you mean 'Species'?"),
        (f"{FIT} --formula 'Petal.Width ~ .'", "--target and the left side of --formula differ"),
        (f"{FIT} --set shrink=1", "qda has no option 'shrink'"),
        (f"{FIT} --set shrinkage", "--set takes OPTION=VALUE"),
        (f"{FIT} --set shrinkage=lots", "shrinkage must be"),
        (f"{FIT} --subset 'Petal.Width > 9'", "subset leaves no row"),
        (f"{FIT} --plot m.txt", "--plot must end in"),
        (f"{FIT} --sheet one", "--sheet is for xlsx files"),
        (fit(output="iris.csv"), "would overwrite iris.csv"),
        (fit(output="none/m"), "none/m cannot be written"),
        (f"{FIT} --cv 3", "--cv is for cross-validation, and qda has no k"),
        (f"{FIT} --groups Sepal.Width", "--groups is for cross-validation"),
        (f"{fit('fsa-classifier')} --set k=2 --select 1se", "k=2 leaves nothing to choose"),
        (f"{fit('fsa-classifier')} --cv 0", "cv must be"),
        (f"{FIT} --weights Species", "--weights names the target"),
        (f"{FIT} --weights Petal.Widht", "Did you mean 'Petal.Width'?"),
        (f"{FIT} --separator ab", "--separator must be one"),
        (f"{FIT} --encoding klingon", "cannot be read with --encoding klingon"),
        ("predict m iris.csv --keep prediction", "The output has its own column"),
        ("score m iris.csv --target Petal.Width", "The model's formula predicts 'Species'"),
        ("show iris.csv", "iris.csv is not a leanfit model"),
        ("predict m m", "cannot be read as an xlsx"),
        ("export m m.json", "OUT must end in .onnx or .pl"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_no_file(leanfit, refused, line, message):
    leanfit(FIT)
    assert message in refused(line)


def test_help_imports_nothing_heavy():
    code = """
import atexit, sys
from leanfit.cli.main import main
atexit.register(lambda: print(sorted(sys.modules)))
main(["fit", "--help"])
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--target COLUMN" in output
    assert "'numpy'" not in output
