"""`leanfit fit`."""

import ast
import re
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

import leanfit
from leanfit._core.errors import listed
from leanfit._core.files import replacing
from leanfit._models import COMMANDS
from leanfit.cli.outputs import check_output
from leanfit.cli.show import print_summary
from leanfit.cli.training import read_training

_PICTURE_FORMATS = ("png", "svg", "pdf")
_PIECES = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|.""", re.DOTALL)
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
    picture = None
    if options.plot:
        # Matplotlib takes long to import.
        from leanfit.cli import pictures

        picture = pictures.picture(model, frame, extras, picture_format)
    leanfit.save(model, options.output)
    if picture:
        with replacing(options.plot) as stream:
            stream.write(picture)
    print_summary(model)


def _settings(texts: list[str]) -> dict[str, Any]:
    settings = {}
    for name, value in map(_setting, texts):
        if name in settings:
            raise ValueError(f"--set {name} is repeated. Give it once; a list takes commas.")
        settings[name] = value
    return settings


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes OPTION=VALUE, such as shrinkage=0.2; got {text!r}.")
    name = name.replace("-", "_")
    if name == "permutation" and not value.startswith("["):
        return name, value
    if name in ("include", "exclude") and not value.startswith("["):
        return name, _names(value)
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, TypeError, ValueError):
        return name, _WORDS.get(value.lower(), value)


def _names(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes, as that of ns(age, 3) is not."""
    names, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == "," and depth <= 0:
            names.append("")
        else:
            names[-1] += piece
    return [re.sub(r"^`([^`]*)`$", r"\1", name.strip()) for name in names]


def _estimator(options: Namespace) -> Any:
    """Return the model with its settings, inside a cross-validation if anything is to be tuned."""
    name, settings = options.model, _settings(options.set)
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
    # With all terms, the groups are the clusters of the intervals.
    _refuse_cross_validation(options, f"--set k={k} leaves nothing to choose.", k == "all")
    return estimator.set_params(**settings)


def _cross_validated(estimator: Any, settings: dict[str, Any], options: Namespace) -> Any:
    estimator.set_params(**{key: settings[key] for key in settings.keys() - {"k", "ridge"}})
    given = {key: settings.get(key) for key in ("k", "ridge", "n_jobs", "progress")}
    given |= {"cv": options.cv, "select": options.select}
    if given["k"] == "auto":
        del given["k"]
    return leanfit.FSACV(
        estimator, **{key: value for key, value in given.items() if value is not None}
    )


def _refuse_cross_validation(options: Namespace, reason: str, has_groups: bool = False) -> None:
    for option in ("cv", "select") if has_groups else ("cv", "select", "groups"):
        if getattr(options, option) is not None:
            raise ValueError(f"--{option} is for cross-validation, and {reason} Leave it out.")


def _record_missing_spellings(model: Any, spellings: list[str]) -> None:
    state = model.fitted_state()
    schema = replace(state.design.schema, missing_spellings=tuple(spellings))
    model.restore_state(replace(state, design=replace(state.design, schema=schema)))


def _warn_of_lone_rows(model: Any) -> None:
    if not is_classifier(model):
        return
    state = model.predictor().fitted_state()
    counts = model.counts_ if hasattr(model, "counts_") else state.sample.class_counts
    if (lone := counts == 1).any():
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
