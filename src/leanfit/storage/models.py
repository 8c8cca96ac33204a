"""A fitted model as its kind, its options and its state."""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from leanfit._core.errors import InputTypeError
from leanfit._core.table import set_columns
from leanfit._models import MODELS
from leanfit.storage.values import Encoder

_SHUFFLED = "n_splits", "shuffle", "random_state"
# The other classes that a file may name: the module that exports each, and its arguments.
_OPTION_CLASSES: dict[str, tuple[str, tuple[str, ...]]] = {
    "LKJ": ("leanfit.spatial", ("eta",)),
    "LogNormal": ("leanfit.spatial", ("median", "sd")),
    "Normal": ("leanfit.spatial", ("mean", "sd")),
    "Priors": (
        "leanfit.spatial",
        (
            "easiness",
            "gaps",
            "discrimination",
            "effects",
            "item_effect_sd",
            "loadings",
            "range",
            "location_sd",
            "correlation",
        ),
    ),
    "Permutation": ("leanfit.symmetry", ("image",)),
    "GroupKFold": ("sklearn.model_selection", _SHUFFLED),
    "KFold": ("sklearn.model_selection", _SHUFFLED),
    "LeaveOneGroupOut": ("sklearn.model_selection", ()),
    "LeaveOneOut": ("sklearn.model_selection", ()),
    "StratifiedGroupKFold": ("sklearn.model_selection", _SHUFFLED),
    "StratifiedKFold": ("sklearn.model_selection", _SHUFFLED),
}
# Options that format 1 lacked, and whose default is not what its models did.
_FORMAT_1_OPTIONS: dict[str, dict[str, Any]] = {
    "FSACox": {"ties": "breslow"},
    "SpatialIFA": {"location_effects": False},
}


def describe_model(model: Any) -> dict[str, Any]:
    """Return all that a file holds of a model."""
    kind = kind_of(model)
    if kind not in MODELS:
        raise InputTypeError(
            f"save takes leanfit's own models; got {type(model).__name__}. For a search or a "
            "pipeline, save its best_estimator_ or its last step."
        )
    state = _layout(kind).describe(model)
    estimator = model.estimator if kind == "FSAPath" else model
    saved = {"kind": kind, "estimator": describe_option(estimator)}
    if kind == "Formula":
        saved["fitted_estimator"] = describe_model(model.estimator_)
    elif estimator.inputs.response != "items":
        saved |= {"n_features": estimator.n_features_in_, "columns": estimator.columns_}
    return saved | {"state": state}


def restore_model(saved: dict[str, Any], version: int) -> Any:
    """Invert `describe_model`, for a file of the format `version`."""
    estimator, state = restore_option(saved["estimator"], version), saved["state"]
    if "columns" in saved:
        set_columns(estimator, saved["n_features"], saved["columns"])
    if "fitted_estimator" in saved:
        estimator.estimator_ = restore_model(saved["fitted_estimator"], version)
    layout = _layout(saved["kind"])
    for newer, migrate in layout.MIGRATIONS.items():
        state = migrate(state) if version < newer else state
    return layout.restore(estimator, state)


def _layout(kind: str) -> ModuleType:
    # Imported on demand, as is the model's own module.
    return importlib.import_module(f"leanfit.storage.layouts.{MODELS[kind].layout}")


@dataclass(frozen=True)
class Unsaved:
    """Stands for an option that was code. Prediction does not need it, but fitting again does."""

    description: str

    def __repr__(self) -> str:
        return f"<{self.description}, which a model file cannot hold: set this option again>"


def kind_of(value: object) -> str | None:
    """Return the name under which a file can refer to the class of `value`, if it can."""
    name = type(value).__name__
    is_listed = name in MODELS or name in _OPTION_CLASSES
    return name if is_listed and type(value) is _class_named(name) else None


def describe_option(value: Any) -> dict[str, Any]:
    """Describe an option or an unfitted estimator."""
    if kind := kind_of(value):
        names = value.get_params(deep=False) if kind in MODELS else _OPTION_CLASSES[kind][1]
        return {
            "kind": kind,
            "options": {name: describe_option(getattr(value, name)) for name in names},
        }
    if isinstance(value, dict):
        return {"entries": {key: describe_option(each) for key, each in value.items()}}
    value = list(value) if isinstance(value, range | set | frozenset) else value
    try:
        Encoder().encode(value)
    except InputTypeError:
        return {"unsaved": value.description if isinstance(value, Unsaved) else _name_of(value)}
    return {"value": value}


def restore_option(saved: dict[str, Any], version: int) -> Any:
    """Invert `describe_option`, for a file of the format `version`."""
    if "kind" in saved:
        options = {name: restore_option(each, version) for name, each in saved["options"].items()}
        implied = _FORMAT_1_OPTIONS.get(saved["kind"], {}) if version == 1 else {}
        return _class_named(saved["kind"])(**implied | options)
    if "entries" in saved:
        return {key: restore_option(each, version) for key, each in saved["entries"].items()}
    return Unsaved(saved["unsaved"]) if "unsaved" in saved else saved["value"]


def _class_named(name: str) -> Any:
    module = MODELS[name].module if name in MODELS else _OPTION_CLASSES[name][0]
    return getattr(importlib.import_module(module), name)


def _name_of(value: object) -> str:
    return getattr(value, "__name__", type(value).__name__)
