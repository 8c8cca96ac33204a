"""The arguments that a fitted formula and new rows make for the methods of `SpatialIFA`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.chunks import is_chunked
from leanfit._core.errors import listed
from leanfit._core.labels import as_pandas
from leanfit.formula.arguments import aligned, columns_named, named_arguments
from leanfit.formula.design import Design
from leanfit.formula.frames import has_geometry, read_frame
from leanfit.formula.prediction import FormulaState, design_matrix, per_row
from leanfit.formula.responses import check_spelling, read_response

_OWN_ROWS = "For the respondents themselves, call predict() or predict_items() with no table."


def predict_sites(
    state: FormulaState, method: str, frame: Any, covariates: Any = None, **options: Any
) -> Any:
    """Call `predict` or `predict_items` with a site for each new row, or else the survey's."""
    predict = getattr(state.estimator, method)
    if frame is not None and not _is_table(frame):
        if options.get("coords") is not None:
            raise ValueError("The sites are given twice. Pass a data frame, or leave coords out.")
        frame, options["coords"] = None, frame
    if frame is None:
        coords = options.pop("coords", None)
        return predict(coords, _covariates_at(state, coords, covariates), **options)
    table = _assigned(state.design, frame, read_frame(frame), covariates)
    coords = _coordinates(state, frame, table, options.pop("coords", None))
    if coords is None and not state.design.terms:
        raise ValueError(
            "This model has neither coordinates nor covariates, so it can say nothing of new "
            f"rows. {_OWN_ROWS}"
        )
    # One row of covariates may stand for all sites.
    if len(table) > 1 or named_arguments({"coords": coords}):
        coords = per_row(frame, table, {"coords": coords}).get("coords")
    return predict(coords, **_with_covariates(state, table, options))


def _is_table(given: Any) -> bool:
    return (
        is_chunked(given) or isinstance(given, dict) or isinstance(as_pandas(given), pd.DataFrame)
    )


def _covariates_at(state: FormulaState, coords: Any, covariates: Any) -> Any:
    """Return the estimator's covariates for sites that come as coordinates alone."""
    design, names = state.design, state.named.get("coords")
    if not design.terms or (coords is None and covariates is None):
        return covariates
    if covariates is not None and _are_coded(design, covariates):
        return covariates
    # The formula may read the coordinates too, as a trend does.
    if isinstance(names, list) and set(names) & set(design.inputs) and np.ndim(coords) == 2:
        sites = read_frame(coords if _is_table(coords) else pd.DataFrame(coords, columns=names))
        return design_matrix(state, _assigned(design, sites, sites, covariates))
    if covariates is None:
        raise ValueError(
            f"The formula reads {listed(design.inputs)}, so new sites need them too. Pass a dict "
            "of them after the sites, with one value for all or one for each site."
        )
    return design_matrix(state, covariates)


def _are_coded(design: Design, covariates: Any) -> bool:
    """Tell whether covariates are the estimator's own columns, and not what the formula reads."""
    if not _is_table(covariates):
        return True
    given = set(read_frame(covariates).columns)
    return given >= set(design.column_names) and not given >= set(design.inputs)


def _assigned(design: Design, frame: Any, table: pd.DataFrame, covariates: Any) -> pd.DataFrame:
    """Return the table with the columns that `covariates` adds or replaces."""
    if covariates is None:
        return table
    is_mapping = isinstance(covariates, Mapping)
    given = dict(covariates if is_mapping else read_frame(covariates).items())
    # A misspelt name would leave the table's own column in place.
    unknown = [name for name in given if name not in design.inputs]
    if unknown and (is_mapping or len(unknown) == len(given)):
        reads = listed(design.inputs) if design.terms else "none"
        raise ValueError(f"covariates has {listed(unknown)}, but the formula reads {reads}.")
    columns = {
        name: np.ravel(each)[0] if np.size(each) == 1 else aligned(name, each, frame, table)
        for name, each in given.items()
        if name in design.inputs
    }
    return table.assign(**columns)


def call_on_respondents(
    state: FormulaState, method: str, frame: Any, y: Any = None, **options: Any
) -> Any:
    """Call a method of `SpatialIFA` that takes the answers, coordinates and covariates of rows."""
    if options.pop("sample_weight", None) is not None:
        raise ValueError("SpatialIFA takes no sample_weight.")
    frame = frame.to_dict() if isinstance(frame, pd.Series) else frame
    table = read_frame(frame)
    coords = _coordinates(state, frame, table, options.pop("coords", None))
    others = columns_named(named_arguments({"coords": coords}).values())
    others += [frame.geometry.name] if has_geometry(frame) else []
    items = _answers(state.design, table, aligned("y", y, frame, table), others)
    options |= per_row(frame, table, {"coords": coords})
    return getattr(state.estimator, method)(items, **_with_covariates(state, table, options))


def _answers(design: Design, table: pd.DataFrame, y: Any, known: list[str]) -> Any:
    """Return the items that the table has. The rest are unanswered, unless they may be renamed."""
    if y is None:
        needed = [name for each in design.responses for name in each.columns]
        check_spelling(needed, table)
        present = [each for each in design.responses if set(each.columns) <= set(table.columns)]
        if not present:
            raise ValueError(
                f"The table has none of the items {listed(needed)}."
                if needed
                else "The formula has no left side, so the answers must be given as y."
            )
        absent = [name for name in needed if name not in table]
        unknown = [
            name for name in table.columns if name not in design.schema and name not in known
        ]
        if absent and unknown:
            raise ValueError(
                f"The table lacks the items {listed(absent)}, and has {listed(unknown)}, which the "
                "model does not know. Rename any that is misspelt, and drop the others."
            )
        design = replace(design, responses=present)
    items = read_response(design, table, y, are_items=True)
    return items.to_frame() if isinstance(items, pd.Series) else items


def _coordinates(state: FormulaState, frame: Any, table: pd.DataFrame, given: Any) -> Any:
    """Return those given, or the names of the training sites' columns, or else any geometry."""
    if given is not None or "range" not in state.estimator.posterior_:
        return given
    names = state.named.get("coords")
    is_named = names is not None and set(columns_named([names])) <= set(table.columns)
    if has_geometry(frame) and not is_named:
        return frame.geometry
    if names is None:
        raise ValueError(
            "The new rows need coordinates. Pass a GeoDataFrame, or name their columns as in "
            f"coords=['x', 'y']. {_OWN_ROWS}"
        )
    return names


def _with_covariates(
    state: FormulaState, table: pd.DataFrame, options: dict[str, Any]
) -> dict[str, Any]:
    if not state.design.terms:
        return options
    if options.get("covariates") is not None:
        raise ValueError("The table gives the covariates. Leave covariates out.")
    return options | {"covariates": design_matrix(state, table)}
