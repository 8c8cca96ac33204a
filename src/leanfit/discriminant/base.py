"""What the five classifiers share: fitting, prediction and leave-one-out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import accuracy_score

from leanfit._core.arrays import Array, Floats
from leanfit._core.chunks import is_chunked
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.lazy import lazy_on_chunks, score_by
from leanfit._core.options import check_auto_flag, check_choice, check_flag
from leanfit._core.progress import Progress, check_progress
from leanfit._core.summary import Summary
from leanfit._core.table import Table, read_matching_table, read_table, remember_columns
from leanfit._core.threads import check_n_jobs
from leanfit._core.weights import check_weighting
from leanfit.covariance.estimate import Estimates
from leanfit.covariance.scaling import ScaledScatter, Scaling
from leanfit.covariance.shrinkage import check_shrinkage
from leanfit.covariance.structure import Structure
from leanfit.discriminant.batches import Batch, RowSample, read_batch
from leanfit.discriminant.densities import RULES, check_rule, softmax
from leanfit.discriminant.fitting import Choices, ClassifierState, fit_model
from leanfit.discriminant.inputs import LabelledRows, Priors, read_priors
from leanfit.discriminant.leave_one_out import by_refitting, check_training_rows, closed_form
from leanfit.discriminant.model import DiscriminantModel, map_rows
from leanfit.discriminant.moments import ClassMoments
from leanfit.discriminant.report import summarise
from leanfit.discriminant.scaled import ClassifierOptions, ScaledMoments
from leanfit.discriminant.stream import Recipe, Stream
from leanfit.symmetry.blocks import Blocks

_MOST_COLUMNS_LISTED = 500


# As a dataclass, it declares the options that all five constructors take.
@dataclass(eq=False, repr=False, kw_only=True)
class DiscriminantClassifier(ClassifierMixin, Estimator[ClassifierState], ABC):  # type: ignore[misc]
    """Class moments, then a covariance estimate, then scores."""

    shrinkage: str | float = "auto"
    priors: Priors = None
    rule: str = "plug-in"
    standardize: bool = True
    calibrate: str | bool = "auto"
    weighting: str = "auto"
    n_jobs: int | None = -1

    inputs = Inputs("y", ("sample_weight",))
    # While `partial_fit` is in use, this stands in for the state.
    _stream: Stream | None = field(default=None, init=False)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            A Dask array or data frame is read once.
        y : array-like of shape (n_rows,)
            Class labels.
        sample_weight : array-like of shape (n_rows,), optional
            Counts or relative weights; see `weighting`.
        """
        options = self._checked_options()
        moments, sample, table, _ = read_batch(
            read_table, X, y, sample_weight, pooled=options.pools_moments, n_jobs=self.n_jobs
        )
        model = self._estimate(
            options, table.column_labels, moments, sample, is_whole=not is_chunked(X)
        )
        remember_columns(self, table)
        return self.restore_state(ClassifierState(moments, options, None, model))

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to those already fitted.

        The result is that of one `fit` on all the rows, except that "auto" shrinkage is not raised
        when rows are scarce. A few thousand rows are held in memory, as for calibration, but are
        never saved or pickled.

        A batch may lack classes: the model predicts among those seen, once it has enough rows.
        The model is estimated when it is next used, so many small batches cost about one `fit`.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like, optional
            Every label that may occur. Others are then refused.
        """
        options, stream = self._checked_options(), self._stream
        read = partial(read_matching_table, self) if stream or self._state else read_table
        rows = None if is_chunked(X) else LabelledRows.read(read, X, y, sample_weight)
        if stream and rows and stream.can_defer(rows, self.get_params(), classes):
            self._stream = stream.deferring(rows)
            return self
        earlier = stream.caught_up() if stream else self._state
        how: dict[str, Any] = {
            "pooled": options.pools_moments,
            "n_jobs": self.n_jobs,
            "first_row": earlier.moments.weight_totals.n_rows if earlier else 0,
        }
        batch = Batch.of(rows, **how) if rows else read_batch(read, X, y, sample_weight, **how)
        stream = Stream.estimated(self._recipe(options, batch.table), earlier, batch, classes)
        if earlier is None:
            remember_columns(self, batch.table)
        self._stream, self._state, self.classes_ = stream, None, stream.moments.classes
        return self

    @lazy_on_chunks
    def predict(self, X: ArrayLike, *, rule: str | None = None, priors: Priors = None) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        rule, priors : optional
            Replace the model's own for this call.
        """
        best = self._map_scores(
            X, DiscriminantModel.deciding_scorer, rule, priors, lambda each: each.argmax(0)
        )
        return self.classes_[best]

    @lazy_on_chunks
    def predict_proba(
        self, X: ArrayLike, *, rule: str | None = None, priors: Priors = None
    ) -> Floats:
        """Return each row's calibrated probabilities, in the order of `classes_`; see `predict`."""
        return self._map_scores(X, DiscriminantModel.posterior_scorer, rule, priors, softmax)

    @lazy_on_chunks
    def predict_log_proba(
        self, X: ArrayLike, *, rule: str | None = None, priors: Priors = None
    ) -> Floats:
        """Return the log of `predict_proba`, which stays finite where that underflows."""
        return self._map_scores(
            X, DiscriminantModel.posterior_scorer, rule, priors, partial(log_softmax, axis=0)
        )

    @lazy_on_chunks
    def class_scores(
        self, X: ArrayLike, *, rule: str | None = None, priors: Priors = None
    ) -> Floats:
        """Return log prior plus log density, without calibration, one column for each class.

        Terms that all classes share are left out: p·log(2π)/2, and for the linear rules of a
        shared covariance everything but ``x @ coef + intercept``.
        """
        return self._map_scores(X, DiscriminantModel.scorer, rule, priors, np.asarray)

    @lazy_on_chunks
    def decision_function(self, X: ArrayLike) -> Floats:
        """Return `class_scores` or, for two classes, the second's less the first's.

        It always agrees with `predict`, so a calibrated model with `priors` of its own gives
        calibrated scores instead.
        """
        scores = self._map_scores(X, DiscriminantModel.deciding_scorer, None, None, np.asarray)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`."""
        return score_by(accuracy_score, y, self.predict(X), sample_weight, X)

    def leave_one_out(
        self,
        X: ArrayLike,
        y: ArrayLike,
        refit: bool = False,
        *,
        sample_weight: ArrayLike | None = None,
        progress: Progress = "auto",
    ) -> Floats:
        """Return each training row's class probabilities from a model fitted without it.

        The closed form is exact with these held fixed: the class priors, the column scales, the
        prior (its target and the rows it is worth), the regularisation, the class weights of
        `weighted_avg`, the symmetry and the calibration. They were chosen with the row included,
        so the result is a little optimistic.

        Parameters
        ----------
        X, y, sample_weight
            The training data, which a model does not keep. A row with a count loses one copy; one
            with a relative weight leaves whole, and takes one degree of freedom.
        refit : bool, default False
            Fit again for every row, holding only the class priors fixed.
        progress : bool or "auto", default "auto"
            Whether to show a progress bar while refitting.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A class's only row gets probability 0 for that class.
        """
        model, moments = self._model, self.fitted_state().moments
        check_progress(progress)
        data = LabelledRows.read(partial(read_matching_table, self), X, y, sample_weight)
        codes = data.codes_among(self.classes_)
        if check_flag("refit", refit):
            data.table.check_finite()
            return by_refitting(self, model.pooling, data, codes, progress)
        check_training_rows(data, moments, self.n_jobs)
        check_rule(self.rule, model.densities.sizes.without_a_row(of_the_mean=True), self.classes_)
        return closed_form(model, self.rule, data, codes, self.n_jobs)

    def summary(self) -> Summary:
        """Report the classes, means, shrinkage, calibration, discriminants and symmetry."""
        return summarise(self, self._model)

    @property
    def means_(self) -> Floats:
        """The mean of each class."""
        return self.fitted_state().moments.means

    @property
    def priors_(self) -> Floats:
        """The prior probability of each class."""
        return self._model.priors

    @property
    def counts_(self) -> Floats:
        """Each class's sum of weights; relative ones are scaled to the rows that they are worth."""
        state = self.fitted_state()
        totals = state.moments.weight_totals
        rows = totals.read_as(state.options.weighting).effective_rows
        return state.moments.class_weights * (rows / totals.total)

    @property
    def calibration_(self) -> Any:
        """The inverse temperature under the model's rule, one for each predicted class, or None."""
        t = self._model.inverse_temperatures(self.rule)
        return t if len(t) > 1 else next(iter(t.tolist()), None)

    @property
    def shrinkage_(self) -> Any:
        """The weight on the shrinkage target, or one for each class."""
        return self._per_covariance([each.shrinkage for each in self._model.covariances])

    @property
    def covariance_(self) -> Any:
        """The covariance in the columns' own units, (p, p) or (K, p, p), built on request."""
        restore = self._model.scaling.restore_matrix
        return self._per_covariance([restore(each.matrix()) for each in self._model.covariances])

    @property
    def log_det_(self) -> Any:
        """The log-determinant of `covariance_` over the columns that vary."""
        units = self._model.scaling.log_det
        return self._per_covariance([each.log_det + units for each in self._model.covariances])

    def checked_rule(self, rule: str | None) -> str:
        """Return `rule`, or else the model's own, if the fitted model can follow it."""
        rule = check_choice("rule", self.rule if rule is None else rule, RULES)
        check_rule(rule, self._model.densities.sizes, self.classes_)
        return rule

    def covariance_estimates(self) -> Estimates:
        """Return the estimates on the working scale."""
        return self._model.estimates

    def fitted_state(self) -> ClassifierState:
        """Return the state, with any rows from `partial_fit` that were waiting."""
        return self._stream.state if self._stream else super().fitted_state()

    def restore_state(self, state: ClassifierState) -> Self:
        """Take a state, and set the attributes that follow from it."""
        self.classes_, self._stream = state.moments.classes, None
        return super().restore_state(state)

    def __dir__(self) -> list[str]:
        # scikit-learn and notebooks evaluate whatever is listed, and a wide covariance is huge.
        is_wide = getattr(self, "n_features_in_", 0) > _MOST_COLUMNS_LISTED
        names = set(object.__dir__(self)) - ({"covariance_"} if is_wide else set())
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        # A pickle must not carry the user's rows.
        state = self._stream.state if self._stream else self._state
        return {**super().__getstate__(), "_stream": None, "_state": state}

    def __sklearn_is_fitted__(self) -> bool:
        state = self._stream.state if self._stream else self._state
        return state is not None and not isinstance(state.model_or_reason, str)

    @abstractmethod
    def _own_options(self) -> dict[str, Any]:
        """Check the options that this kind of covariance adds."""

    def _structures(
        self, samples: Sequence[ScaledScatter], scaling: Scaling, classes: Array, labels: Array
    ) -> Sequence[Structure]:
        """Choose each covariance's symmetry; the plain models have none."""
        return [Structure(Blocks.whole(len(scaling.used)))] * len(samples)

    def _checked_options(self) -> ClassifierOptions:
        check_choice("rule", self.rule, RULES)
        check_n_jobs(self.n_jobs)
        return ClassifierOptions(
            shrinkage=check_shrinkage(self.shrinkage),
            standardize=check_flag("standardize", self.standardize),
            priors=self.priors,
            calibrate=check_auto_flag("calibrate", self.calibrate),
            weighting=check_weighting(self.weighting),
            **self._own_options(),
        )

    def _recipe(self, options: ClassifierOptions, table: Table) -> Recipe:
        # A copy estimates, so that a later `set_params` leaves the model as it is.
        estimate = partial(clone(self)._estimate, options, table.column_labels)
        return Recipe(self.get_params(), options, estimate, type(self).__name__)

    def _estimate(
        self,
        options: ClassifierOptions,
        labels: Array,
        moments: ClassMoments,
        sample: RowSample,
        earlier: Choices | None = None,
        *,
        is_whole: bool = False,
    ) -> DiscriminantModel:
        scaled = ScaledMoments.of(moments, options, labels)
        structures = self._structures(scaled.samples, scaled.scaling, scaled.classes, scaled.labels)
        model = fit_model(scaled, structures, sample, is_whole=is_whole, earlier=earlier)
        check_rule(self.rule, model.densities.sizes, moments.classes)
        return model

    @property
    def _model(self) -> DiscriminantModel:
        return self.fitted_state().model

    def _per_covariance(self, values: list[Any]) -> Any:
        return values[0] if self._model.densities.shares_covariance else np.array(values)

    def _map_scores(
        self,
        X: Any,
        scorer: Callable[[DiscriminantModel, str, Floats], Callable[[Array], Floats]],
        rule: str | None,
        priors: Priors,
        finish: Callable[[Floats], Array],
    ) -> Array:
        model, rule = self._model, self.checked_rule(rule)
        chosen = model.priors if priors is None else read_priors(priors, self.classes_)
        score = scorer(model, rule, chosen)
        return map_rows(model, read_matching_table(self, X), score, finish, self.n_jobs)
