"""Cox models that release 0.1 saved keep Breslow's ties, inside any other model.

Each file holds `FITS[name]()` under that release, and its array is `curves` of that model.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from leanfit import FSACV, Formula, FSACox, fsa_path, load, save

FILES = Path(__file__).parent / "files" / "1"
ROWS = np.arange(40)
X = pd.DataFrame({"a": np.sin(ROWS**2), "b": np.cos(3 * ROWS)})
Y = pd.DataFrame({"time": np.ceil(np.exp(np.cos(ROWS**3) - X["a"])), "event": ROWS % 4 > 0})
FITS = {
    "cox-path": lambda: fsa_path(FSACox(), X, Y, k=[2, 1]),
    "cox-formula-cv": lambda: Formula(FSACV(FSACox(), k=[2]), "Surv(time, event) ~ a + b").fit(
        X.join(Y)
    ),
}


def curves(model):
    return model.model(2).predict_survival(X, [0.5, 1, 3, 1000])


@pytest.mark.parametrize("name", FITS)
def test_they_predict_and_refit_as_they_did(name, tmp_path):
    save(load(FILES / f"{name}.leanfit"), tmp_path / "again")
    expected = np.load(FILES / f"{name}.npy")
    for model in load(FILES / f"{name}.leanfit"), load(tmp_path / "again"):
        assert_allclose(curves(model), expected, rtol=1e-12)
        assert "Breslow" in model.summary().title
        rows = (X.join(Y),) if isinstance(model, Formula) else (X, Y)
        refitted = clone(model.model(2)).fit(*rows)
        assert_allclose(refitted.predict_survival(X, [0.5, 1, 3]), expected[:, :3], rtol=1e-5)
        assert [value for key, value in model.estimator.get_params().items() if "ties" in key] == [
            "breslow"
        ]
