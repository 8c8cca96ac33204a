"""A discriminant model as a Prolog term."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from leanfit._core.errors import InputTypeError
from leanfit._core.estimator import predictor_of
from leanfit._core.files import PathLike, replacing
from leanfit._core.table import column_names
from leanfit.discriminant.base import DiscriminantClassifier
from leanfit.discriminant.model import DiscriminantModel

# Each class's precision matrix is written in full.
_MOST_COLUMNS = 2000


def to_clauses(model: Any, functor: str = "classifier", rule: str | None = None) -> list[str]:
    """Return a list of one Prolog fact, ``functor(qda_classifier(Encoders, Models, Options))``.

    Encoders are ``continuous(Name, Mean, Scale)``, which encode x as ``(x - Mean) / Scale``. Models
    are ``class_model(Class, Prior, Mean, Precision, LogDeterminant, Constant)`` on that scale. A
    class's score is Constant less half the squared distance from its Mean under its Precision.

    Parameters
    ----------
    model : any of the five classifiers, fitted, or a Formula of one
        Constant columns, and classes whose prior is 0, are left out.
    functor : str, default "classifier"
    rule : "plug-in", optional
        The only rule that the term can express. It must be given if the model has another.

    Examples
    --------
    >>> from leanfit import LDA
    >>> print(to_clauses(LDA().fit([[0], [2], [4], [6]], list("aabb")))[0][:57])
    classifier(qda_classifier([continuous('x0', 3.0, 1.414213
    """
    estimator = predictor_of(model)
    if not isinstance(estimator, DiscriminantClassifier):
        raise InputTypeError(
            f"Prolog export takes LDA, QDA or a Gips classifier; got {type(estimator).__name__}."
        )
    if (chosen := estimator.checked_rule(rule)) != "plug-in":
        raise ValueError(
            f"The Prolog term can express only the plug-in rule, not {chosen!r}. Pass "
            'rule="plug-in" (--rule plug-in on the command line).'
        )
    state = estimator.fitted_state()
    fitted, options = state.model, state.options
    scaling = fitted.scaling
    if len(scaling.used) > _MOST_COLUMNS:
        raise ValueError(f"Prolog export takes at most {_MOST_COLUMNS:,} columns. Use ONNX.")
    if not isinstance(functor, str) or not functor:
        raise ValueError(f"functor must be a name; got {functor!r}.")
    names = np.array(column_names(estimator), dtype=object)[scaling.used]
    encoders = [
        _term("continuous", _atom(name), *map(_numbers, values))
        for name, *values in zip(names, scaling.centre, scaling.scales, strict=True)
    ]
    flags = [
        _term("feature_scaling", str(options.standardize).lower()),
        _term("regularization", _numbers(fitted.regularization)),
    ]
    parts = map(_list, (encoders, _class_models(fitted, estimator.classes_), flags))
    name = functor if re.fullmatch(r"[a-z][A-Za-z0-9_]*", functor) else _atom(functor)
    return [_term(name, _term("qda_classifier", *parts)) + "."]


def to_prolog(
    model: Any, path: PathLike, functor: str = "classifier", rule: str | None = None
) -> None:
    """Write `to_clauses` to a file, in ASCII so that any Prolog reads it alike."""
    text = "".join(f"{clause}\n" for clause in to_clauses(model, functor, rule))
    with replacing(path) as stream:
        stream.write(text.encode("ascii"))


def _class_models(model: DiscriminantModel, classes: Any) -> Iterator[str]:
    identity = np.eye(len(model.scaling.used))
    precisions = [_numbers(each.metric.solve(identity)) for each in model.covariances]
    for k in np.flatnonzero(model.priors).tolist():
        own = min(k, len(precisions) - 1)
        prior, log_det = model.priors[k], model.covariances[own].log_det
        mean, constant = model.predicting.centroids[:, k], np.log(prior) - log_det / 2
        numbers = (
            _numbers(prior),
            _numbers(mean),
            precisions[own],
            _numbers(log_det),
            _numbers(constant),
        )
        yield _term("class_model", _atom(classes[k]), *numbers)


def _term(name: str, *arguments: str) -> str:
    return f"{name}({', '.join(arguments)})"


def _list(items: Any) -> str:
    return "[" + ",\n  ".join(items) + "]"


def _numbers(values: Any) -> str:
    """Write a number or nested lists. Prolog needs a point before an exponent."""
    return re.sub(r"(?<![.\d])(\d)e", r"\1.0e", repr(np.asarray(values, dtype=float).tolist()))


def _atom(text: object) -> str:
    escaped = re.sub(r"[^ -~]|['\\]", lambda match: f"\\x{ord(match[0]):x}\\", str(text))
    return f"'{escaped}'"
