"""Inputs that break other tools: each must fit sensibly or be refused clearly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits

from leanfit import LDA, QDA, Formula, GipsCovariance, GipsLDA, GipsMultQDA, GipsQDA
from tests.strategies import random_classes

RULES = ["plug-in", "predictive", "debiased"]


def assert_probabilities(probabilities):
    assert np.isfinite(probabilities).all()
    assert_allclose(probabilities.sum(axis=1), 1)


def test_a_class_on_a_line():
    X, y = random_classes((20, 20), 2)
    X[y == 0, 1] = 2 * X[y == 0, 0]
    frame, labels = pd.DataFrame(X, columns=["u", "v"]), np.array(["line", "cloud"])[y]
    assert QDA(shrinkage=0).fit(frame, labels).score(frame, labels) == 1
    with pytest.raises(ValueError, match=r"class 'line' is singular.*'u', 'v'.*regularization"):
        QDA(shrinkage=0, regularization=0).fit(frame, labels)


@pytest.mark.parametrize("regularization", [1e-3, 1e-30])
@pytest.mark.parametrize("rule", RULES[:2])
@pytest.mark.parametrize("n_columns", [10, 30])
def test_any_positive_regularization_fits(regularization, rule, n_columns):
    X, y = random_classes((10, 10), n_columns)
    X[:, 3], X[y == 0, 4] = 7, 1
    X = np.c_[X, X[:, 0]]
    model = QDA(shrinkage=0, regularization=regularization, rule=rule).fit(X, y)
    assert model.score(X, y) == 1
    assert_probabilities(model.predict_proba(X + 1))


def test_more_columns_than_rows():
    X, y = random_classes((7, 7), 37)
    assert 0 < LDA().fit(X, y).shrinkage_ < 1
    with pytest.raises(
        ValueError, match=r"14 rows in 2 classes.*37 columns \(p > n - K\).*shrinkage"
    ):
        LDA(shrinkage=0).fit(X, y)
    with pytest.raises(ValueError, match=r"class 0 is singular: it has 7 row.*regularization"):
        QDA(shrinkage=0, regularization=0).fit(X, y)


def test_a_symmetry_makes_up_for_missing_rows():
    X, y = random_classes((3, 3), 8)
    model = GipsMultQDA(shrinkage=0, regularization=0, permutation="(1,2,3,4)(5,6,7,8)").fit(X, y)
    assert np.linalg.eigvalsh(model.covariance_).min() > 1e-4
    assert_probabilities(model.predict_proba(X))


@pytest.mark.parametrize("value", [0, 0.1, 1e9, [0.3, 0.1 + 0.2] * 75])
@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_a_constant_column_gets_no_weight_and_is_named(classifier, named_iris, value, shrinkage):
    X, y = named_iris
    padded = X.assign(unused=value)[["unused", *X]]
    model = classifier(shrinkage=shrinkage).fit(padded, y)
    expected = classifier(shrinkage=shrinkage).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(padded.assign(unused=5.0)), expected, atol=1e-10)
    assert model.summary()["constant columns"].index.tolist() == ["unused"]


@pytest.mark.parametrize("counts", [(40, 40, 40), (4, 4, 4)])
@pytest.mark.parametrize("unit", [1, 1e-8])
def test_a_column_equal_to_the_label_decides(classifier, counts, unit):
    X, y = random_classes(counts, 7)
    fresh = np.random.default_rng(1).permutation(X)
    model = classifier().fit(np.c_[X, unit * y], y)
    assert model.score(np.c_[fresh, unit * y], y) == 1
    assert classifier().fit(y[:, None], y).score(y[:, None], y) == 1


def test_a_column_that_splits_off_one_class_leaves_the_rest_to_other_columns(classifier, iris):
    X, y = iris
    assert classifier().fit(np.c_[X, y == 0], y).score(np.c_[X, y == 0], y) > 0.96


@pytest.mark.parametrize("rule", RULES)
def test_points_far_from_the_data(classifier, iris, rule):
    X, y = iris
    model = classifier().fit(X, y)
    assert_probabilities(model.predict_proba(X * 1e6, rule=rule))
    assert np.isfinite(model.predict_log_proba(X * 1e6, rule=rule)).all()
    with pytest.raises(ValueError, match="Row 1 of X is too large"):
        model.predict([X[0], [1e308, -1e308, -1e308, -1e308]], rule=rule)


@pytest.mark.parametrize(
    "options", [{}, {"average": True}, {"optimizer": "mh"}, {"optimizer": "anneal"}]
)
@pytest.mark.parametrize("kind", [GipsLDA, GipsQDA, GipsMultQDA])
def test_one_predictor_has_only_the_identity(kind, iris, options):
    X, y = iris[0][:, 3:], iris[1]
    twin = LDA() if kind is GipsLDA else QDA()
    model = kind(**options).fit(X, y)
    assert_allclose(model.predict_proba(X), twin.fit(X, y).predict_proba(X))
    assert model.score(X, y) > 0.9
    assert (model.summary()["symmetry"]["probability"] == 1).all()


@pytest.mark.parametrize("shrinkage", ["auto", 0.3])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_class_of_one_row_or_of_equal_rows(classifier, iris, shrinkage, copies):
    X, y = np.r_[iris[0], [[9, 1, 1, 4]] * copies], np.r_[iris[1], [3] * copies]
    model = classifier(shrinkage=shrinkage).fit(X, y)
    assert model.predict([[8.9, 1.1, 1, 4]]) == 3
    assert model.score(X, y) > 0.95
    assert_probabilities(model.leave_one_out(X, y))


def test_priors_are_matched_by_label(classifier, named_iris):
    X, y = named_iris
    by_label = {"virginica": 0.7, "setosa": 0.3, "versicolor": 0.0}
    for priors in (by_label, pd.Series(by_label)):
        model = classifier(priors=priors).fit(X, y)
        assert_allclose(model.priors_, [0.3, 0, 0.7])
        assert "versicolor" not in model.predict(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": [0.5, 0.5]}, "2 values, but y has 3 classes"),
        ({"priors": [0.5, 0.5, 0.5]}, "add up to 1"),
        ({"priors": [1.5, -0.5, 0]}, "add up to 1"),
        ({"priors": [np.nan, 0.5, 0.5]}, "add up to 1"),
        ({"priors": "equal"}, "add up to 1"),
        ({"priors": {0: 0.5, 1: 0.5}}, "no entry for the classes 2"),
        ({"priors": {0: 0.5, 1: 0.5, 2: 0, 7: 0}}, "names 7"),
        ({"shrinkage": 1.5}, "from 0 to 1"),
        ({"shrinkage": True}, "from 0 to 1"),
        ({"shrinkage": None}, "from 0 to 1"),
        ({"rule": "bayes"}, "'plug-in', 'predictive', 'debiased'"),
        ({"standardize": "False"}, "True or False"),
    ],
)
def test_bad_options(classifier, iris, options, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(*iris)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LDA(n_components=3), "at most 2 discriminants"),
        (QDA(regularization=-1), "at least 0"),
        (GipsLDA(permutation="(1,5)"), "from 1 to 4"),
        (GipsLDA(permutation=[1, 0]), "of 2 columns, but there are 4"),
        (GipsLDA(permutation="(1,2)", average=True), "average=True applies to the search"),
        (GipsQDA(permutation={0: "()"}), "no entry for the classes 1, 2"),
    ],
)
def test_bad_options_of_one_model(iris, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*iris)


def test_limits_of_the_search_are_refused_at_once():
    X, y = random_classes((5, 5), 5001)
    with pytest.raises(ValueError, match=r"at most 12 columns.*'anneal'"):
        GipsQDA(optimizer="exact").fit(X[:, :13], y)
    with pytest.raises(ValueError, match=r"at most 256 columns.*permutation=.*select features"):
        GipsLDA().fit(X, y)
    with pytest.raises(ValueError, match="at most 5000 columns"):
        GipsLDA(permutation="(1,2)").fit(X, y)


def test_a_known_symmetry_may_not_trade_a_constant_column_for_one_that_varies(named_iris):
    X, y = named_iris[0].assign(a=1, b=1), named_iris[1]
    assert str(GipsLDA(permutation="(1,3)(5,6)").fit(X, y).permutation_) == "(1,3)"
    with pytest.raises(ValueError, match="constant columns 'a'"):
        GipsLDA(permutation="(1,5)").fit(X, y)


def test_the_debiased_rule_refuses_small_classes():
    X, y = random_classes((30, 6), 4)
    with pytest.raises(ValueError, match="more than 6 rows a class, and 1 has 6"):
        QDA().fit(X, y).predict(X, rule="debiased")
    X, y = random_classes((3, 4), 4)
    with pytest.raises(ValueError, match="more than 7 rows in all, and there are 7"):
        LDA(rule="debiased").fit(X, y)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (pd.NA, "NaN")])
def test_bad_cells_are_located(classifier, named_iris, value, word):
    X, y = named_iris
    bad = X.astype("Float64" if value is pd.NA else float).set_axis([f"r{i}" for i in range(150)])
    bad.iloc[70, 2] = value
    model = classifier().fit(X, y)
    before = model.predict_proba(X)
    for call in (
        lambda: model.fit(bad, y),
        lambda: model.predict(bad),
        lambda: model.leave_one_out(bad, y),
    ):
        with pytest.raises(ValueError, match=rf"{word}.* in row 'r70', column 'petal_length'"):
            call()
    assert_allclose(model.predict_proba(X), before)


def test_a_bad_cell_deep_in_a_large_table_is_located():
    X, y = random_classes((10_000, 10_000), 20)
    model = LDA().fit(X, y)
    X[17_000, 3] = -np.inf
    for call in (lambda: LDA().fit(X, y), lambda: model.predict(X), lambda: model.transform(X)):
        with pytest.raises(ValueError, match="infinity in row 17000, column 3"):
            call()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(note="text"), y), "not numbers: 'note'"),
        (lambda X, y: (X.assign(level=pd.Categorical([1, 2] * 75)), y), "not numbers: 'level'"),
        (lambda X, y: (X.assign(day=pd.Timestamp("2020-01-01")), y), "not numbers: 'day'"),
        (lambda X, y: (np.c_[X, y], y), "not numbers.*setosa"),
        (lambda X, y: (np.ma.masked_greater(X.to_numpy(), 7.8), y), "NaN.* row 131, column 0"),
        (lambda X, y: (sparse.csr_array(X.to_numpy()), y), "toarray"),
        (
            lambda X, y: (X.assign(tiny=X.sepal_width * 1e-200), y),
            "'tiny' are too large or too small",
        ),
        (lambda X, y: (X * 0, y), "Every column of X is constant"),
        (lambda X, y: (X[:50], y[:50]), "only one class, 'setosa'"),
        (lambda X, y: (X, np.arange(150)), "Every class has a single row"),
        (lambda X, y: (X, y[1:]), "150 rows but y has 149"),
        (lambda X, y: (X, [*y[:9], None, *y[10:]]), "missing label.* row 9"),
        (lambda X, y: (X, [*y[:9], np.nan, *y[10:]]), "missing label.* row 9"),
        (lambda X, y: (X, pd.Series([*y[1:], 1])), "mixes text"),
        (lambda X, y: (X, X.sepal_width.to_numpy()), "continuous"),
        (lambda X, y: (X, y, np.r_[np.ones(149), -1]), "-1.0 in row 149"),
    ],
)
def test_bad_training_data(classifier, named_iris, spoil, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(*spoil(*named_iris))


def test_renamed_or_reordered_columns_are_refused(classifier, named_iris):
    X, y = named_iris
    model = classifier().fit(X, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="- length"):
        model.predict(X.rename(columns={"sepal_length": "length"}))
    numbered = X.set_axis([10, 20, 30, 40], axis=1)
    with pytest.raises(ValueError, match="columns 40, 30, 20, 10, but"):
        classifier().fit(numbered, y).predict(numbered.iloc[:, ::-1])


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [3.0, -1.0],
        ["b", "a"],
        pd.Categorical(["x", "y"], categories=["z", "y", "x"]),
        pd.array([5, 2], dtype="Int64"),
    ],
)
def test_labels_come_back_as_they_were_given(iris, labels):
    X, y = iris[0][:100], pd.Series(labels).take(iris[1][:100])
    predicted = LDA().fit(X, y).predict(X).tolist()
    assert predicted == y.tolist()
    assert type(predicted[0]) is type(y.tolist()[0])


def test_explained_variance_has_one_share_for_each_discriminant():
    shares = LDA().fit(*random_classes((13, 13, 14), 20)).explained_variance_ratio_
    assert len(shares) == 2
    assert shares.sum() == pytest.approx(1)


def test_an_undeclared_label_is_refused_even_in_rows_of_no_weight(iris):
    X, y = iris
    with pytest.raises(ValueError, match="labels 2, which are not in classes"):
        LDA().partial_fit(X, y, classes=[0, 1], sample_weight=y < 2)


def stays(n_rows, n_others, seed):
    """Days of admission and discharge, whose difference gives the class, beside noise."""
    rng = np.random.default_rng(seed)
    y, admitted = rng.integers(2, size=n_rows), rng.uniform(0, 3650, n_rows)
    discharged = admitted + 4 + 2 * y + rng.normal(0, 1.25, n_rows)
    return np.c_[admitted, discharged, rng.normal(size=(n_rows, n_others))], y


@pytest.mark.parametrize(("n_rows", "n_others"), [(300, 0), (2000, 0), (2000, 30), (9000, 4)])
def test_shrinkage_keeps_a_small_difference_of_two_columns(classifier, n_rows, n_others):
    (X, y), new = stays(n_rows, n_others, 0), stays(4000, n_others, 1)
    options = {"permutation": "(1,2)"} if "Gips" in classifier.__name__ else {}
    unshrunk = classifier(shrinkage=0, **options).fit(X, y).score(*new)
    models = (
        classifier(**options).fit(X, y),
        classifier(**options).partial_fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2]),
        classifier(**options).fit(X[1:], y[1:]).partial_fit(X[:1], y[:1]),
    )
    assert unshrunk > 0.65
    assert min(model.score(*new) for model in models) > unshrunk - 0.015


def test_the_default_regularization_keeps_minutes_among_years():
    (X, y), (new, labels) = stays(3000, 0, 0), stays(3000, 0, 1)
    minutes = np.array([[1, 1 - 1e-2], [0, 1e-2]])
    assert QDA().fit(X @ minutes, y).score(new @ minutes, labels) > 0.77
    assert QDA(regularization=1e-6).fit(X @ minutes, y).score(new @ minutes, labels) < 0.7


def test_a_covariance_keeps_a_small_difference_of_two_columns():
    X, _ = stays(2000, 3, 0)
    stay = np.array([-1, 1, 0, 0, 0])
    assert stay @ GipsCovariance().fit(X).covariance_ @ stay == pytest.approx(np.var(X @ stay), 0.1)


def test_a_spherical_covariance_is_still_shrunk_by_the_evidence():
    X = np.random.default_rng(0).normal(size=(300, 10))
    by_evidence = GipsCovariance(shrinkage="evidence", permutation="()").fit(X).shrinkage_
    assert GipsCovariance(permutation="()").fit(X).shrinkage_ == by_evidence > 0.5


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_pixels_that_are_nearly_always_blank_are_still_shrunk(kind):
    X, y = load_digits(return_X_y=True)
    evidence = kind(shrinkage="evidence").fit(X[:1400], y[:1400]).score(X[1400:], y[1400:])
    assert kind().partial_fit(X[:1400], y[:1400]).score(X[1400:], y[1400:]) > evidence - 0.005


def percentages(n_rows, seed):
    """Single-precision shares of a whole, and their total."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    shares = rng.gamma(np.where(y[:, None], [4, 8, 6, 6, 6], [8, 4, 6, 6, 6]))
    shares = (100 * shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return pd.DataFrame(shares, columns=list("abcde")).assign(total=shares.sum(axis=1), y=y)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("types", [{}, {"a": float}], ids=["single", "mixed"])
def test_rounding_is_judged_at_the_precision_of_the_input(kind, types):
    train, new = percentages(400, 0).astype(types), percentages(400, 1)
    assert train["total"].nunique() > 1
    rounded, X = new.assign(total=99.99, e=new["e"] - 0.01), train.drop(columns="y")
    formula = Formula(kind(), "y ~ .").fit(train)
    for model in kind().fit(X, train["y"]), formula:
        assert model.summary()["constant columns"].index.tolist() == ["total"]
        expected = model.predict_proba(new.drop(columns="y"))
        assert_allclose(model.predict_proba(rounded.drop(columns="y")), expected, atol=0.01)
    assert GipsCovariance().fit(X).covariance_[-1, -1] == 0


def test_small_differences_in_double_precision_are_data():
    X, y = random_classes((20, 20), 2)
    for column in 1e9 + X[:, 0], 16_000_000.0 + y:
        assert "constant columns" not in LDA().fit(np.c_[column, X[:, 1]], y).summary().tables
