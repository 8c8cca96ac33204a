"""From training data to a problem: the first pass over X, and the checks that it makes."""

import numpy as np

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit._core.precision import SMALLEST
from leanfit.annealing.designs.base import INTERCEPT, standardise
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.solvers.objective import Problem, Support, screening_gradient


@allow_overflow
def build_problem(data: TrainingData, rows: Ints) -> Problem:
    """Standardise `rows` of the data, in one pass over X that also checks and screens it."""
    if len(rows) < 2:
        raise TooFewRowsError("There is only 1 sample to fit. Selecting features takes at least 2.")
    options, centre = data.options, data.options.fit_intercept
    family, centres, scales = data.response.family.on(rows).standardised(
        centre, options.standardize
    )
    _check_response_scales(data, scales)
    intercepts = family.initial_intercept()[:, None] * centre
    linpred = family.offset + intercepts
    loss = family.evaluate(linpred)
    gradient = screening_gradient(family, linpred, loss)
    try:
        design, products = standardise(data.matrix, rows, family.weights, gradient, centre)
    except FloatingPointError as error:
        data.table.check_finite()
        raise _unsquarable(data, error.args[0], "large") from None
    # In a fold, a column of which only tiny values are left counts as constant.
    if len(rows) == len(data.rows):
        spreads = design.highest - design.lowest
        is_tiny = (spreads > 0) & (spreads < SMALLEST)
        is_tiny[options.exclude] = False
        if is_tiny.any():
            raise _unsquarable(data, int(is_tiny.argmax()), "small")
    fixed = np.append(INTERCEPT, options.include) if centre else options.include
    varies = design.factors > 0
    units = np.ones(len(varies)) if options.standardize else 1 / np.where(varies, design.factors, 1)
    varies[INTERCEPT] = varies[options.exclude] = False
    typical_unit = None if options.standardize or not varies.any() else np.median(units[varies])
    varies[fixed] = False
    return Problem(
        design,
        family,
        centres,
        scales,
        n_rows=float(data.weights[rows].sum()),
        fixed=fixed,
        candidates=varies.nonzero()[0],
        ridge=options.ridge,
        units=units,
        typical_unit=typical_unit,
        start=Support(fixed, intercepts * (fixed == INTERCEPT)),
        start_loss=loss,
        screening=np.einsum("kp,kp->p", products, products),
        spares_included=bool(len(options.include)) and not options.shrink_included,
    )


def _check_response_scales(data: TrainingData, scales: Floats) -> None:
    is_usable = np.isfinite(scales) & (scales > 0)
    if is_usable.all():
        return
    at, labels = int(is_usable.argmin()), data.response.labels
    name = "y" if labels is None else f"Column {quoted(labels[at])} of y"
    name += ", less the offset," * data.has_offset
    size, remedy = ("small", "Multiply") if scales[at] == 0 else ("large", "Divide")
    scaled = "both" if data.has_offset else "it"
    raise ValueError(f"{name} has values too {size} to square. {remedy} {scaled} by a constant.")


def _unsquarable(data: TrainingData, column: int, size: str) -> ValueError:
    name, remedy = (
        quoted(data.table.column_labels[column]),
        "Multiply" if size == "small" else "Divide",
    )
    return ValueError(
        f"Column {name} of X has values too {size} to square. {remedy} it by a constant."
    )
