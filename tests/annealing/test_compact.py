import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone

from leanfit import FSACV, FSACox, FSARegressor, load, save
from leanfit.export import to_onnx
from tests.annealing.cases import make_case
from tests.annealing.test_terms import clinical


def test_a_compact_model_predicts_the_same_from_its_own_columns(case, tmp_path):
    frame = pd.DataFrame(case.X).add_prefix("assay ")
    model = case.model(include=["assay 70"], exclude=[0]).fit(frame, case.y)
    save(model.compact(), tmp_path / "model")
    panel = frame[model.get_feature_names_out()]
    for compact in model.compact(), load(tmp_path / "model"):
        np.testing.assert_allclose(compact.predict_link(panel), model.predict_link(frame))
        whole, own = (
            each.summary()["features"].drop(columns="position") for each in (model, compact)
        )
        pd.testing.assert_frame_equal(own, whole)
    assert model.n_features_in_ == 150
    assert clone(model.compact()).fit(panel, case.y).n_features_in_ == 3


def test_a_compact_search_keeps_its_terms_and_exports(tmp_path):
    X, labels, y = clinical("gaussian")
    search = FSACV(FSARegressor(), k=5, terms=labels).fit(X, y)
    compact, panel = search.compact(), search.transform(X)
    assert compact.selected_terms_.tolist() == search.selected_terms_.tolist()
    to_onnx(compact, tmp_path / "model.onnx")
    [predicted] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": panel})
    np.testing.assert_allclose(predicted, search.predict(X))
    with pytest.raises(ValueError, match="Give them in one place"):
        FSACV(FSARegressor(terms=labels), terms=labels).fit(X, y)


@pytest.mark.parametrize("family", ["gaussian", "responses", "poisson", "multinomial", "cox"])
def test_a_refit_is_the_full_model_of_the_selected_columns(family):
    case = make_case(family)
    model = case.model(ridge=0.1, n_iter=50).fit(case.X[:150], case.y[:150])
    refitted = model.refit(case.X[150:], case.y[150:])
    direct = case.model(k="all").fit(model.transform(case.X[150:]), case.y[150:])
    np.testing.assert_allclose(refitted.coef_covariance_, direct.coef_covariance_, atol=1e-9)
    with pytest.raises(ValueError, match="These rows chose the features"):
        model.refit(case.X[149::-1], case.y[149::-1])
    with pytest.raises(ValueError, match="X has 149 features"):
        model.refit(case.X[150:, 1:], case.y[150:])


def test_a_refit_needs_the_same_kind_of_model():
    case = make_case("cox")
    labels = np.arange(300) % 20
    arguments = {
        "offset": case.offset(),
        "strata": labels,
        "groups": labels,
        "sample_weight": labels,
    }
    for name, values in arguments.items():
        model = FSACox(3).fit(case.X, case.y, **{name: values})
        with pytest.raises(ValueError, match=f"as {name}="):
            model.refit(case.X[1:], case.y[1:])
    with pytest.raises(ValueError, match="nothing to refit"):
        FSACox(0).fit(case.X, case.y).refit(case.X[1:], case.y[1:])
