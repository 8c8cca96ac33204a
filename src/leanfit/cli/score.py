"""`leanfit score`."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.metrics import auc, brier_scores, class_indicators, log_losses
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit._core.weights import read_weights
from leanfit.annealing.families.negative_binomial import mean_deviance
from leanfit.cli.cells import Use
from leanfit.cli.saved import (
    complete_rows,
    load_predictor,
    predictors,
    read_rows,
    strata_column,
    use_of,
    warn_of_imputation,
    warn_of_rows,
)
from leanfit.cli.training import check_not_negative, report_missing_labels
from leanfit.formula.responses import read_response

_REMEDIES = {"raise": "Fill them in, or pass --missing drop to score the others.", "drop": None}
_BASE_RATE = "The base rate gives every row the classes' shares in this table."
_MEAN = "The mean is the model that predicts this table's mean for every row."


def run(options: Namespace) -> None:
    """Print the usual metrics of a saved model on a labelled table."""
    model = load_predictor(options.model)
    targets = _targets(model, options.target)
    frame, n_rows = _labelled_rows(model, targets, options)
    table = Table(np.empty((len(frame), 0)), index=frame.index)
    weights = None if options.weights is None else read_weights(frame[options.weights], table)
    X, y = predictors(model, frame), _response(model, frame, targets)

    notes: tuple[str, ...] = ()
    if is_classifier(model):
        tables, notes = _of_classifier(model, X, y, weights), (_BASE_RATE,)
    elif is_regressor(model):
        read_numbers("The target", y, table)
        tables, notes = _of_regression(model, X, pd.DataFrame(y), weights), (_MEAN,)
    else:
        tables = _of_survival(model, X, y, weights, frame.get(options.strata))
    warn_of_imputation(model, frame)
    title = f"{type(model.predictor()).__name__} scored on {len(frame):,} of {n_rows:,} rows"
    weighted = "" if weights is None else f", weighted by {quoted(options.weights)}"
    sections = [f"{name}\n{_as_text(table)}" for name, table in tables.items()]
    print(title + weighted, *sections, *notes, sep="\n\n")


def _as_text(table: pd.DataFrame) -> str:
    """Write a whole table, with four digits, or all of those before the point."""
    return table.to_string(
        float_format=lambda value: f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    )


def _targets(model: Any, given: list[str]) -> list[str]:
    """Name the columns that hold the response: the formula's, or those given by the user."""
    if own := _own_targets(model):
        if given and given != own:
            raise ValueError(f"The model's formula predicts {listed(own)}. Leave --target out.")
        return own
    is_survival = not (is_classifier(model) or is_regressor(model))
    count = len(model.predictor().response_names() or [None])
    if len(given) not in ((2, 3) if is_survival else (count,)):
        what = (
            "any start, the time and then the event"
            if is_survival
            else f"its {count} true column(s)"
        )
        raise ValueError(f"The model does not name its target. Name {what} with --target.")
    return given


def _own_targets(model: Any) -> list[str]:
    return [each.name for each in model.schema().columns if each.role == "response"]


def _labelled_rows(model: Any, targets: list[str], options: Namespace) -> tuple[pd.DataFrame, int]:
    """Return the complete rows, and the number of all rows."""
    uses = {name: _target_use(model, name) for name in targets}
    uses |= strata_column(model, options.strata)
    if options.weights is not None:
        uses[options.weights] = "number"
    cells, frame = read_rows(model, options, uses)
    for name in targets:
        if uses[name] == "text" and frame[name].hasnans:
            report_missing_labels(cells, name, is_refused=options.missing != "drop")
    if options.weights is not None:
        check_not_negative(frame[options.weights], "weights")
    is_complete = complete_rows(model, frame, _REMEDIES[options.missing], uses)
    if not is_complete.any():
        raise ValueError(f"Every row of {options.data} has missing values, so none can be scored.")
    warn_of_rows("Dropped", frame.index[~is_complete], len(frame))
    return frame[is_complete], len(frame)


def _target_use(model: Any, name: str) -> Use:
    schema = model.schema()
    if name in schema and not schema[name].is_guessed:
        return use_of(schema[name])
    return "text" if is_classifier(model) and isinstance(model.classes_[0], str) else "any"


def _response(model: Any, frame: pd.DataFrame, targets: list[str]) -> Any:
    if _own_targets(model):
        return read_response(model.fitted_state().design, frame, None)
    return frame[targets].squeeze(axis=1)


def _of_classifier(
    model: Any, X: Any, labels: "pd.Series[Any]", weights: Floats | None
) -> dict[str, pd.DataFrame]:
    classes = model.classes_
    truth, chosen = _truth(labels, classes), class_indicators(model.predict(X), classes)
    shares = np.average(truth, axis=0, weights=weights)
    own: dict[str, Any] = {"accuracy": np.average((truth & chosen).any(axis=1), weights=weights)}
    base = {"accuracy": shares.max()}
    base |= _of_probabilities(truth, np.broadcast_to(shares, truth.shape), weights)
    if hasattr(model, "predict_proba"):
        own |= _of_probabilities(truth, model.predict_proba(X), weights)
    else:
        own["AUC"] = auc(truth, np.outer(model.decision_function(X), [-1, 1]), weights)
    counts = truth.T * (1 if weights is None else weights) @ chosen
    confusion = pd.DataFrame(
        counts, pd.Index(classes, name="actual"), pd.Index(classes, name="predicted")
    )
    scores = pd.DataFrame({"model": own, "base rate": base}).loc[list(own)]
    return {"Metrics": scores, "Confusion": confusion}


def _truth(labels: "pd.Series[Any]", classes: Any) -> Bools:
    # A file that stores its types may hold as numbers the labels that were learnt as text.
    truth = class_indicators(labels.astype(str), classes.astype(str))
    truth |= class_indicators(labels, classes)
    if len(unknown := labels[truth.sum(axis=1) == 0]):
        raise ValueError(
            f"{quoted(labels.name)} has the class {listed(unknown.unique())}, first in row "
            f"{unknown.index[0]}, but the model knows only {listed(classes)}. Correct or remove "
            "those rows."
        )
    return truth


def _of_probabilities(
    truth: Bools, probabilities: Floats, weights: Floats | None
) -> dict[str, Any]:
    return {
        "log-loss": np.average(log_losses(truth, probabilities), weights=weights),
        "AUC": auc(truth, probabilities, weights),
        "Brier score": np.average(brier_scores(truth, probabilities), weights=weights),
    }


def _of_regression(
    model: Any, X: Any, y: pd.DataFrame, weights: Floats | None
) -> dict[str, pd.DataFrame]:
    functions = {
        "R²": _r_squared,
        "RMSE": metrics.root_mean_squared_error,
        "MAE": metrics.mean_absolute_error,
    }
    has_counts = model.predictor().family in ("poisson", "negative-binomial")
    if has_counts:
        check_not_negative(y.iloc[:, 0], "counts")
    tables = {}
    for (name, column), own in zip(y.items(), model.predict(X).reshape(y.shape).T, strict=True):
        values = column.to_numpy(float)
        # Kept above 0, where the deviance is defined, if all counts are 0.
        mean = np.full_like(values, np.average(values, weights=weights) or np.finfo(float).tiny)
        scores = {
            metric: [function(values, each, sample_weight=weights) for each in (own, mean)]
            for metric, function in functions.items()
        }
        if has_counts:
            # As a negative binomial model of its own, the mean gets the theta that suits it.
            theta = getattr(model.predictor(), "theta_", None)
            thetas = (np.inf, np.inf) if theta is None else (theta, None)
            deviance = partial(mean_deviance, values, weights=weights)
            scores["mean deviance"] = list(map(deviance, (own, mean), thetas))
        title = "Metrics" if y.shape[1] == 1 else f"Metrics of {name}"
        tables[title] = pd.DataFrame(scores, ["model", "mean"]).T
    return tables


def _r_squared(values: Floats, predictions: Floats, sample_weight: Floats | None) -> float:
    """Return R², which a constant response leaves undefined."""
    if not np.ptp(values):
        return np.nan
    return metrics.r2_score(values, predictions, sample_weight=sample_weight)


def _of_survival(
    model: Any, X: Any, y: pd.DataFrame, weights: Floats | None, strata: Any
) -> dict[str, pd.DataFrame]:
    concordance = model.score(X, y, sample_weight=weights, strata=strata)
    return {"Metrics": pd.DataFrame({"model": concordance, "chance": 0.5}, ["concordance"])}
