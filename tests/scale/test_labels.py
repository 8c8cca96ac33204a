"""Dask's rows meet their own labels, or are refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import LDA, FSARegressor
from tests.scale.sources import counted_frame

NAMES = list("abc")
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=NAMES)
TABLE = TABLE.assign(y=(TABLE["a"] > 0) * 1, key=np.arange(120) % 7)
MODELS = pytest.mark.parametrize("model", [LDA(shrinkage=0), FSARegressor(2)], ids=["LDA", "FSA"])
LOOKUP = pd.DataFrame({"key": range(7), "z": 0})
SHUFFLES = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(LOOKUP, 3), on="key", broadcast=False),
}
# These repeat their order, but only if the same columns are read from a file.
PLANNED = {
    "broadcast": lambda frame: frame.merge(dd.from_pandas(LOOKUP, 2), on="key", broadcast=True),
    "lookup": lambda frame: dd.from_pandas(LOOKUP, 1).merge(frame, on="key"),
    "sort": lambda frame: frame.sort_values("key", shuffle_method="tasks"),
}


def assert_fits_as_in_memory(model, X, y):
    found = model.fit(X, y).coef_
    assert_allclose(found, model.fit(TABLE[NAMES], TABLE["y"]).coef_, rtol=1e-8, atol=1e-12)


def assert_refuses_rows_computed_apart(model, frame):
    for X, y in [
        (frame[NAMES], frame["y"].compute()),
        (frame[NAMES].values, frame["y"].values),
        (frame[NAMES], frame["y"].values),
        (frame[NAMES].compute(), frame["y"]),
    ]:
        with pytest.raises(ValueError, match="rows of X and y may not correspond"):
            model.fit(X, y)


@MODELS
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_rows_shuffled_apart_are_refused_until_persisted(model, shuffle):
    frame = SHUFFLES[shuffle](dd.from_pandas(TABLE, 3))
    assert_refuses_rows_computed_apart(model, frame)
    frame = frame.persist()
    assert_fits_as_in_memory(model, frame[NAMES], frame["y"].compute())
    assert_fits_as_in_memory(model, frame[NAMES].values, frame["y"].values)


@pytest.mark.parametrize("step", PLANNED)
def test_an_order_that_depends_on_the_plan_is_refused(step, tmp_path):
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path)
    frame, model = PLANNED[step](dd.read_parquet(tmp_path)), LDA(shrinkage=0)
    with pytest.raises(ValueError, match="may not correspond"):
        model.fit(frame[NAMES], frame["y"].compute())
    with pytest.raises(ValueError, match="may not correspond"):
        model.fit((frame[NAMES].fillna(0) * 1 + 0).values, (frame["y"].fillna(0) * 1 + 0).values)
    assert_fits_as_in_memory(model, frame[NAMES], frame["y"])


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_columns_of_one_shuffled_frame_correspond(shuffle):
    frame, model = SHUFFLES[shuffle](dd.from_pandas(TABLE, 3)), LDA(shrinkage=0)
    assert_fits_as_in_memory(model, frame[NAMES], frame["y"])
    assert model.score(frame[NAMES], frame["y"]) == model.score(TABLE[NAMES], TABLE["y"])
    with pytest.raises(ValueError, match="may not correspond"):
        model.score(frame[NAMES], frame["y"].compute())


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_shuffles_between_workers(cluster, shuffle):
    frame, model = SHUFFLES[shuffle](dd.from_pandas(TABLE, 3)), LDA(shrinkage=0)
    with pytest.raises(ValueError, match="may not correspond"):
        model.fit(frame[NAMES].values, frame["y"].values)
    assert_fits_as_in_memory(model, frame[NAMES], frame["y"])
    frame = frame.persist()
    assert_fits_as_in_memory(model, frame[NAMES], frame["y"].compute())


def test_an_array_cut_again_between_workers_keeps_its_order(cluster):
    X = da.from_array(TABLE[NAMES].to_numpy(), (120, 1)).rechunk((40, 3), method="p2p")
    assert_fits_as_in_memory(LDA(shrinkage=0), X, TABLE["y"])


@MODELS
def test_equally_many_chunks_cut_differently(model):
    frame, unknown = dd.from_pandas(TABLE, 3), counted_frame(TABLE, [10, 100])[0]
    for X, y in [
        (frame[NAMES], unknown["y"]),
        (frame[NAMES], frame["y"].repartition(divisions=[0, 5, 50, 119])),
        (unknown[NAMES], unknown["y"].repartition(npartitions=1).repartition(npartitions=3)),
        (frame[NAMES], da.from_array(TABLE["y"].to_numpy(), ((10, 10, 100),))),
        (da.from_array(TABLE[NAMES].to_numpy(), 40), unknown["y"]),
    ]:
        assert_fits_as_in_memory(model, X, y)


def test_an_offset_cut_differently():
    model, offset = FSARegressor(2).fit(TABLE[NAMES], TABLE["y"]), counted_frame(TABLE, [1, 9])[0]
    lazy = model.predict(dd.from_pandas(TABLE[NAMES], 3), offset["b"])
    assert_allclose(lazy.compute(), model.predict(TABLE[NAMES]) + TABLE["b"])


@MODELS
def test_the_same_rows_in_another_order_are_refused(model):
    X, y = dd.from_pandas(TABLE[NAMES], 3), TABLE["y"][::-1]
    for given in y, dd.from_pandas(y, 3, sort=False):
        with pytest.raises(ValueError, match="y has the row labels of X in another order"):
            model.fit(X, given)
