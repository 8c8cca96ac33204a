"""Row and column labels are matched or refused, in every model and in every kind of table."""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score, train_test_split

from leanfit import (
    FSACV,
    LDA,
    QDA,
    FSAClassifier,
    FSACox,
    FSARegressor,
    GipsCovariance,
    GipsLDA,
    GipsQDA,
    compare,
    fsa_path,
    plot,
)
from leanfit._core.labels import as_pandas, check_same_rows
from leanfit.symmetry import Permutation, find_symmetry, log_likelihood, log_posterior, project

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 4)), RNG.permutation(80), list("abcd"))
NUMBERS = 3 * X["d"] + 2 * X["a"] + X["b"] + RNG.normal(size=80) / 3
CLASSES = (NUMBERS > 0).astype(int)
WEIGHTS = pd.Series(RNG.uniform(1, 2, 80), X.index)
SURVIVAL = pd.DataFrame({"time": np.exp(-NUMBERS), "event": 1})


def axes():
    return Figure().subplots()


def two_columns():
    return LDA().fit(X[["a", "d"]], CLASSES)


# Each takes a function, and applies it to the one argument under test.
PER_ROW = {
    "y of LDA": lambda f: LDA().fit(X, f(CLASSES)).means_,
    "sample_weight of QDA": lambda f: QDA().fit(X, CLASSES, f(WEIGHTS)).means_,
    "y of partial_fit": lambda f: LDA().partial_fit(X, CLASSES).partial_fit(X, f(CLASSES)).means_,
    "y of leave_one_out": lambda f: LDA().fit(X, CLASSES).leave_one_out(X, f(CLASSES)),
    "y of score": lambda f: LDA().fit(X, CLASSES).score(X, f(CLASSES)),
    "sample_weight of score": lambda f: LDA().fit(X, CLASSES).score(X, X["c"] > 0, f(WEIGHTS)),
    "y of FSARegressor": lambda f: FSARegressor(2).fit(X, f(NUMBERS)).coef_,
    "y of two responses": lambda f: FSARegressor(2).fit(X, f(SURVIVAL.assign(event=NUMBERS))).coef_,
    "y of FSAClassifier": lambda f: FSAClassifier(1).fit(X, f(CLASSES)).coef_,
    "y of FSACox": lambda f: FSACox(1).fit(X, f(SURVIVAL)).coef_,
    "y of concordance": lambda f: FSACox(1).fit(X, SURVIVAL).score(X, f(SURVIVAL)),
    "offset of fit": lambda f: FSARegressor(2).fit(X, NUMBERS, offset=f(WEIGHTS)).coef_,
    "offset of predict": lambda f: FSARegressor(2).fit(X, NUMBERS).predict(X, f(WEIGHTS)),
    "sample_weight of fsa_path": lambda f: (
        fsa_path(FSARegressor(), X, NUMBERS, 2, sample_weight=f(WEIGHTS)).coefs
    ),
    "y of FSACV": lambda f: FSACV(FSARegressor(), k=2, cv=2, scoring="r2").fit(X, f(NUMBERS)).coef_,
    "groups of FSACV": lambda f: (
        FSACV(FSARegressor(), k=2, cv=GroupKFold(2)).fit(X, NUMBERS, groups=f(CLASSES)).cv_results_
    ),
    "y of R²": lambda f: FSARegressor(2).fit(X, NUMBERS).score(X, f(NUMBERS)),
    "y of accuracy": lambda f: FSAClassifier(1).fit(X, CLASSES).score(X, f(CLASSES)),
    "y of compare": lambda f: compare(X, f(CLASSES), [LDA()], cv=2)["log_loss"],
    "y of a plot": lambda f: (
        plot.discriminants(two_columns(), X[["a", "d"]], f(CLASSES), ax=axes())
        .patches[0]
        .get_data()[0]
    ),
    "y of reliability": lambda f: (
        plot.reliability(f(CLASSES), X["d"].rank(pct=True), ax=axes()).collections[1].get_offsets()
    ),
}


def to_polars(data):
    return pl.from_pandas(data)


def to_arrow(data):
    is_table = isinstance(data, pd.DataFrame)
    return pa.Table.from_pandas(data, preserve_index=False) if is_table else pa.array(data)


@pytest.mark.parametrize("case", PER_ROW)
def test_the_same_rows_in_another_order_are_refused(case):
    name = case.split()[0]
    with pytest.raises(ValueError, match=rf"^{name} has the row labels of \w+ in another order"):
        PER_ROW[case](lambda given: given.sort_index())


@pytest.mark.parametrize("case", PER_ROW)
def test_rows_with_the_same_other_or_no_labels_pair_by_position(case):
    expected = PER_ROW[case](np.asarray)
    for form in (lambda given: given, lambda given: given.rename(index=str), to_polars, to_arrow):
        assert_allclose(PER_ROW[case](form), expected, rtol=1e-10)


def test_what_users_plainly_mean_is_not_refused():
    kept = X.sort_index().query("c > -1")
    y = CLASSES[kept.index].to_numpy()
    doubled = pd.concat([X, X]), pd.concat([CLASSES, CLASSES])
    split = train_test_split(kept, pd.Series(y), random_state=0)
    for rows, labels in [(kept, pd.Series(y)), doubled, split[::2], (to_polars(X), CLASSES)]:
        means = pd.DataFrame(rows.to_numpy()).groupby(labels.to_numpy()).mean()
        assert_allclose(LDA().fit(rows, labels).means_, means)
    assert_array_equal(cross_val_score(LDA(), kept, pd.Series(y)), cross_val_score(LDA(), kept, y))


INDEXES = [
    pd.RangeIndex(4),
    pd.Index(list("abcd")),
    pd.Index([1, 1, 2, 3]),
    pd.Index([np.nan, 1, 2, 3]),
    pd.Index([None, "a", 1, (2, 3)]),
    pd.Index([pd.NA, 1, 2, 3], dtype="Int64"),
    pd.CategoricalIndex(list("abcd")),
    pd.date_range("2020", periods=4, tz="UTC"),
    pd.MultiIndex.from_product([[0, 1], ["a", "b"]]),
]


@pytest.mark.parametrize("index", INDEXES)
def test_any_kind_of_row_label(index):
    y = pd.Series(0, index)
    check_same_rows("y", y, index.copy())
    with pytest.raises(ValueError, match="another order"):
        check_same_rows("y", y.iloc[::-1], index)
    for other in INDEXES:
        check_same_rows("y", y, other)


def test_an_index_stored_in_an_arrow_table_labels_its_rows():
    table = pa.Table.from_pandas(X)
    for each in table, table.to_batches()[0]:
        assert LDA().fit(each, CLASSES).feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="another order"):
        LDA().fit(table, CLASSES.sort_index())


def test_an_offset_with_the_responses_in_another_order_is_refused():
    y = X[["a", "b"]]
    with pytest.raises(ValueError, match="offset has the columns 'b', 'a', but the model's order"):
        FSARegressor(1).fit(X, y, offset=y[["b", "a"]] / 2)
    model = FSARegressor(1).fit(X, y)
    with pytest.raises(ValueError, match="offset has the columns 'b', 'a'"):
        model.predict(X, y[["b", "a"]])
    with pytest.raises(ValueError, match="y has the columns 'b', 'a'"):
        model.score(X, y[["b", "a"]])


@pytest.mark.parametrize(
    ("shift", "priors"),
    [
        (0, pd.Series({1: 0.9, 0: 0.1})),
        (0, pd.Series([0.9, 0.1], pd.RangeIndex(1, -1, -1))),
        (1, pd.Series({2: 0.9, 1: 0.1})),
        (1, pd.Series([0.1, 0.9])),
        (1, pl.Series([0.1, 0.9])),
        (1, pa.array([0.1, 0.9])),
    ],
)
def test_priors_go_by_label(shift, priors):
    model = LDA(priors=priors).fit(X, CLASSES + shift)
    assert_allclose(model.priors_, [0.1, 0.9])
    assert_allclose(
        LDA().fit(X, CLASSES + shift).predict_proba(X, priors=priors), model.predict_proba(X)
    )


@pytest.mark.parametrize(
    ("index", "message"), [(range(1, 3), "no entry for the classes 0"), ([1, 1], "a class twice")]
)
def test_priors_with_other_labels_are_refused(index, message):
    with pytest.raises(ValueError, match=message):
        LDA(priors=pd.Series(0.5, index)).fit(X, CLASSES)


@pytest.mark.parametrize(
    ("columns", "last"),
    [
        ("abcd", pd.Series([True, False, False, False], list("dcba"))),
        ("abcd", pd.Series([False, False, False, True])),
        ("abcd", {"d": True, "a": False, "b": False, "c": False}),
        ("abcd", pl.Series([False, False, False, True])),
        ("abcd", pa.array(["d"])),
        (range(4), pd.Series([True, False, False, False], range(3, -1, -1))),
        (range(1, 5), pd.Series([True, False, False, False], range(4, 0, -1))),
        (range(1, 5), [4]),
        (range(2020, 2024), [2023]),
        (range(2020, 2024), [3]),
        ([0.5, 1.5, 2.5, 3.5], [3.5]),
    ],
)
def test_include_and_exclude_go_by_label(columns, last):
    table = X.set_axis(list(columns), axis=1)
    assert_array_equal(FSARegressor(1, exclude=last).fit(table, NUMBERS).selected_, [0])
    assert_array_equal(FSARegressor(1, include=last).fit(table, 2 * X["a"]).selected_, [3])


@pytest.mark.parametrize(
    ("columns", "exclude", "message"),
    [
        ("abcd", [0, 0, 0, 1], "may be a mask or positions"),
        (range(1, 5), [1], "may be positions or names"),
        ("abcd", pd.Series(True, list("abce")), "each column of X must appear once"),
    ],
)
def test_ambiguous_columns_are_refused(columns, exclude, message):
    with pytest.raises(ValueError, match=message):
        FSARegressor(1, exclude=exclude).fit(X.set_axis(list(columns), axis=1), NUMBERS)


TURN = Permutation([1, 2, 0, 3])


@pytest.mark.parametrize(
    "given",
    [
        pd.Series({"d": "d", "b": "c", "a": "b", "c": "a"}),
        pd.Series({"d": 3, "b": 2, "a": 1, "c": 0}),
        pd.Series({3: 3, 2: 0, 1: 2, 0: 1}),
        pd.Series([1, 2, 0, 3]),
        pl.Series(list("bcad")),
    ],
)
def test_a_permutation_goes_by_label(given):
    assert GipsCovariance(permutation=given).fit(X).permutation_ == TURN
    assert GipsLDA(permutation=given).fit(X, CLASSES).permutation_ == TURN
    assert GipsQDA(permutation=given).fit(X, CLASSES).permutations_ == {0: TURN, 1: TURN}
    S = X.cov()
    assert_allclose(project(S, given), project(S.to_numpy(), TURN))
    assert log_posterior(S, 80, given) == log_posterior(S.to_numpy(), 80, TURN)
    assert log_likelihood(S, 80, given) == log_likelihood(S.to_numpy(), 80, TURN)


def test_a_series_of_permutations_goes_by_class():
    assert Permutation(pd.Series({3: 3, 2: 0, 1: 2, 0: 1})) == TURN
    model = GipsQDA(permutation=pd.Series({1: "(1,2,3)", 0: "()"})).fit(X, CLASSES)
    assert model.permutations_ == {0: Permutation.identity(4), 1: TURN}


def test_labelled_covariances_are_matched_to_the_first():
    first, second = X[:40].cov(), X[40:].cov()
    turned = second.loc[list("cadb"), list("dcba")]
    plain = [first.to_numpy(), second.to_numpy()]
    assert log_posterior([first, turned], 40, TURN) == log_posterior(plain, 40, TURN)
    assert log_posterior(first, 40, TURN, D=turned) == log_posterior(first, 40, TURN, D=plain[1])
    model = GipsCovariance(permutation=TURN).fit(X)
    assert model.error_norm(turned) == pytest.approx(
        ((model.covariance_ - plain[1]) ** 2).sum() / 4
    )
    with pytest.raises(ValueError, match="each column must appear once"):
        find_symmetry([first, second.rename(index=str.upper, columns=str.upper)], 40)


def test_reliability_matches_probabilities_by_class():
    y = CLASSES.map({0: "no", 1: "yes"})
    named = pd.DataFrame(LDA().fit(X, y).predict_proba(X), X.index, ["no", "yes"])
    drawn = [plot.reliability(y, each, ax=axes()) for each in (named[["yes", "no"]], named.values)]
    assert_allclose(*(ax.collections[1].get_offsets() for ax in drawn))


@pytest.mark.parametrize("form", [to_polars, to_arrow])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LDA(), "predict_proba"),
        (LDA(), "transform"),
        (GipsCovariance(), "mahalanobis"),
        (FSAClassifier(1), "predict_proba"),
        (FSAClassifier(1), "transform"),
        (FSACV(FSAClassifier(), k=1, cv=2, scoring="accuracy"), "predict_proba"),
    ],
)
def test_polars_and_arrow_tables_read_like_pandas(form, model, method):
    table = X.assign(c=X["c"] > 0)
    expected = getattr(model.fit(table, CLASSES), method)(table)
    result = getattr(model.fit(form(table), CLASSES.to_numpy()), method)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_allclose(result(form(table)), expected)
    with pytest.raises(ValueError, match="same order"):
        result(form(table[list("badc")]))
    with pytest.raises(ValueError, match="not numbers: 'c'"):
        result(form(table.assign(c="1")))


def test_responses_in_an_arrow_table_keep_their_names():
    assert FSARegressor(1).fit(X, to_arrow(X[["a", "b"]])).response_names() == ["a", "b"]


def test_polars_keeps_its_kinds_and_needs_no_pyarrow(monkeypatch):
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    frame = pl.DataFrame(
        {
            "count": [1, None],
            "flag": [True, None],
            "text": ["a", None],
            "price": [Decimal("1.5"), None],
            "day": [date(2020, 1, 1), None],
            "moment": pl.Series([moment, None]).dt.convert_time_zone("Asia/Tokyo"),
            "level": pl.Series(["b", None], dtype=pl.Categorical),
            "grade": pl.Series(["low", None], dtype=pl.Enum(["low", "high"])),
        }
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delattr(pl.DataFrame, "to_arrow")
    monkeypatch.delattr(pl.Series, "to_arrow")
    converted = as_pandas(frame)
    first = [1, True, "a", 1.5, pd.Timestamp("2020"), moment, "b", "low"]
    assert converted.iloc[0].tolist() == first
    assert converted.iloc[1].isna().all()
    assert converted["moment"][0].hour == 9
    assert converted["grade"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    with pytest.raises(ValueError, match=r"collect\(\)"):
        LDA().fit(frame.lazy(), [0, 1])


def test_polars_columns_keep_their_order_and_a_gap_changes_only_its_own():
    columns = {"a": [1.5, 2], "b": [2**53 + 1, 1], "c": ["u", "v"], "d": [None, 4], "e": [0.5, 1]}
    frame = as_pandas(pl.DataFrame(columns, strict=False))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns))


@pytest.mark.parametrize("model", [LDA(), FSAClassifier(1), FSARegressor(1)])
def test_a_response_that_was_left_among_the_columns_is_refused(model):
    frame = pd.DataFrame({"dose": np.arange(20.0), "ill": np.arange(20) % 2})
    with pytest.raises(ValueError, match="y is also the column 'ill' of X"):
        model.fit(frame, frame["ill"])
    model.fit(frame, (frame["dose"] > 5).rename("ill"))
