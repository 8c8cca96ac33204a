"""`leanfit fit`."""

import ast
import io
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

import leanfit
from leanfit._core.errors import listed
from leanfit._core.files import replacing
from leanfit._models import COMMANDS
from leanfit.cli.outputs import check_output
from leanfit.cli.training import read_training

_PICTURE_FORMATS = ("png", "svg", "pdf")
_WORDS = {"true": True, "false": False, "none": None}


def run(options: Namespace) -> None:
    """Fit, save and summarise a model. Nothing is written until all has succeeded."""
    check_output(options.output, options.data)
    picture_format = options.plot and _picture_format(options)
    estimator = _estimator(options)
    formula, frame, extras = read_training(options, is_classifier(estimator))
    model = leanfit.Formula(
        estimator, formula, subset=options.subset, missing=options.missing, unseen=options.unseen
    )
    _warn_of_lone_rows(model.fit(frame, **extras))
    if options.na:
        _record_missing_spellings(model, options.na)
    picture = options.plot and _picture(model, frame, picture_format)
    leanfit.save(model, options.output)
    if picture:
        with replacing(options.plot) as stream:
            stream.write(picture)
    print(model.summary())


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes OPTION=VALUE, such as shrinkage=0.2; got {text!r}.")
    name = name.replace("-", "_")
    if name == "permutation" and not value.startswith("["):
        return name, value
    if name in ("include", "exclude") and not value.startswith("["):
        return name, [part.strip() for part in value.split(",")]
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, TypeError, ValueError):
        return name, _WORDS.get(value.lower(), value)


def _estimator(options: Namespace) -> Any:
    """Return the model with its settings, inside a cross-validation if anything is to be tuned."""
    name, settings = options.model, dict(map(_setting, options.set))
    estimator = getattr(leanfit, COMMANDS[name])()
    known = estimator.get_params()
    if unknown := set(settings) - set(known):
        raise ValueError(
            f"{name} has no option {listed(sorted(unknown))}. It has {', '.join(known)}."
        )
    if "k" not in known:
        _refuse_cross_validation(options, f"{name} has no k to choose.")
        return estimator.set_params(**settings)
    k, ridge = settings.get("k", "auto"), settings.get("ridge")
    if k == "auto" or any(isinstance(each, list | tuple) for each in (k, ridge)):
        return _cross_validated(estimator, settings, options)
    _refuse_cross_validation(options, f"--set k={k} leaves nothing to choose.")
    return estimator.set_params(**{"keep_trace": bool(options.plot)} | settings)


def _cross_validated(estimator: Any, settings: dict[str, Any], options: Namespace) -> Any:
    estimator.set_params(**{key: settings[key] for key in settings.keys() - {"k", "ridge"}})
    given = {key: settings.get(key) for key in ("k", "ridge", "n_jobs", "progress")}
    given |= {"cv": options.cv, "select": options.select}
    if given["k"] == "auto":
        del given["k"]
    return leanfit.FSACV(
        estimator, **{key: value for key, value in given.items() if value is not None}
    )


def _refuse_cross_validation(options: Namespace, reason: str) -> None:
    for option in ("cv", "select", "groups"):
        if getattr(options, option) is not None:
            raise ValueError(f"--{option} is for cross-validation, and {reason} Leave it out.")


def _record_missing_spellings(model: Any, spellings: list[str]) -> None:
    state = model.fitted_state()
    schema = replace(state.design.schema, missing_spellings=tuple(spellings))
    model.restore_state(replace(state, design=replace(state.design, schema=schema)))


def _warn_of_lone_rows(model: Any) -> None:
    if hasattr(model, "counts_") and (lone := model.counts_ == 1).any():
        message = (
            f"Only one row has the class {listed(model.classes_[lone])}. Is it a typo, or a total?"
        )
        warnings.warn(message, stacklevel=1)


def _picture_format(options: Namespace) -> str:
    check_output(options.plot, options.data, options.output)
    suffix = Path(options.plot).suffix.lower().removeprefix(".")
    if suffix not in _PICTURE_FORMATS:
        raise ValueError(f"--plot must end in .png, .svg or .pdf; got {options.plot}.")
    return suffix


def _picture(model: Any, frame: pd.DataFrame, picture_format: str) -> bytes:
    import matplotlib

    matplotlib.use("Agg")
    plot, estimator = leanfit.plot, model.estimator_
    axes: Any
    if hasattr(estimator, "scalings_"):
        axes = plot.biplot(model, frame)
    elif hasattr(estimator, "cv_results_"):
        axes = plot.cv(model)
    elif hasattr(estimator, "selected_"):
        axes = plot.annealing_trace(model)
    elif estimator.n_features_in_ == 2:
        axes = plot.boundaries(model, frame)
    else:
        axes = plot.covariance(model)[0, 0]
    stream = io.BytesIO()
    axes.figure.savefig(stream, format=picture_format, dpi=150)
    return stream.getvalue()
