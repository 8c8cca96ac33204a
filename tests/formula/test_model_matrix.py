"""Design matrices against R's `model.matrix`, as recorded by tests/reference/model_matrix.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit.formula.training import Training

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "model_matrix.json").read_bytes())


def table(name):
    frame = pd.DataFrame(REFERENCE[name]).astype({"start": "M8[s]", "end": "M8[s]"})
    return frame.assign(grade=pd.Categorical(frame["grade"], ["low", "mid", "high"], ordered=True))


TRAINING, NEW = table("training"), table("new")


def assert_sums(columns, expected):
    weights = np.sin(np.arange(1, len(columns) + 1) ** 2)
    # The file has ten digits.
    assert_allclose(weights @ columns.to_numpy(), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case[0])
def test_columns_are_those_of_r_on_training_rows_and_on_new_rows(case):
    right, widths, training_sums, new_sums = case
    training = Training.of(f"~ {right}", TRAINING, None, {}, subset=None, missing="raise")
    design = training.design
    assert np.bincount(design.column_terms).tolist() == widths
    assert_sums(training.X, training_sums)
    assert_sums(design.predictors(design.read(NEW, design.inputs)), new_sums)
