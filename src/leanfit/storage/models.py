"""A fitted model as its options and its state."""

import importlib
from types import ModuleType
from typing import Any

from sklearn.utils.validation import check_is_fitted

from leanfit._core.errors import InputTypeError
from leanfit._core.table import set_columns
from leanfit.storage.options import describe_option, kind_of, restore_option

# The module that knows each kind's state. It is imported on demand, as is the model's own.
_LAYOUTS = {
    "discriminants": "GipsLDA GipsMultQDA GipsQDA LDA QDA",
    "covariances": "GipsCovariance",
    "selections": "FSACV FSAClassifier FSACox FSAPath FSARegressor",
    "posteriors": "SpatialIFA",
    "formulas": "Formula",
}
_LAYOUT_OF = {kind: layout for layout, kinds in _LAYOUTS.items() for kind in kinds.split()}


def describe_model(model: Any) -> dict[str, Any]:
    """Return all that a file holds of a model."""
    is_path = type(model).__name__ == "FSAPath"
    estimator = model._blank if is_path else model
    kind = kind_of(estimator)
    if kind not in _LAYOUT_OF:
        raise InputTypeError(
            f"save takes leanfit's own models; got {type(model).__name__}. For a search or a "
            "pipeline, save its best_estimator_ or its last step."
        )
    if not is_path:
        check_is_fitted(model)
    saved = {"kind": "FSAPath" if is_path else kind, "estimator": describe_option(estimator)}
    if hasattr(estimator, "columns_"):
        saved |= {"n_features": estimator.n_features_in_, "columns": estimator.columns_}
    if kind == "Formula":
        saved["fitted_estimator"] = describe_model(model.estimator_)
    return saved | {"state": _layout(kind).describe(model)}


def restore_model(saved: dict[str, Any], version: int) -> Any:
    """Invert `describe_model`, for a file of the format `version`."""
    estimator, state = restore_option(saved["estimator"]), saved["state"]
    if "columns" in saved:
        set_columns(estimator, saved["n_features"], saved["columns"])
    if "fitted_estimator" in saved:
        estimator.estimator_ = restore_model(saved["fitted_estimator"], version)
    layout = _layout(saved["kind"])
    for newer, migrate in layout.MIGRATIONS.items():
        state = migrate(state) if version < newer else state
    return layout.restore(estimator, state)


def _layout(kind: str) -> ModuleType:
    return importlib.import_module(f"leanfit.storage.layouts.{_LAYOUT_OF[kind]}")
