"""Imputed values and unseen levels, against tables that were filled in explicitly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from leanfit import LDA, Formula, FSARegressor

pytestmark = pytest.mark.filterwarnings("ignore:k=.* is more than")
rng = np.random.default_rng(0)
WHOLE = pd.DataFrame(
    {
        "a": rng.lognormal(size=120),
        "k": rng.integers(1, 4, 120).astype(float),
        "g": rng.choice(list("pqr"), 120, p=[0.6, 0.3, 0.1]),
        "flag": pd.array(rng.random(120) < 0.7),
        "y": rng.normal(size=120),
        "w": rng.uniform(1, 2, 120),
    }
)
GAPS = WHOLE.mask((np.add.outer(range(120), range(6)) % 10 == 0) & (np.arange(6) < 4))


def fit(right, table, **options):
    return Formula(FSARegressor(50), f"y ~ {right}", **{"missing": "impute"} | options).fit(table)


def test_each_fold_imputes_as_scikit_learn_does():
    encoder = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="z"),
        OneHotEncoder(drop="first", sparse_output=False),
    )
    columns = make_column_transformer((SimpleImputer(strategy="median"), ["a"]), (encoder, ["g"]))
    expected = cross_val_score(make_pipeline(columns, FSARegressor(4)), GAPS, GAPS["y"])
    model = Formula(FSARegressor(4), "y ~ a + g", missing="impute")
    assert_allclose(cross_val_score(model, GAPS, GAPS["y"]), expected)


def test_a_number_is_filled_before_its_transform_and_a_factor_gets_a_level():
    model = fit("log(a) + C(k) + flag + I(g == 'p') + I(k * flag * a)", GAPS)
    median, middle = GAPS["a"].median(), GAPS["k"].median()
    assert model.design(dict.fromkeys(GAPS)).iloc[0].to_dict() == {
        "log(a)": np.log(median),
        "C(k)[2.0]": 0,
        "C(k)[3.0]": 0,
        "C(k)[(missing)]": 1,
        "flag[True]": 0,
        "flag[(missing)]": 1,
        "I(g == 'p')": 0,
        "I(k * flag * a)": middle * median,
    }


def test_the_fills_are_those_of_the_subset_and_are_counted():
    model = fit("a + g", GAPS, subset="y > 0")
    used = GAPS[GAPS["y"] > 0]
    assert model.schema()["a"].fill == used["a"].median()
    assert model.n_imputed_ == used[["a", "g"]].isna().sum().to_dict()
    note = "Imputed 24 missing values in training: 12 in a, 12 in g."
    assert note in fit("a + g", GAPS).summary().notes


def test_a_column_without_gaps_in_training_is_filled_too():
    model = fit("a + g + flag", WHOLE)
    assert [each.is_imputed for each in model.schema()] == [True, True, True, False]
    at_median = model.predict(WHOLE.assign(a=WHOLE["a"].median())).mean()
    assert model.predict({"a": None, "g": None, "flag": None}) == pytest.approx([at_median])


def test_an_unseen_level_is_refused_or_gets_the_average_of_the_known_ones():
    new = {"g": "s", "a": 2.0}
    with pytest.raises(ValueError, match=r"the level 's', first in row 0.* unseen set to 'impute'"):
        fit("g * a", WHOLE).predict(new)
    model = fit("g * a", WHOLE, missing="raise", unseen="impute")
    assert model.predict(new) == pytest.approx([model.predict(WHOLE.assign(a=2.0)).mean()])
    with pytest.raises(ValueError, match="Values are missing from 1 of 1 rows"):
        model.predict(new | {"g": None})


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_a_response_a_weight_or_an_offset_is_never_invented(by_name, missing):
    table = WHOLE.copy()
    table.loc[3, "y"] = table.loc[4, "w"] = table.loc[5, "k"] = np.nan
    weights = "w" if by_name else table["w"].to_numpy()
    model = Formula(FSARegressor(1), "y ~ a + offset(k)")
    with pytest.raises(ValueError, match="the rows 3, 4, 5, in the columns 'k', 'y', '"):
        model.fit(table, sample_weight=weights)
    with pytest.warns(UserWarning, match="Dropped 3 training rows"):
        model.set_params(missing=missing).fit(table, sample_weight=weights)
    whole = table.dropna()
    bare = FSARegressor(1).fit(whole[["a"]], whole["y"], whole["w"], whole["k"])
    assert_array_equal(model.coef_, bare.coef_)
    with pytest.raises(ValueError, match="the rows 5, in the columns 'k'"):
        model.predict(table)
    with pytest.raises(ValueError, match=r"the rows 3, in the columns 'y'\. A score needs"):
        model.score(table[:5])


def test_a_missing_label_in_y_is_dropped_with_a_warning():
    with pytest.warns(UserWarning, match="Dropped 12 training rows"):
        model = Formula(LDA(), "~ a", missing="impute").fit(GAPS, GAPS["g"].tolist())
    assert model.classes_.tolist() == ["p", "q", "r"]


def test_imputation_hides_no_other_fault():
    with pytest.raises(ValueError, match=r"log\(a - 1\) is infinite or undefined"):
        fit("log(a - 1)", GAPS)
    with pytest.raises(ValueError, match="'a' is empty in the training rows"):
        fit("a + g", GAPS.assign(a=np.nan))
    with pytest.raises(ValueError, match="unseen must be one of 'raise', 'impute'"):
        fit("a", GAPS, unseen="ignore")
    with pytest.raises(ValueError, match=r"log\(y\) > 0 is infinite or undefined"):
        fit("a", GAPS, subset="log(y) > 0")
    with pytest.raises(ValueError, match="'k' has missing values beside whole numbers"):
        fit("C(k)", GAPS.assign(k=GAPS["k"].astype("Int64") + 2**60))


def test_one_blank_cell_does_not_decide_every_later_blank():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(["a", "b"], 1000), "y": rng.normal(size=1000)})
    frame.loc[0] = [None, 50.0]
    model = Formula(FSARegressor(1), "y ~ g", missing="impute").fit(frame)
    assert model.predict({"g": None}) == pytest.approx(frame["y"].mean())
    assert model.n_imputed_ == {"g": 1}
    frame.loc[:4] = [None, 50.0]
    assert model.set_params(estimator__k=2).fit(frame).predict({"g": None}) == pytest.approx(50)


def test_a_label_is_found_despite_padding_or_lost_zeros_but_not_in_another_case():
    frame = pd.DataFrame({"site": ["010", "020", "Old"] * 4, "y": [1.0, 2, 6] * 4})
    model = Formula(FSARegressor(2), "y ~ C(site)", missing="impute", unseen="impute").fit(frame)
    new = pd.DataFrame({"site": ["20", "Old ", "", "0020"]})
    assert_allclose(model.predict(new), [2, 6, 3, 3])
    with pytest.raises(ValueError, match="'OLD' differs only in letter case"):
        model.predict({"site": "OLD"})
    for options in {"formula": "y ~ I(site == 'old')"}, {"subset": "site != 'old'"}:
        with pytest.raises(ValueError, match="'old' differs only in letter case"):
            Formula(FSARegressor(1), "y ~ C(site)").set_params(**options).fit(frame)


def test_a_left_side_in_the_wrong_case_cannot_leave_the_response_among_the_predictors():
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        Formula(FSARegressor(1), "Y ~ .", missing="impute").fit(GAPS, GAPS["y"].to_numpy())
