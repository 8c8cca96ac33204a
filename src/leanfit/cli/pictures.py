"""The picture that `leanfit fit --plot` draws."""

import io
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.transforms import Affine2D

from leanfit import plot
from leanfit.annealing.intervals import has_intervals
from leanfit.plot.measures import curved_terms

# Inches for the cross-validation curve, and around it for its labels and its key.
_CURVE_SIZE, _CURVE_MARGINS = (7.2, 3.8), (0.9, 0.6, 2.6, 0.35)


def picture(model: Any, frame: pd.DataFrame, extras: dict[str, str], file_format: str) -> bytes:
    """Return the file of the plot that says most about a formula that was fitted to `frame`."""
    matplotlib.use("Agg")
    estimator = model.estimator_
    figure: Any
    if hasattr(estimator, "scalings_"):
        figure = plot.biplot(model, frame).figure
    elif hasattr(estimator, "selected_"):
        figure = _selection(model, frame, extras)
    elif estimator.n_features_in_ == 2:
        figure = plot.boundaries(model, frame).figure
    else:
        figure = plot.covariance(model)[0, 0].figure
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, dpi=150)
    return stream.getvalue()


def _selection(model: Any, frame: pd.DataFrame, extras: dict[str, str]) -> Any:
    """Draw the forest plot, or the effects if some are curves, beside any cross-validation."""
    is_search = hasattr(model.estimator_, "cv_results_")
    if is_search and not len(model.selected_):
        return plot.cv(model).figure
    if curved_terms(model):
        figure = plot.effects(model, frame[model.training_rows(frame, **extras).kept])[0].figure
    else:
        # Selected columns are read by their strength, which a ratio for one unit would hide.
        per_sd = not has_intervals(model.predictor().fitted_state())
        figure = plot.forest(model, per_sd=per_sd).figure
    if is_search:
        ax = plot.cv(model, ax=_axes_beside(figure))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def _axes_beside(figure: Any) -> Any:
    """Enlarge a figure for new axes at its upper right. What it holds keeps its size."""
    (width, height), (left, bottom, right, top) = figure.get_size_inches(), _CURVE_MARGINS
    across, up = width + _CURVE_SIZE[0], max(height, _CURVE_SIZE[1])
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    figure.set_size_inches(across, up)
    to_corner = Affine2D().scale(width / across, height / up).translate(0, (1 - height / up) / 2)
    for ax in figure.axes:
        ax.set_position(ax.get_position().transformed(to_corner))
    for text in figure.texts:
        text.set_position(to_corner.transform(text.get_position()))
    inner = _CURVE_SIZE[0] - left - right, _CURVE_SIZE[1] - bottom - top
    corner = (width + left) / across, 1 - (top + inner[1]) / up
    ax = figure.add_axes((*corner, inner[0] / across, inner[1] / up))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
