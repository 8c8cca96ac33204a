"""Calibrated probabilities, against a direct search and on rows that were held out."""

import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

from leanfit import LDA, QDA, GipsQDA, compare, load, save
from leanfit.datasets import load_landsat
from leanfit.discriminant import batches
from tests import oracles
from tests.outside import extra_data
from tests.strategies import indicators, random_classes

RULES = ["plug-in", "predictive", "debiased"]


def wide_rows(n_rows, seed, n_columns=400):
    """Two classes that overlap, in columns that share a few strong factors."""
    truth, rng = np.random.default_rng(0), np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    X = rng.standard_t(4, (n_rows, n_columns)) + 0.2 * y[:, None] * truth.normal(size=n_columns)
    return X + rng.normal(size=(n_rows, 5)) @ truth.normal(size=(5, n_columns)) / 3, y


def log_loss(model, X, y, **options):
    own = model.classes_.searchsorted(y)
    return -model.predict_log_proba(X, **options)[np.arange(len(y)), own].mean()


def assert_believable(model, X, y, **options):
    """No other temperature does much better on these rows, though they have chosen it."""
    scores, own = model.class_scores(X, **options), model.classes_.searchsorted(y)
    best = min(
        -np.log(oracles.calibrated(scores, t)[np.arange(len(y)), own]).mean()
        for t in np.geomspace(1e-4, 4, 60)
    )
    assert log_loss(model, X, y, **options) < best + 0.05


@pytest.fixture
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return X[:300, :8], y[:300], X[300:, :8]


@pytest.fixture(scope="module")
def landsat():
    frame = load_landsat()
    X, y = frame.drop(columns="cover").to_numpy(float), frame["cover"].to_numpy(str)
    return X[:4435], y[:4435], X[4435:], y[4435:]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", [LDA(), LDA(n_components=1), QDA(), GipsQDA()], ids=repr)
def test_the_temperature_minimises_the_smoothed_leave_one_out_loss(model, rule):
    X, y = random_classes((40, 30, 20), 5)
    X[::9] += 6 * np.random.default_rng(0).normal(size=X[::9].shape) + 12 * (y[::9, None] - 1)
    model = clone(model).set_params(rule=rule).fit(X, y)
    scores = np.log(clone(model).set_params(calibrate=False).fit(X, y).leave_one_out(X, y) + 1e-300)
    doubts = 0.5 / (np.bincount(y)[y, None] + 2)
    targets = np.where(np.eye(3)[y], 1 - doubts, doubts / 2)

    def loss(log_t):
        probabilities = oracles.calibrated(scores, np.exp(log_t))
        return -(targets * np.log(probabilities)).sum() + 2 * max(log_t, 0) ** 2

    best = minimize_scalar(loss, bounds=(-8, 2))
    gain = -(targets * scores).sum() - best.fun + 2 * max(best.x, 0) ** 2
    assert model._model.calibration.common.log_t[RULES.index(rule), 0] == pytest.approx(
        best.x, abs=0.01
    )
    assert (model.calibration_ is not None) == (gain > 3)


def test_far_classes_do_not_set_the_temperature_of_near_ones():
    def with_far_classes(X, y):
        is_far = np.arange(len(y)) % 3 == 0
        y = np.where(is_far, 2 + y, y)
        return np.c_[X, y == 2, y == 3], y

    model = LDA().fit(*with_far_classes(*wide_rows(120, 1)))
    assert_believable(model, *with_far_classes(*wide_rows(1500, 2)))


@pytest.mark.parametrize("rule", RULES)
def test_only_the_probabilities_change(classifier, cancer, rule):
    X, y, new = cancer
    X[::25] *= 3
    model, plain = (classifier(rule=rule, calibrate=each).fit(X, y) for each in ("auto", False))
    scores = plain.class_scores(new)
    assert_array_equal(model.class_scores(new), scores)
    assert_array_equal(model.decision_function(new), plain.decision_function(new))
    assert_array_equal(model.predict(new), plain.predict(new))
    assert_array_equal(getattr(model, "coef_", 0), getattr(plain, "coef_", 0))
    assert_allclose(plain.predict_proba(new), softmax(scores, axis=1), atol=1e-14)
    t = np.broadcast_to(model.calibration_, 2)[scores.argmax(axis=1), None]
    assert_allclose(model.predict_proba(new), oracles.calibrated(scores, t))
    assert_allclose(np.exp(model.predict_log_proba(new)), model.predict_proba(new))
    other = classifier(rule="plug-in" if rule != "plug-in" else "predictive").fit(X, y)
    assert_allclose(other.predict_proba(new, rule=rule), model.predict_proba(new))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_other_priors_reweight_by_bayes_rule_and_predict_follows(kind):
    (X, y), new, priors = wide_rows(60, 1), wide_rows(300, 2)[0], [0.85, 0.15]
    plain, model = kind().fit(X, y), kind(priors=priors).fit(X, y)
    expected = plain.predict_proba(new) * priors / plain.priors_
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(new), expected)
    assert_allclose(plain.predict_proba(new, priors=priors), expected)
    assert_array_equal(model.predict(new), expected.argmax(axis=1))
    assert_array_equal(model.decision_function(new) > 0, model.predict(new))
    assert (model.predict(new) != model.class_scores(new).argmax(axis=1)).any()
    left_out = plain.leave_one_out(X, y) * priors / plain.priors_
    assert_allclose(model.leave_one_out(X, y), left_out / left_out.sum(axis=1, keepdims=True))


def test_auto_leaves_the_textbook_estimate_alone(cancer):
    X, y, _ = cancer
    assert QDA(shrinkage=0).fit(X, y).calibration_ is None
    assert QDA(shrinkage=0, calibrate=True).fit(X, y).calibration_ is not None
    with pytest.raises(ValueError, match="calibrate must be True, False or 'auto'; got 'no'"):
        LDA(calibrate="no").fit(X, y)
    with pytest.raises(ValueError, match="without any one of them the covariance is singular"):
        LDA(shrinkage=0, calibrate=True).fit(*random_classes((3, 3), 4))


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("separation", [0.5, 2, 20])
def test_gaussian_classes_with_ample_rows_keep_the_softmax(kind, separation):
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 3
    X = rng.normal(size=(6000, 5)) + separation * np.eye(3, 5)[y]
    for n_rows in 600, 6000:
        model = kind().fit(X[:n_rows], y[:n_rows])
        assert model.calibration_ is None
        assert "calibration gained nothing clear" in str(model.summary())


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_pure_noise_gets_the_base_rate(kind):
    rng = np.random.default_rng(0)
    y = (np.arange(1000) % 5 == 0) * 1
    losses = [
        log_loss(kind().fit(X[:100], y[:100]), X[100:], y[100:])
        for X in rng.normal(size=(3, 1000, 1500))
    ]
    assert np.mean(losses) < 1.05 * -(0.8 * np.log(0.8) + 0.2 * np.log(0.2))


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_large_qda_that_loses_to_guessing_shrinks_more(is_reloaded, tmp_path):
    (X, y), (new, labels) = indicators(4000, 0), indicators(5000, 1)
    model = QDA().fit(X, y)
    if is_reloaded:
        save(QDA().fit(X[:-5], y[:-5]), tmp_path / "model")
        model = load(tmp_path / "model").partial_fit(X[-5:], y[-5:])
    by_evidence = QDA(shrinkage="evidence").fit(X, y)
    assert by_evidence.score(new, labels) < 0.5
    assert model.score(new, labels) > 0.75
    assert log_loss(model, new, labels) < 0.6 * log_loss(by_evidence, new, labels)
    assert_array_equal(model.predict_proba(new).argmax(axis=1), model.class_scores(new).argmax(1))
    assert_array_equal(QDA().fit(X, y).predict(new), QDA(calibrate=False).fit(X, y).predict(new))


def test_each_predicted_class_can_have_its_own_temperature():
    (X, y), (new, _) = indicators(4000, 0), indicators(500, 1)
    model = QDA(shrinkage=0.3).fit(X, y)
    common, rare = model.calibration_
    assert common > 5 * rare
    t = model.calibration_[model.predict(new), None]
    assert_allclose(model.predict_proba(new), oracles.calibrated(model.class_scores(new), t))
    assert "by predicted class" in str(model.summary())


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_batches_sorted_by_a_column_give_the_model_of_one_fit(kind, landsat):
    order = landsat[0][:, 16].argsort()
    X, y = landsat[0][order], landsat[1][order]
    assert_allclose(in_batches(kind(), X, y).predict_proba(X), kind().fit(X, y).predict_proba(X))


def in_batches(model, X, y, between=lambda model: model):
    for rows in np.array_split(np.arange(len(y)), 8):
        model = between(model.partial_fit(X[rows], y[rows]))
    return model


ROUTES = {
    "fit": lambda model, X, y: model.fit(X, y),
    "fixed shrinkage": lambda model, X, y: model.set_params(shrinkage=0.05).fit(X, y),
    "survey weights": lambda model, X, y: model.fit(X, y, 700 + 7.5 * np.arange(len(y))),
    "counts": lambda model, X, y: model.fit(X, y, 1 + np.arange(len(y)) % 3),
    "repeated rows": lambda model, X, y: model.fit(X.repeat(2, axis=0), y.repeat(2)),
    "batches": in_batches,
    "pickled batches": lambda *given: in_batches(*given, lambda m: pickle.loads(pickle.dumps(m))),
    "one more row": lambda model, X, y: model.fit(X[1:], y[1:]).partial_fit(X[:1], y[:1]),
}


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("route", ROUTES)
def test_no_route_is_overconfident(kind, route):
    model = ROUTES[route](kind(), *wide_rows(160, 1))
    for rule in RULES[:2]:
        assert_believable(model, *wide_rows(1500, 2), rule=rule)


def test_an_average_over_symmetries_is_calibrated(cancer):
    X, y, _ = cancer
    averaged, best = (GipsQDA(average=each).fit(X[:, :6], y) for each in (True, False))
    assert averaged.calibration_ is not None
    assert_allclose(averaged.calibration_, best.calibration_)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_a_large_table_calibrates_on_a_sample_in_any_order_or_batches(kind, landsat):
    X, y, *new = landsat
    order = y.argsort(kind="stable")
    models = (
        kind().fit(X, y),
        kind().fit(X[order], y[order]),
        in_batches(kind(), X[order], y[order]),
    )
    for model in models:
        assert 1500 < model._model.calibration.n_scored < 2600
        assert_believable(model, *new)
        assert log_loss(model, *new) == pytest.approx(log_loss(models[0], *new), abs=0.005)


def test_a_sample_that_favours_a_rare_class_gives_the_temperature_of_all_rows(monkeypatch):
    rng = np.random.default_rng(0)
    y = (np.arange(50_000) % 100 == 0) * 1
    X = rng.laplace(size=(50_000, 3)) + 2 * y[:, None]
    sampled = QDA().fit(X, y)._model.calibration
    monkeypatch.setattr(batches, "MOST_ROWS_SAMPLED", len(y))
    whole = QDA().fit(X, y)._model.calibration
    assert (sampled.n_scored < 2000, whole.n_scored) == (True, len(y))
    log_t, curvature, _ = sampled.common
    assert (np.abs(log_t - whole.common.log_t) < 2 / curvature**0.5).all()


def test_neither_a_file_nor_a_pickle_holds_the_rows(landsat, tmp_path):
    X, y, *_ = landsat
    X = X + np.random.default_rng(0).uniform(size=X.shape)
    for model in LDA().fit(X, y), in_batches(LDA(), X, y):
        save(model, tmp_path / "model")
        with zipfile.ZipFile(tmp_path / "model") as archive:
            assert sum(each.file_size for each in archive.infolist()) < X[:100].nbytes
        assert len(pickle.dumps(model)) < X[:300].nbytes
        assert X[-1].tobytes() not in pickle.dumps(model)
        assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_partial_fit_keeps_its_own_copy_of_a_batch():
    X, y = wide_rows(60, 1)
    buffer, model = X[:30].copy(), LDA()
    model.partial_fit(buffer, y[:30])
    buffer[:] = X[30:]
    expected = LDA(shrinkage="evidence").fit(X, y).calibration_
    assert model.partial_fit(buffer, y[30:]).calibration_ == pytest.approx(expected)


def test_compare_and_the_summary_report_the_calibration():
    X, y = wide_rows(80, 1)
    losses = compare(X, y, {"default": LDA(), "plain": LDA(calibrate=False)})["log_loss"]
    assert losses["default"] < np.log(2) < losses["plain"]
    model = LDA().fit(X, y)
    expected = f"on 80 rows, with the inverse temperature {model.calibration_:.3g}."
    assert expected in str(model.summary())
    assert "not calibrated" in str(LDA(calibrate=False).fit(X, y).summary())


@pytest.mark.skipif(extra_data() is None, reason="needs LEANFIT_EXTRA_DATA")
@pytest.mark.parametrize(("kind", "target"), [(LDA, 0.37), (QDA, 0.47)])
def test_real_wide_sets(kind, target):
    losses = []
    for path in extra_data().glob("wide/*.npz"):
        with np.load(path) as data:
            X, y, folds = data["X"], data["y"], data["fold"]
        tests = [folds == fold for fold in range(5)]
        by_fold = [log_loss(kind().fit(X[~test], y[~test]), X[test], y[test]) for test in tests]
        losses.append(np.average(by_fold, weights=np.bincount(folds)))
    assert len(losses) == 18
    assert np.mean(losses) < target
