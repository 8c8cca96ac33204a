"""Exported graphs, run by onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from leanfit import FSACV, LDA, QDA, Formula, GipsCovariance, GipsLDA, GipsMultQDA, GipsQDA
from leanfit.export import to_onnx
from tests.annealing.cases import make_case
from tests.strategies import indicators, random_classes


@pytest.fixture
def exported(tmp_path):
    def run(model, inputs, **options):
        path = tmp_path / "model.onnx"
        to_onnx(model, path, **options)
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        metadata = {
            key: json.loads(text)
            for key, text in session.get_modelmeta().custom_metadata_map.items()
        }
        return dict(zip(names, session.run(names, inputs), strict=True)) | metadata

    return run


def assert_classifies_alike(outputs, model, X, **options):
    assert_allclose(outputs["scores"], model.class_scores(X, **options), rtol=1e-9, atol=1e-9)
    assert_allclose(outputs["probabilities"], model.predict_proba(X, **options), rtol=0, atol=1e-9)
    assert_array_equal(outputs["label"], model.predict(X, **options))


MODELS = [
    LDA(),
    LDA(n_components=1, priors=[0.5, 0, 0.5]),
    QDA(),
    QDA(shrinkage=0),
    QDA(shrinkage=1),
    GipsLDA(permutation="(1,2,3)(4,5)"),
    GipsLDA(average=True),
    GipsMultQDA(),
    GipsQDA(permutation={"a": "(1,2,3,4)", "b": "()", "é": "(1,5)"}),
]


@pytest.mark.parametrize("rule", [None, "plug-in", "predictive", "debiased"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_classifier_under_every_rule(exported, model, rule):
    X, codes = random_classes([20, 30, 25], 5)
    X = np.column_stack([X + 1e6, np.ones(75)])
    model.fit(X, np.array(["a", "b", "é"])[codes])
    assert_classifies_alike(exported(model, {"X": X}, rule=rule), model, X, rule=rule)


@pytest.mark.parametrize("rule", ["plug-in", "predictive"])
@pytest.mark.parametrize(
    "model", [LDA(), QDA(), GipsQDA(permutation={0: "(1,2)", 1: "()"})], ids=repr
)
def test_more_columns_than_rows(exported, model, rule):
    X, y = random_classes([12, 12], 40)
    model.fit(X[:16], y[:16])
    assert_classifies_alike(exported(model, {"X": X}, rule=rule), model, X, rule=rule)


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize(
    "family", ["gaussian", "responses", "poisson", "logistic", "lorenz", "multinomial", "cox"]
)
def test_every_sparse_family(exported, family, has_offset):
    case = make_case(family)
    offset = {"offset": case.offset().reshape(300, -1)} if has_offset else {}
    model = FSACV(case.model(), k=[3, 1]).fit(case.X, case.y, **offset)
    outputs = exported(model, {"X": case.X} | offset)
    expected = model.predict(case.X, **offset)
    assert_allclose(
        outputs["label" if is_classifier(model) else "prediction"], expected, rtol=1e-9, strict=True
    )
    assert ("probabilities" in outputs) == hasattr(model, "predict_proba")
    if "probabilities" in outputs:
        assert_allclose(outputs["probabilities"], model.predict_proba(case.X, **offset), atol=1e-9)


def test_a_formula_takes_its_design_and_names_its_columns(exported, flowers):
    model = Formula(QDA(), "Species ~ Petal.Length + log(Petal.Width)").fit(flowers)
    outputs = exported(model, {"X": model.design(flowers).to_numpy()})
    assert_classifies_alike(outputs, model, flowers)
    assert outputs["columns"] == ["Petal.Length", "log(Petal.Width)"]
    assert outputs["classes"] == ["setosa", "versicolor", "virginica"]


def test_what_cannot_be_exported_is_refused(exported, iris):
    with pytest.raises(ValueError, match="takes a classifier or an FSA model"):
        exported(GipsCovariance().fit(iris[0]), {})
    with pytest.raises(ValueError, match="FSAClassifier has no rule"):
        exported(make_case("logistic").model().fit(*iris), {}, rule="plug-in")


@pytest.mark.parametrize("priors", [None, [0.7, 0, 0.3]])
@pytest.mark.parametrize("rule", ["plug-in", "predictive"])
@pytest.mark.parametrize("kind", [LDA, QDA])
def test_calibration_is_exported(exported, kind, rule, priors):
    X, y = random_classes([30, 30, 20], 200)
    model = kind(rule=rule, priors=priors).fit(X[:50], y[:50])
    assert model.calibration_ < 1
    assert_classifies_alike(exported(model, {"X": X}), model, X)


def test_other_priors_and_a_temperature_for_each_class_are_exported(exported):
    X, y = indicators(4000, 0)
    model, priors = QDA(shrinkage=0.3).fit(X, y), {0: 0.6, 1: 0.4}
    assert len(model.calibration_) == 2
    assert_classifies_alike(exported(model, {"X": X}, priors=priors), model, X, priors=priors)
