"""The columns that formulas make, against hand-built ones and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from leanfit import Formula, FSARegressor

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
        ("I(a[0])", "only columns, numbers, text, operators"),
        ("{a}", "cannot be read"),
        ("log(a, b)", "cannot be computed"),
        ("I(a + 9^9^9^9)", "infinity in row 0"),
        ("log(a - 5)", r"missing value \(NaN\) in row 0, column 'log\(a - 5\)'"),
        ("log(a", "lacks a closing parenthesis"),
        ("2 * a", r"Put arithmetic inside I\(\)"),
        ("y + a", "'y' is on both sides"),
        (". - bb", "no column 'bb'. Did you mean 'b'"),
        ("a * b * g * h * I(a) * I(b)", "above order 5"),
        ("1", "no predictor"),
        ("(a + b)^9", "above order 5"),
    ],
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
        (["1", "2"] * 40, "'z' holds its numbers as"),
        (pd.date_range("2020-01-01", periods=80), "'z' holds datetime64"),
    ],
)
def test_text_that_is_not_categories_is_named_unless_declared(values, message):
    with pytest.raises(ValueError, match=message):
        fit("y ~ .", FRAME.assign(z=values))
    assert fit("y ~ C(z)", FRAME.assign(z=values)).n_features_in_ == 1


def test_too_many_interactions_are_refused_before_they_are_listed():
    with pytest.raises(ValueError, match="order 2 among 2,000 columns"):
        fit("~ .^2", pd.DataFrame(np.zeros((2, 2000))))
