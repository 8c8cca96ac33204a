"""From training data to a problem: the first pass over X, and the checks that it makes."""

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints, allow_overflow
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit._core.precision import SMALLEST
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, standardise
from leanfit.annealing.designs.orthonormal import term_design
from leanfit.annealing.families.base import Family
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.solvers.grouping import grouping_of
from leanfit.annealing.solvers.objective import Problem, Support, screening_gradient
from leanfit.annealing.terms import Terms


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
    varies = design.factors > 0
    units = np.ones(len(varies)) if options.standardize else 1 / np.where(varies, design.factors, 1)
    varies[INTERCEPT] = varies[options.exclude] = False
    typical_unit = None if options.standardize or not varies.any() else np.median(units[varies])
    grouping, included = grouping_of(options.terms, _n_free_outputs(family)), options.include
    if terms := grouping.terms:
        if options.standardize:
            design, products = _orthonormalised(
                data, terms, design, family.weights, products, varies
            )
        # An included term with no usable column stays, to be reported as aliased.
        is_usable = np.bincount(terms.of_column, varies[:INTERCEPT]) > 0
        included = terms.in_term_order(
            included[varies[included] | ~is_usable[terms.of_column[included]]]
        )
    fixed = np.append(INTERCEPT, included) if centre else included
    varies[fixed] = False
    candidates = varies.nonzero()[0]
    return Problem(
        design,
        family,
        centres,
        scales,
        n_rows=float(data.weights[rows].sum()),
        fixed=fixed,
        candidates=terms.in_term_order(candidates) if terms else candidates,
        grouping=grouping,
        ridge=options.ridge,
        units=units,
        typical_unit=typical_unit,
        start=Support(fixed, intercepts * (fixed == INTERCEPT)),
        start_loss=loss,
        screening=np.einsum("kp,kp->p", products, products),
        spares_included=bool(len(options.include)) and not options.shrink_included,
    )


def _n_free_outputs(family: Family) -> int:
    """Count a column's free coefficients: one for each response, or for each class but one."""
    return max(1, len(family.offset) - (family.task == "classification"))


def _orthonormalised(
    data: TrainingData,
    terms: Terms,
    design: StandardisedDesign,
    weights: Floats,
    products: Floats,
    varies: Bools,
) -> tuple[StandardisedDesign, Floats]:
    """Return the design of the terms and its `products`, and clear aliased columns in `varies`."""
    held_out = np.setdiff1d(data.rows, design.rows, assume_unique=True)
    columns = np.delete(np.arange(len(terms.of_column)), data.options.exclude)
    design, aliased = term_design(design, terms, columns, weights, held_out)
    varies[aliased] = False
    return design, design.mixed(np.hstack([products, products[:, :1]]))[:, :INTERCEPT]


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
