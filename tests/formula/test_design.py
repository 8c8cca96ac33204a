"""The columns that formulas make, against hand-built ones and statsmodels."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import LDA, Formula, FSARegressor
from leanfit.formula.training import Training

pytestmark = pytest.mark.filterwarnings("ignore:k=.* is more than")
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": rng.normal(size=80),
        "a": rng.uniform(1, 2, 80),
        "b": rng.integers(1, 5, 80),
        "g": rng.choice(list("pqr"), 80),
        "h": pd.Categorical(rng.choice(["low", "high"], 80), ["low", "unused", "high"]),
    }
)


def fit(formula, frame=FRAME):
    return Formula(FSARegressor(50), formula).fit(frame)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        (".", "a b g[q] g[r] h[high]"),
        (". - g - b", "a h[high]"),
        ("g + . + a:b", "g[q] g[r] a b h[high] a:b"),
        ("(. - g - h):h", "a:h[low] a:h[high] b:h[low] b:h[high]"),
        ("a * g", "a g[q] g[r] a:g[q] a:g[r]"),
        ("a:g", "a:g[p] a:g[q] a:g[r]"),
        ("(a + b + h)^2", "a b h[high] a:b a:h[high] b:h[high]"),
        ("h / a", "h[high] h[low]:a h[high]:a"),
        ("0 + a + g + h", "a g[p] g[q] g[r] h[high]"),
        (
            "factor(b) + poly(a,2)",
            "factor(b)[2] factor(b)[3] factor(b)[4] poly(a,2)[1] poly(a,2)[2]",
        ),
    ],
)
def test_columns_are_those_that_r_makes(right, names):
    assert fit(f"y ~ {right}").design(FRAME).columns.tolist() == names.split()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a * g * h", None),
        # As in R, the six cells and the intercept are one column too many.
        pytest.param("a + g:h", None, marks=pytest.mark.filterwarnings("ignore:.*is aliased")),
        ("g + a:g - 1", None),
        ("C(b) * a", None),
        ("log(a) + sqrt(b):g", "np.log(a) + np.sqrt(b):g"),
        ("I(a^2 + 1/b) + I(-a^(1+2))", "I(a**2 + 1/b) + I(-a**3)"),
        ("I(a > 1.5 & g %in% c('p', 'q') | !b != 2)", "I((a > 1.5) & (g != 'r') | (b == 2))"),
        ("poly(a, 3)", "a + I(a**2) + I(a**3)"),
        ("bs(a, df=5) + scale(b)", "bs(a, df=5) + b"),
    ],
)
def test_the_fit_is_that_of_statsmodels_and_new_rows_get_the_training_transforms(ours, theirs):
    tidy = FRAME.assign(h=FRAME["h"].astype(str))
    expected = smf.ols(f"y ~ {theirs or ours}", tidy).fit().fittedvalues
    assert_allclose(fit(f"y ~ {ours}").predict(FRAME[:7]), expected[:7], atol=1e-6)


@pytest.mark.parametrize("name", ["Sepal.Length", "class", "größe", "log", "x.1"])
def test_names_need_no_quotes_where_r_needs_none(name):
    design = fit(f"y ~ {name} + log({name})", FRAME.rename(columns={"a": name})).design
    assert_allclose(design({name: [np.e]}), [[np.e, 1]])


@given(st.text(st.characters(codec="utf-8", exclude_characters="`"), min_size=2, max_size=8))
def test_any_name_works_in_backticks(name):
    frame = FRAME[["y", "a"]].rename(columns={"a": name})
    assert_allclose(fit(f"y ~ . + I(2 * `{name}`^2)", frame).design({name: [3]}), [[3, 18]])


@given(
    st.lists(
        st.sampled_from([*"abg.+-*:/^()~,|`'\" 012", "log(", "I(", "c(", "C(", "offset("]),
        max_size=9,
    )
)
def test_any_text_gives_a_fit_or_our_own_error(pieces):
    try:
        model = fit("y ~ " + "".join(pieces))
    except ValueError as error:
        origin = error.__traceback__
        while origin.tb_next:
            origin = origin.tb_next
        assert "leanfit" in origin.tb_frame.f_globals["__name__"]
    else:
        assert np.isfinite(model.predict(FRAME)).all()


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("secret", "The table has no column 'secret'"),
        ("I(a * secret)", "The table has no column 'secret'"),
        ("open('made', 'w')", "open is not one of the functions"),
        ("I(__import__('os'))", "__import__ is not one of the functions"),
        ("np.log(a)", "np.log is not one of the functions"),
        ("a.sum()", "a.sum is not one of the functions"),
        ("I(a[0])", "Only columns, numbers, text, operators"),
        ("{a}", "cannot be read"),
        ("log(a, 2, 3)", "too many positional arguments. log takes x, base"),
        ("I(a + 9^9^9^9)", "is infinite or undefined in the rows 0, 1"),
        ("log(a - 5)", r"log\(a - 5\) is infinite or undefined in the rows 0, 1"),
        ("log(b - 1)", r"log\(b - 1\) is infinite .* log1p"),
        ("I(log(a - 5) > 0)", "is infinite or undefined"),
        ("scale(log(b - 1))", r"log\(b - 1\) is infinite"),
        ("I(g == 1)", "compares the text in g with the number 1"),
        ("I(b == '1')", "compares the text '1' with the number in b"),
        ("I(g %in% c(1, 2))", "compares the text in g with the number 1, 2"),
        ("I(a %in% b)", "must list constants"),
        ("I(1 < a < 2)", "cannot be chained"),
        ("sqrt(g)", "'g' must hold numbers, but has"),
        ("poly(b, 4)", "less than the number of different values, and b has 4"),
        ("poly(a, b)", "takes one column, and then constants"),
        ("I(poly(a, 3) * poly(a, 2))", "different numbers of columns"),
        ("bs(a, df=5, knots=1.5)", "df and knots both"),
        ("ns(a, knots=7)", "knots must lie between"),
        ("scale(I(0 * a))", "is constant"),
        ("C(g, ref='z')", "no level 'z', only 'p', 'q', 'r'"),
        ("C(g, base=2)", "unexpected keyword argument 'base'. C takes x, levels, ref"),
        ("factor(g, levels=c('p', 'q'))", "its levels lack 'r'"),
        ("cut(b, c(1, 2, 4))", r"none of its intervals holds 1\.0.* include\.lowest=TRUE"),
        ("a + (1 | g)", "is a random effect"),
        ("a:offset(b)", "multiplies an offset"),
        ("I(" * 2000 + "a" + ")" * 2000, "nested too deeply"),
        ("log(a", "lacks a closing parenthesis"),
        ("2 * a", r"Put arithmetic inside I\(\)"),
        ("y + a", "'y' is on both sides"),
        (". - bb", "no column 'bb'. Did you mean 'b'"),
        ("a * b * g * h * I(a) * I(b)", "above order 5"),
        ("1", "no predictor"),
        ("(a + b)^9", "above order 5"),
    ],
    ids=lambda text: text[:30],
)
def test_a_formula_can_reach_only_the_table_and_the_listed_functions(right, message):
    secret, before = FRAME["a"], FRAME.copy()  # noqa: F841
    with pytest.raises(ValueError, match=message):
        fit(f"y ~ {right}")
    pd.testing.assert_frame_equal(FRAME, before)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"row{n}" for n in range(80)], "'z' has 80 different values .* looks like an identifier"),
        (["1", "2"] * 39 + ["3", "none"], "'z' must hold numbers, but has 'none', first in row 79"),
        ([1.5] * 79 + ["?"], "'z' must hold numbers, but has '\\?'"),
        (["5%", "10%"] * 40, "'z' must hold numbers, but has '5%', '10%'"),
        (["₹12", "15 kr"] * 40, "'z' must hold numbers, but has '₹12', '15 kr'"),
        (["1", "2"] * 40, "'z' holds its numbers as"),
        (pd.date_range("2020-01-01", periods=80), "'z' holds dates. For the days since"),
    ],
)
def test_text_that_is_not_categories_is_named_unless_declared(values, message):
    with pytest.raises(ValueError, match=message):
        fit("y ~ .", FRAME.assign(z=values))
    assert fit("y ~ C(z)", FRAME.assign(z=values)).n_features_in_ == 1


def test_too_many_interactions_are_refused_before_they_are_listed():
    with pytest.raises(ValueError, match="order 2 among 2,000 columns"):
        fit("~ .^2", pd.DataFrame(np.zeros((2, 2000))))


def test_numerals_are_text_unless_used_in_arithmetic():
    frame = FRAME.assign(b=FRAME["b"].astype(str))
    assert_array_equal(fit("y ~ I(2 * b)", frame).design(frame), 2 * FRAME[["b"]])
    with pytest.raises(ValueError, match="compares the text in b with the number 1"):
        fit("y ~ I(b == 1)", frame)


def test_a_boolean_is_a_factor_that_keeps_its_name_where_it_has_one_column():
    frame = FRAME.assign(flag=FRAME["b"] > 2)
    names = fit("y ~ flag / a", frame).design(frame).columns.tolist()
    assert names == ["flag", "flag[False]:a", "flag[True]:a"]


def test_small_integers_are_computed_in_double_precision():
    frame = FRAME.assign(b=(FRAME["b"] * 30).astype(np.int8))
    wide = frame["b"].astype(float)
    expected = np.column_stack([np.log(wide), wide * wide])
    assert_array_equal(fit("y ~ log(b) + I(b * b)", frame).design(frame), expected)


def test_long_codes_stay_apart():
    frame = FRAME.assign(code=2**60 + FRAME["b"])
    design = Formula(LDA(), f"g ~ C(code) + I(code == {2**60 + 1})").fit(frame).design(frame)
    assert_array_equal(design, np.equal.outer(frame["b"].to_numpy(), [2, 3, 4, 1]))


def test_b_splines_are_constant_beyond_their_boundary_knots():
    model = fit("y ~ bs(a, df=5)")
    assert_array_equal(
        model.predict({"a": [-50, 50]}), model.predict({"a": [FRAME["a"].min(), FRAME["a"].max()]})
    )


@pytest.mark.parametrize("spline", ["bs(z, df=7)", "ns(z, df=7)"])
def test_knots_that_coincide_are_merged(spline):
    frame = FRAME.assign(z=(FRAME["a"] - 1.6).clip(0))
    columns = fit(f"y ~ {spline}", frame).design(frame).assign(one=1)
    assert np.linalg.matrix_rank(columns) == columns.shape[1] < 8


def test_equal_intervals_are_those_of_the_training_rows_and_the_outer_ones_are_open():
    model = fit("y ~ cut(b, 3)")
    design = model.design({"b": [-100, 2, 2.5, 3, 100]})
    assert design.columns.tolist() == ["cut(b, 3)[(2,3]]", "cut(b, 3)[(3,Inf]]"]
    assert_array_equal(design, [[0, 0], [0, 0], [1, 0], [1, 0], [0, 1]])


@pytest.mark.parametrize("term", ["C(g, ref='q')", "relevel(g, 'q')", "factor(g, ref='q')"])
def test_a_reference_level_need_not_be_among_the_new_rows(term):
    model = fit(f"y ~ {term}")
    assert_array_equal(model.design({"g": ["r", "p"]}), [[0, 1], [1, 0]])
    assert f"The reference level is 'q' for {term}." in model.summary().notes


def test_spacing_does_not_make_another_variable():
    assert fit("y ~ b + log(a) - log( a )").design(FRAME).columns.tolist() == ["b"]


def test_a_change_may_be_explained_by_its_baseline_only():
    assert fit("I(y - a) ~ a").coef_ == pytest.approx(fit("y ~ a").coef_ - 1)
    with pytest.raises(ValueError, match="'y', 'a' are on both sides"):
        fit("I(y - a) ~ a + y")


def test_a_design_tells_the_term_of_each_column_and_the_columns_of_each_term():
    design = fit("y ~ g + poly(a, 2) + I(a / b):h").fitted_state().design
    assert design.term_names == ["g", "poly(a, 2)", "I(a / b):h"]
    assert design.column_terms.tolist() == [0, 0, 1, 1, 2, 2]
    assert design.term_inputs == [["g"], ["a"], ["a", "b", "h"]]


def test_ten_thousand_terms_can_be_written_out():
    frame = pd.DataFrame(rng.normal(size=(5, 10_000))).add_prefix("x")
    right = " + ".join(f"x{n}:x{n + 1}" for n in range(9_999))
    X = Training.of(f"~ {right}", frame, None, {}, subset=None, missing="raise").X
    assert_array_equal(X, frame.to_numpy()[:, :-1] * frame.to_numpy()[:, 1:])


@pytest.mark.parametrize(("right", "count"), [("C(g)", "29,999"), ("C(g):C(h)", "900,000,000")])
def test_too_many_levels_are_refused_before_memory_is_filled(right, count, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=16e9))
    codes = np.arange(150_000) % 30_000
    with pytest.raises(ValueError, match=f"GB of memory.* makes {count} of the columns"):
        fit(f"y ~ {right}", pd.DataFrame({"y": 1.0, "g": codes, "h": codes}))
