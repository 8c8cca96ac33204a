import numpy as np
import pytest

from leanfit import Formula, SpatialIFA
from leanfit.datasets import make_survey

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ITEMS = make_survey(200, n_levels=6).items.iloc[:, :4].set_axis(list("abcd"), axis=1) + 1


def quick(n_factors=1):
    return SpatialIFA(n_factors, n_chains=1, n_warmup=60, n_draws=60)


@pytest.mark.parametrize("answer", ["Yes", True])
def test_yes_is_no_level_of_an_item_coded_1_and_2(answer):
    with pytest.raises(ValueError, match="whose levels are 1 and 2"):
        quick().fit((ITEMS > 3) + 1).transform({"a": answer})


@pytest.mark.parametrize(("top", "codes"), [(6, [9]), (6, [8]), (5, [8, 9]), (2, [8]), (6, [-1])])
def test_codes_beyond_a_gap_are_refused(top, codes):
    items = ITEMS.clip(upper=top)
    items.iloc[: len(codes), 0] = codes
    with pytest.raises(ValueError, match=f"'a' of items has {codes[0]}, far from the answers 1 to"):
        quick().fit(items)


def test_scales_that_hold_such_numbers_are_taken():
    items = ITEMS.assign(a=ITEMS["a"] + 3, b=np.where(ITEMS["b"] > 3, 1, -1), c=ITEMS["c"] - 4)
    assert quick().fit(items).levels_["a"] == (4, 5, 6, 7, 8, 9)
    assert quick().fit(ITEMS.assign(b=items["b"])).levels_["b"] == (-1, 1)


def test_new_rows_on_a_shifted_scale_are_refused():
    model = quick().fit(ITEMS)
    with pytest.raises(ValueError, match="coded as the training rows were"):
        model.transform(ITEMS - 1)
    np.testing.assert_array_equal(model.transform({"a": 7}), model.transform({"a": 6}))


def test_a_formula_does_not_take_a_renamed_item_for_unanswered():
    model = Formula(quick(), "a + b + c + d ~ 1").fit(ITEMS)
    with pytest.raises(ValueError, match="lacks the items 'a', and has 'a_2'"):
        model.transform(ITEMS.rename(columns={"a": "a_2"}))
    np.testing.assert_array_equal(model.transform(ITEMS.iloc[0]), model.transform(ITEMS[:1]))
    assert model.transform(ITEMS[["b"]]).sizes["respondent"] == 200


def test_the_summary_gives_no_loading_that_only_the_prior_sets():
    summary = quick().fit(ITEMS.assign(empty=np.nan, same=6)).summary()
    pattern, intervals = summary["pattern"], summary["standardised loadings"]
    assert pattern["communality"].isna().tolist() == [False] * 4 + [True] * 2
    explained = summary["factors"]["explained_variance"].item()
    assert explained == pytest.approx(pattern["communality"].mean())
    np.testing.assert_allclose(intervals["mean"], pattern.iloc[:4, 0])
    assert (
        (intervals["2.5%"] < intervals["mean"]) & (intervals["mean"] < intervals["97.5%"])
    ).all()
    assert "Nobody answered 'empty', 'same', or all alike" in repr(summary)
    assert "4 items cannot identify 2 factors" in repr(quick(2).fit(ITEMS).summary())
