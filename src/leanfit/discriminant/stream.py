"""The rows given to `partial_fit`, whose model is estimated only when it is needed.

Estimating costs as much for ten more rows as for all of them, and so does merging a wide scatter.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leanfit._core.arrays import Array
from leanfit._core.errors import TooFewRowsError, listed
from leanfit._core.precision import LARGEST
from leanfit._core.table import Table
from leanfit.discriminant.batches import MOST_ROWS_SAMPLED, Batch, RowSample
from leanfit.discriminant.fitting import Choices, ClassifierState
from leanfit.discriminant.inputs import LabelledRows
from leanfit.discriminant.model import DiscriminantModel
from leanfit.discriminant.moments import ClassMoments
from leanfit.discriminant.scaled import ClassifierOptions


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to estimate a model: an estimator's `parameters` as they were when rows last arrived."""

    parameters: dict[str, Any]
    options: ClassifierOptions
    estimate: Callable[[ClassMoments, RowSample, Choices | None], DiscriminantModel]
    name: str

    def is_for(self, parameters: dict[str, Any]) -> bool:
        """Tell whether no parameter has been set since."""
        return all(each is self.parameters[name] for name, each in parameters.items())


@dataclass(frozen=True, eq=False)
class Stream:
    """All the rows so far.

    Attributes
    ----------
    recipe : Recipe
    moments, sample : ClassMoments, RowSample
        Of the rows that are not waiting.
    declared_classes : ndarray or None
    choices : Choices or None
        Those made before the first sampled row, by `fit` or in a model file.
    waiting : tuple of LabelledRows
        Copies of small batches, to be summarised together.
    """

    recipe: Recipe
    moments: ClassMoments
    sample: RowSample
    declared_classes: Array | None
    choices: Choices | None
    waiting: tuple[LabelledRows, ...] = ()

    @staticmethod
    def estimated(
        recipe: Recipe, earlier: Stream | ClassifierState | None, batch: Batch, classes: Any
    ) -> Stream:
        """Add a batch to any `earlier` rows, none of which may be waiting, and estimate at once.

        So a wrong option or value is refused with the batch that brings it.
        """
        moments, declared = _merged(earlier, batch, classes)
        held = earlier.sample if isinstance(earlier, Stream) else batch.sample.take(np.arange(0))
        choices = earlier.choices if earlier else None
        stream = Stream(recipe, moments, held.merge(batch.sample, moments), declared, choices)
        error = stream._model
        if isinstance(error, ValueError) and not isinstance(error, TooFewRowsError):
            raise error
        return stream

    def can_defer(self, rows: LabelledRows, parameters: dict[str, Any], classes: Any) -> bool:
        """Tell whether `rows` bring nothing that an estimate might have to refuse."""
        values, known = rows.table.values, set(self.moments.classes.tolist())
        return (
            self.recipe.is_for(parameters)
            and (classes is None or np.array_equal(classes, self.declared_classes))  # type: ignore[arg-type]
            and set(rows.classes.tolist()) <= known
            and (self.declared_classes is None or known <= set(self.declared_classes.tolist()))
            and -LARGEST < float(values.min()) <= float(values.max()) < LARGEST
        )

    def deferring(self, rows: LabelledRows) -> Stream:
        """Add rows without estimating. No more wait than the sample may hold."""
        stream = vars(self).get("_caught_up", self)
        n_rows = sum(each.table.n_rows for each in (*stream.waiting, rows))
        # Widened to a common type, single-precision rows would no longer show their precision.
        dtypes = {each.table.values.dtype for each in (*stream.waiting, rows)}
        if n_rows > MOST_ROWS_SAMPLED or len(dtypes) > 1:
            return stream.caught_up()._merging(rows)
        return replace(stream, waiting=(*stream.waiting, _joined([rows], self.moments.classes)))

    def caught_up(self) -> Stream:
        """Return the same rows with none waiting."""
        return self._caught_up if self.waiting else self

    @cached_property
    def state(self) -> ClassifierState:
        """The moments and the model of all the rows."""
        stream = self.caught_up()
        model: DiscriminantModel | str
        if isinstance(outcome := stream._model, ValueError):
            lack = "The rows so far are not enough. " * isinstance(outcome, TooFewRowsError)
            model = f"This {self.recipe.name} is not fitted yet. {lack}{outcome}"
        else:
            model = outcome
        return ClassifierState(stream.moments, self.recipe.options, self.declared_classes, model)

    @cached_property
    def _caught_up(self) -> Stream:
        return self._merging(_joined(list(self.waiting), self.moments.classes))

    @cached_property
    def _model(self) -> DiscriminantModel | ValueError:
        try:
            return self.recipe.estimate(self.moments, self.sample, self.choices)
        except ValueError as error:
            return error.with_traceback(None)  # Its frames would hold on to large arrays.

    def _merging(self, rows: LabelledRows) -> Stream:
        n_jobs, first_row = self.recipe.parameters["n_jobs"], self.moments.weight_totals.n_rows
        batch = Batch.of(rows, pooled=self.moments.pooled, n_jobs=n_jobs, first_row=first_row)
        moments = self.moments.merge(batch.moments)
        sample = self.sample.merge(batch.sample, moments)
        return replace(self, moments=moments, sample=sample, waiting=())


def _joined(parts: list[LabelledRows], classes: Array) -> LabelledRows:
    """Copy some batches into one."""
    values = np.concatenate([part.table.values for part in parts])
    codes = np.concatenate([part.codes_among(classes) for part in parts])
    is_weighted = any(part.weights is not None for part in parts)
    weights = np.concatenate([part.row_weights for part in parts]) if is_weighted else None
    return LabelledRows(Table(values), classes, codes, weights)


def _merged(
    earlier: Stream | ClassifierState | None, batch: Batch, classes: ArrayLike | None
) -> tuple[ClassMoments, Array | None]:
    """Return the moments of all rows so far, and the classes that were declared for them."""
    declared = earlier.declared_classes if earlier else None
    declared = declared if classes is None else np.asarray(classes)
    if declared is not None and (unknown := set(batch.labels.tolist()) - set(declared.tolist())):
        raise ValueError(f"y has the labels {listed(sorted(unknown))}, which are not in classes.")
    if earlier is None:
        return batch.moments, declared
    if earlier.moments.pooled != batch.moments.pooled:
        raise ValueError("weighted_avg has changed since the earlier rows. Start again with fit.")
    return earlier.moments.merge(batch.moments), declared
