"""Formulas in model files, beyond those that every format can hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit import load, save
from tests.storage.examples import FILES, FORMULAS, fit_formula


@pytest.mark.parametrize("name", FORMULAS)
def test_a_file_predicts_what_it_did_also_when_saved_again(name, tmp_path):
    version, _, _, new = FORMULAS[name]
    path = FILES / str(version) / f"{name}.leanfit"
    save(model := load(path), tmp_path / "again")
    for each in model, load(tmp_path / "again"):
        assert_allclose(each.predict(new), np.load(path.with_suffix(".npy")), atol=1e-13)


@pytest.mark.parametrize("name", FORMULAS)
def test_a_file_keeps_the_schema_and_the_summary(name, tmp_path):
    save(model := fit_formula(name), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.schema() == model.schema()
    assert repr(loaded.summary()) == repr(model.summary())


def test_a_file_without_a_schema_says_which_kinds_are_guessed():
    schema = load(FILES / "1" / "formula-old-rules.leanfit").schema()
    assert (schema["c"].kind, schema["c"].is_guessed) == ("number", False)
    assert (schema["flag"].kind, schema["flag"].is_guessed) == ("boolean", True)
    assert schema["kind"].levels == ("x", "y", "z")
