"""A formula around a model that selects: its terms go in, and only the chosen ones are read."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.pipeline import Pipeline

from leanfit._core.arrays import Ints
from leanfit._core.estimator import Estimator
from leanfit._core.schema import Schema
from leanfit.formula.design import Design
from leanfit.formula.parsing import column_of, columns_read, name_of
from leanfit.formula.syntax import RESERVED


def pass_terms(estimator: Any, design: Design) -> None:
    """Set the option `terms` of the selection model that sees the design's columns, if any."""
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if not isinstance(step, OneToOneFeatureMixin))
        return pass_terms(next(steps, None), design)
    has_option = isinstance(estimator, Estimator) and hasattr(estimator, "terms")
    if has_option and estimator.terms is not None:
        raise ValueError("The formula gives the terms. Leave terms out.")
    if hasattr(estimator, "estimator"):
        return pass_terms(estimator.estimator, design)
    if has_option and not design.is_plain:
        labels = [
            tuple(map(name_of, each)) if each[1:] else name_of(*each) for each in design.terms
        ]
        estimator.terms = [labels[at] for at in design.column_terms]
    return None


def selected_design(design: Design, selected: Ints) -> Design | None:
    """Return the design of the terms whose columns are `selected`, unless one is split.

    Only the models of release 0.1 split terms.
    """
    kept = np.unique(design.column_terms[selected])
    if np.isin(design.column_terms, kept).sum() > len(selected):
        return None
    places = {old: new for new, old in enumerate(kept.tolist())}
    terms = [design.terms[at] for at in places]
    texts = {text for term in terms for text in term}
    variables = {text: each for text, each in design.variables.items() if text in texts}
    full = {(places[at], text) for at, text in design.full if at in places}
    return replace(design, terms=terms, variables=variables, full=full)


def needed_schema(design: Design, offsets: list[str]) -> Schema:
    """Leave the predictors that no term reads out of the schema. `offsets` names columns too."""
    needed, responses = {*design.inputs, *offsets}, columns_read(e.text for e in design.responses)
    columns = (
        each if each.role != "predictor" or each.name in needed else replace(each, role="response")
        for each in design.schema
        if each.role != "predictor" or each.name in needed or each.name in responses
    )
    return replace(design.schema, columns=tuple(columns))


def formula_of(design: Design, left: str) -> str:
    """Write a design's terms, offsets and strata on the right of a formula."""
    parts = [":".join(map(_written, term)) for term in design.terms]
    parts += [f"offset({_written(each.text)})" for each in design.offsets]
    if design.strata:
        parts.append(f"strata({', '.join(_written(each.text) for each in design.strata)})")
    return f"{left}~ {' + '.join(parts) or '1'}{' - 1' * (not design.has_intercept)}"


def _written(variable: str) -> str:
    name = column_of(variable)
    return name if name and name.isidentifier() and name not in RESERVED else variable
