"""`leanfit score` prints what scikit-learn's metrics, or their definitions, give."""

import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import metrics

import leanfit as library
from leanfit._core.metrics import auc, class_indicators


def printed(output, label):
    """Return the numbers in the first line that starts with `label`."""
    return list(map(float, re.search(rf"(?m)^{label} +(.*)", output)[1].split()))


def assert_printed(output, expected):
    """Compare to the four digits that are printed."""
    for label, numbers in expected.items():
        assert_allclose(printed(output, label), numbers, rtol=5e-4, atol=1e-12, err_msg=label)


@pytest.fixture
def frame(leanfit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=90)
    noisy = x + rng.normal(size=90)
    frame = pd.DataFrame(
        {
            "x": x,
            "w": rng.integers(1, 5, 90),
            "two": np.where(noisy > 0.5, "yes", "no"),
            "three": np.digitize(noisy, [-1, 0.5]),
            "count": rng.poisson(np.exp(x)),
            "time": rng.exponential(np.exp(-x)),
            "status": rng.integers(1, 3, 90),
        }
    )
    frame.to_csv("d.csv", index=False)
    return frame


@pytest.mark.parametrize("target", ["two", "three"])
def test_a_classifier_s_metrics(leanfit, frame, target):
    y, w = frame[target], frame["w"]
    model = library.LDA().fit(frame[["x"]], y)
    library.save(model, "m")
    output = leanfit(f"score m d.csv --target {target} --weights w")[1]
    chosen, p = model.predict(frame[["x"]]), model.predict_proba(frame[["x"]])
    shares = w.groupby(y).sum().to_numpy() / w.sum()
    squares = np.square(p - pd.get_dummies(y).to_numpy())
    scores, gini = p, 1 - shares @ shares
    if target == "two":
        scores, squares, gini = p[:, 1], squares[:, 1:], gini / 2
    confusion = metrics.confusion_matrix(y, chosen, sample_weight=w)
    expected = {
        "accuracy": [metrics.accuracy_score(y, chosen, sample_weight=w), shares.max()],
        "log-loss": [metrics.log_loss(y, p, sample_weight=w), -shares @ np.log(shares)],
        "AUC": [metrics.roc_auc_score(y, scores, multi_class="ovr", sample_weight=w), 0.5],
        "Brier score": [np.average(squares.sum(axis=1), weights=w), gini],
    }
    assert_printed(output, expected | dict(zip(model.classes_, confusion, strict=True)))
    assert "90 of 90 rows, weighted by 'w'" in output


def test_a_classifier_without_probabilities_has_an_auc(leanfit, frame):
    leanfit("fit d.csv --formula 'two ~ x' --model fsa-classifier --set k=1 --set loss=svm -o m")
    output = leanfit("score m d.csv")[1]
    assert_printed(output, {"AUC": [metrics.roc_auc_score(frame["two"], frame["x"]), 0.5]})
    assert "log-loss" not in output


def test_auc_leaves_out_the_classes_that_no_row_has():
    scores = np.array([[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.55, 0.35, 0.1]])
    assert auc(class_indicators(list("aab"), list("abc")), scores) == 0.5
    assert np.isnan(auc(class_indicators(list("aaa"), list("abc")), scores))


def test_a_regression_is_scored_on_its_formula_s_scale_and_on_every_row(leanfit, frame):
    options = "--formula 'log(time) ~ x' --subset 'w > 1' --model fsa-regressor --set k=1"
    leanfit(f"fit d.csv {options} -o m")
    y, kept = np.log(frame["time"]), frame["w"] > 1
    errors = y - np.polyval(np.polyfit(frame["x"][kept], y[kept], 1), frame["x"])
    expected = {
        "R²": [1 - np.mean(errors**2) / np.var(y), 0],
        "RMSE": [np.sqrt(np.mean(errors**2)), np.std(y)],
        "MAE": [errors.abs().mean(), (y - y.mean()).abs().mean()],
    }
    assert_printed(leanfit("score m d.csv")[1], expected)


def test_counts_have_a_deviance(leanfit, frame):
    import statsmodels.api as sm

    options = "--formula 'count ~ x' --model fsa-regressor --set family=poisson --set k=1"
    leanfit(f"fit d.csv {options} -o m")
    glm = sm.GLM(frame["count"], sm.add_constant(frame["x"]), sm.families.Poisson()).fit()
    expected = {"mean deviance": [glm.deviance / 90, glm.null_deviance / 90]}
    assert_printed(leanfit("score m d.csv")[1], expected)


def test_overdispersed_counts_have_the_deviance_of_their_fit(leanfit, frame):
    counts = frame["count"] * frame["w"]
    frame.assign(count=counts).to_csv("d.csv", index=False)
    options = "--model fsa-regressor --set family=negative-binomial --set k=all"
    leanfit(f"fit d.csv --formula 'count ~ x' {options} -o m")

    def deviance(theta):
        fitted = stats.nbinom.logpmf(counts, theta, theta / (theta + counts.mean()))
        return 2 * np.mean(stats.poisson.logpmf(counts, counts) - fitted)

    of_mean = optimize.minimize_scalar(deviance, bounds=(0.01, 100)).fun
    expected = {"mean deviance": [library.load("m").deviance_, of_mean]}
    assert_printed(leanfit("score m d.csv")[1], expected)


def test_cox_has_a_concordance(leanfit, refused, frame):
    pairs = [
        first.x > second.x
        for first, second in permutations(frame.itertuples(), 2)
        if first.status == 2 and first.time < second.time
    ]
    expected = {"concordance": [np.mean(pairs), 0.5]}
    leanfit("fit d.csv --formula 'Surv(time, status == 2) ~ x' --model fsa-cox --set k=1 -o m")
    assert_printed(leanfit("score m d.csv")[1], expected)
    frame["status"] -= 1
    frame.to_csv("d.csv", index=False)
    library.save(library.FSACox(1).fit(frame[["x"]], frame[["time", "status"]]), "m")
    assert "the time and then the event with --target" in refused("score m d.csv")
    assert_printed(leanfit("score m d.csv --target time --target status")[1], expected)


def test_rows_that_cannot_be_scored_are_named(leanfit, refused, frame):
    leanfit("fit d.csv --formula 'two ~ x' --model lda -o m")
    frame[2:].to_csv("d.csv", index=False)
    expected = leanfit("score m d.csv")[1].replace("88 of 88", "88 of 90")
    frame.loc[0, "x"] = frame.loc[1, "two"] = None
    frame.to_csv("d.csv", index=False)
    assert "the rows 2, 3, in the columns 'x', 'two'" in refused("score m d.csv")
    warning = "leanfit: warning: Dropped 2 of 90 rows with missing values: 2, 3.\n"
    assert leanfit("score m d.csv --missing drop") == (0, expected, warning)
    frame[2:].assign(two="maybe").to_csv("d.csv", index=False)
    assert "'two' has the class 'maybe', first in row 2" in refused("score m d.csv")
