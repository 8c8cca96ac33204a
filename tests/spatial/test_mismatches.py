"""New sites that are not in the survey's coordinates."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from leanfit import SpatialIFA

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
rng = np.random.default_rng(0)
ITEMS, LOCAL = rng.random((30, 3)) > 0.5, 5000 * rng.random((30, 2))
UTM = LOCAL + np.array([4e5, 1.5e6])
DEGREES = pd.DataFrame(LOCAL / 1e5 + [9, 13], columns=["lon", "lat"])
SURVEYS = {"local": LOCAL, "utm": UTM, "km": UTM / 1000, "degrees": DEGREES}


@cache
def fitted(name):
    return SpatialIFA(1, n_chains=1, n_warmup=10, n_draws=10).fit(ITEMS, coords=SURVEYS[name])


@pytest.mark.parametrize(
    ("name", "sites", "cause"),
    [
        ("utm", UTM / 1000, "are they in kilometres"),
        ("local", LOCAL / 1000, "are they in kilometres"),
        ("km", UTM, "are they in metres, and the survey in kilometres"),
        ("utm", UTM / 0.3048, "are they in feet"),
        ("utm", UTM[:, ::-1], "swapped"),
        ("degrees", DEGREES.set_axis(["lat", "lon"], axis=1), "swapped"),
        ("utm", DEGREES.to_numpy(), "They may be in degrees"),
        ("utm", UTM + 1e5, "far outside the survey.* Check their unit"),
    ],
)
def test_the_likely_cause_is_named(name, sites, cause):
    model = fitted(name)
    for call in model.predict, model.predict_items, lambda sites: model.transform(ITEMS, sites):
        with pytest.warns(UserWarning, match=cause) as caught:
            call(sites)
        assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    "sites", [LOCAL + 8000, LOCAL[:, ::-1] + [6000, 0], [[0, 0]], [[1e7, 1e7], [2000, 2000]]]
)
def test_a_neighbouring_region_and_a_few_far_sites_pass(sites):
    assert np.isfinite(fitted("local").predict(sites)).all()
