import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm

from leanfit.datasets import make_survey


def test_the_factors_have_the_stated_variogram():
    ratios = []
    for seed in range(15):
        survey = make_survey(300, random_state=seed)
        truth, distances = survey.truth, pdist(survey.coords)
        rest = truth["theta"] - survey.covariates.to_numpy() @ truth["effects"].T
        for factor, range_ in zip(rest.T, truth["range"], strict=True):
            expected = 0.5**2 + 0.8**2 * (1 - np.exp(-distances / range_))
            ratios.append((pdist(factor[:, None]) ** 2 / 2 / expected)[distances < 200].mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_villages_share_a_location_and_an_effect():
    survey = make_survey(4000, n_villages=1000, location_sd=3)
    assert len(survey.coords.drop_duplicates()) == 1000
    rest = survey.truth["theta"] - survey.covariates.to_numpy() @ survey.truth["effects"].T
    by_village = rest.reshape(4, 1000, 3)
    assert by_village.var(axis=0, ddof=1).mean() == pytest.approx(0.5**2, rel=0.05)
    assert by_village.var() == pytest.approx(3**2 + 0.8**2 + 0.5**2, rel=0.1)


def test_answers_follow_the_probit_model():
    survey = make_survey(5000, item_effects=np.linspace(-1, 1, 12), missing=0.2)
    truth = survey.truth
    direct = survey.covariates.to_numpy() * np.linspace(-1, 1, 12)
    chances = norm.cdf(truth["easiness"] + truth["theta"] @ truth["discrimination"].T + direct)
    errors = survey.items.astype(float) - chances
    assert (errors * (chances - 0.5)).mean().abs().max() < 0.007
    assert errors.isna().to_numpy().mean() == pytest.approx(0.2, abs=0.01)
