"""A saved model comes back whole, and a bad file gets a clear error."""

import contextlib
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from leanfit import FSACV, LDA, QDA, Formula, FSARegressor, GipsQDA, SpatialIFA, load, save
from leanfit._core import memory, precision
from leanfit.covariance import scaling
from leanfit.discriminant import calibration
from leanfit.storage import ModelFileError
from leanfit.storage.files import FORMAT_VERSION
from leanfit.symmetry import Permutation
from tests.storage.examples import CLASSES, FILES, FITS, FRAME, NOISE, PLACES, X, fit, predictions

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.leanfit"


@pytest.fixture
def reloaded(path):
    return lambda model: save(model, path) or load(path)


def rewritten(source, target, **members):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, members.get(name, lambda data: data)(old.read(name)))
    return target


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_is_the_saved_one(name, reloaded, path):
    model = fit(name)
    loaded, first = reloaded(model), path.read_bytes()
    assert_array_equal(predictions(loaded), predictions(model))
    assert (repr(loaded), repr(loaded.summary())) == (repr(model), repr(model.summary()))
    assert set(vars(loaded)) == set(vars(model))
    reloaded(loaded)
    assert path.read_bytes() == first


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", FITS)
def test_the_files_of_every_format_still_predict_what_they_did(version, name):
    model = load(FILES / str(version) / f"{name}.leanfit")
    expected = np.load(FILES / str(version) / f"{name}.npy")
    assert_allclose(predictions(model), expected, atol=1e3 * np.finfo(expected.dtype).eps)
    assert model.summary().tables


@pytest.mark.parametrize("name", ["lda-wide", "qda-stays", "gips-covariance-single"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_changed_constants_do_not_alter_a_stored_model(name, version, monkeypatch):
    path = FILES / str(version) / f"{name}.leanfit"
    expected = predictions(load(path))
    monkeypatch.setattr(scaling, "_SEPARATING", 10)
    monkeypatch.setattr(precision, "_OPERATIONS", 1e12)
    monkeypatch.setattr(calibration, "_TAIL", 9)
    assert_array_equal(predictions(load(path)), expected)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "é", "=1"]),
        np.array(["a", "b", "c"], dtype=object),
        np.array([3, 2, 1], dtype=np.uint8),
        np.array([1.0, 2.0, 3.0], dtype=np.float32),
        np.array([True, False, True]),
        np.array(["2020", "2021", "2022"], dtype="datetime64[Y]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, reloaded):
    model = LDA().fit(X.set_axis([0, "b", 2.5, ("c", 1)], axis=1), labels[CLASSES])
    loaded = reloaded(model)
    assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert loaded.columns_.tolist() == [0, "b", 2.5, ("c", 1)]


def test_a_wide_weighted_model_with_a_constant_column_can_go_on_learning(reloaded):
    wide, weights = (
        np.column_stack([np.ones(30), np.sin(np.outer(NOISE, range(1, 50)))]),
        0.1 + CLASSES / 9,
    )
    model = QDA().partial_fit(wide[:20], CLASSES[:20], [0, 1, 2], weights[:20])
    loaded = reloaded(model.set_params(standardize=False))
    assert_array_equal(loaded.class_scores(wide), model.class_scores(wide))
    for each in model, loaded:
        each.partial_fit(wide[20:], CLASSES[20:])
    assert_array_equal(loaded.class_scores(wide), model.class_scores(wide))


def test_options_come_back_so_that_a_model_can_be_fitted_again(reloaded):
    known = dict.fromkeys(range(3), Permutation([1, 0, 2, 3]))
    assert reloaded(GipsQDA(permutation=known).fit(X, CLASSES)).permutation == known
    search = FSACV(
        FSARegressor(include=["a"]), k=range(1, 3), cv=KFold(3, shuffle=True, random_state=1)
    )
    again = clone(reloaded(search.fit(X, NOISE))).fit(X, NOISE)
    pd.testing.assert_frame_equal(again.cv_results_, search.cv_results_)


def test_an_option_that_is_code_is_not_needed_to_predict_but_must_be_set_to_fit(reloaded):
    model = Formula(
        FSACV(FSARegressor(), scoring=lambda *_: 0), "a ~ .", subset=lambda f: f["b"] > -1
    )
    loaded = reloaded(model.fit(FRAME))
    assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    with pytest.raises(ValueError, match="which a model file cannot hold: set this option again"):
        loaded.set_params(subset=None).fit(FRAME)


def test_a_posterior_keeps_its_labels_and_its_random_predictions(reloaded):
    mask = pd.DataFrame({"first": [1, 1, 1, 0], "second": [0, 1, 1, 1]}, X.columns)
    model = SpatialIFA(
        2, discrimination=mask, n_warmup=9, n_draws=9, random_state=np.random.default_rng(0)
    )
    model.fit((X > 0).set_axis(pd.date_range("2020", periods=30)), coords=PLACES)
    loaded = reloaded(model)
    xr.testing.assert_identical(loaded.posterior_, model.posterior_)
    xr.testing.assert_identical(loaded.predict(PLACES + 1e-3), model.predict(PLACES + 1e-3))
    assert loaded.to_arviz(log_likelihood=True).identical(model.to_arviz(log_likelihood=True))


def test_only_a_fitted_model_of_ours_is_saved(path):
    with pytest.raises(NotFittedError):
        save(LDA(), path)
    with pytest.raises(ValueError, match="save takes leanfit's own models; got Pipeline"):
        save(make_pipeline(LDA()).fit(X, CLASSES), path)
    assert not path.exists()


def test_a_failed_save_leaves_the_old_file_whole_and_a_good_one_its_permissions(path, monkeypatch):
    save(fit("lda"), path)
    path.chmod(0o600)
    save(fit("qda"), path)
    before = path.read_bytes()

    def fill_the_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save(fit("lda"), path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)
    assert list(path.parent.iterdir()) == [path]


def test_foreign_files_are_refused(path):
    archive = io.BytesIO()
    np.savez(archive, x=1)
    for contents in b"", b"a,b\n1,2\n", pickle.dumps(LDA()), archive.getvalue():
        path.write_bytes(contents)
        with pytest.raises(ModelFileError, match="is not a leanfit model"):
            load(path)


def test_a_newer_or_an_oversized_file_is_refused(path, monkeypatch):
    newer = {"model.json": lambda text: json.dumps(json.loads(text) | {"version": 99})}
    with pytest.raises(ModelFileError, match=r"has format 99.* Upgrade leanfit"):
        load(rewritten(FILES / "1" / "lda.leanfit", path, **newer))
    free = memory.psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: free)
    with pytest.raises(ModelFileError, match=r"would take .* of memory"):
        load(FILES / "1" / "lda.leanfit")


def test_a_file_can_name_no_other_class_and_hold_no_pickle(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([None]), allow_pickle=True)
    changes = {
        "model.json": lambda text: text.replace(b'"LDA"', b'"save"'),
        "arrays/0.npy": lambda _: pickled.getvalue(),
    }
    for member, change in changes.items():
        with pytest.raises(ModelFileError, match="is damaged"):
            load(rewritten(FILES / "1" / "lda.leanfit", path, **{member: change}))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from(["qda", "fsa-cv", "formula"]), st.floats(0, 0.9999), st.integers(0, 255))
def test_a_cut_or_a_changed_byte_gives_our_error_or_the_same_model(path, name, place, mask):
    contents = bytearray((FILES / "1" / f"{name}.leanfit").read_bytes())
    at = int(place * len(contents))
    contents[at] ^= mask
    path.write_bytes(contents if mask else contents[:at])
    try:
        model = load(path)
    except ModelFileError:
        return
    assert_allclose(predictions(model), np.load(FILES / "1" / f"{name}.npy"), atol=1e-12)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 10**12) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["array", "record", "tuple", "objects", "?"]), inner)
    ),
    max_leaves=4,
)


def places_in(node):
    """Yield each container in some JSON, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places_in(node[key])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.sampled_from(list(FITS)), st.randoms(use_true_random=True), st.just(...) | JSON)
def test_any_edit_of_the_manifest_gives_our_error_or_a_model(path, name, rng, value):
    def edit(data):
        manifest = json.loads(data)
        container, key = rng.choice(list(places_in(manifest)))
        container.pop(key) if value is ... else container.__setitem__(key, value)
        return json.dumps(manifest)

    edited = rewritten(FILES / "1" / f"{name}.leanfit", path, **{"model.json": edit})
    try:
        model = load(edited)
    except ModelFileError:
        return
    assert type(model).__module__.startswith("leanfit.")
    # An edited value may spoil a prediction, but must not reach compiled code that trusts it.
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError, Warning):
        predictions(model)


@pytest.mark.parametrize("name", ["lda-wide", "gips-qda", "fsa-cox", "formula", "spatial-ifa"])
def test_a_missing_key_of_the_state_is_never_filled_by_a_guess(name, path):
    source = FILES / str(FORMAT_VERSION) / f"{name}.leanfit"
    with zipfile.ZipFile(source) as archive:
        manifest = json.loads(archive.read("model.json"))
    expected, state = predictions(load(source)), manifest["model"]["record"]["state"]
    for record, key in [place for place in places_in(state) if isinstance(place[0], dict)]:
        whole = dict(record)
        del record[key]
        rewritten(source, path, **{"model.json": lambda _: json.dumps(manifest)})
        record.clear()
        record.update(whole)
        with contextlib.suppress(ModelFileError):
            assert_array_equal(predictions(load(path)), expected, err_msg=key)
