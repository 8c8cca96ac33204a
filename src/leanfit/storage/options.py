"""An estimator's kind and constructor options."""

import importlib
import inspect
from dataclasses import dataclass
from typing import Any

from leanfit._core.errors import InputTypeError
from leanfit._models import MODELS
from leanfit.storage.values import Encoder

# The classes that a file may name, by the module that offers them.
_CLASSES = {
    "leanfit": " ".join(MODELS),
    "leanfit.spatial": "LKJ LogNormal Normal Priors",
    "leanfit.symmetry": "Permutation",
    "sklearn.model_selection": "GroupKFold KFold LeaveOneGroupOut LeaveOneOut StratifiedGroupKFold "
    "StratifiedKFold",
}
_MODULES = {name: module for module, names in _CLASSES.items() for name in names.split()}


@dataclass(frozen=True)
class Unsaved:
    """Stands for an option that was code. Prediction does not need it, but fitting again does."""

    description: str

    def __repr__(self) -> str:
        return f"<{self.description}, which a model file cannot hold: set this option again>"


def kind_of(value: object) -> str | None:
    """Return the name under which a file can refer to the class of `value`, if it can."""
    name = type(value).__name__
    return name if name in _MODULES and type(value) is _class_named(name) else None


def describe_option(value: Any) -> dict[str, Any]:
    """Describe an option or an unfitted estimator."""
    if kind := kind_of(value):
        names = inspect.signature(type(value)).parameters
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


def restore_option(saved: dict[str, Any]) -> Any:
    """Invert `describe_option`."""
    if "kind" in saved:
        options = {name: restore_option(each) for name, each in saved["options"].items()}
        return _class_named(saved["kind"])(**options)
    if "entries" in saved:
        return {key: restore_option(each) for key, each in saved["entries"].items()}
    return Unsaved(saved["unsaved"]) if "unsaved" in saved else saved["value"]


def _class_named(name: str) -> Any:
    return getattr(importlib.import_module(_MODULES[name]), name)


def _name_of(value: object) -> str:
    return getattr(value, "__name__", type(value).__name__)
