"""Displaying a model, or completing its attributes, evaluates all its properties."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone

from leanfit import LDA
from tests.storage.examples import FITS, fit


@pytest.mark.parametrize("name", sorted(set(FITS) - {"fsa-path"}))
def test_every_model_can_be_displayed_before_and_after_fitting(name):
    model = fit(name)
    for each in model, clone(model):
        assert type(model).__name__ in each._repr_html_()
        assert "fit" in dir(each)


def test_displaying_a_wide_model_does_not_build_its_covariance():
    model = LDA().fit(np.random.default_rng(0).normal(size=(20, 4000)), np.arange(20) % 2)
    tracemalloc.start()
    dir(model), model._repr_html_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2
