"""What every estimator declares. `Formula`, files, export, plots and the command use only this."""

from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from leanfit._core.arrays import Array
from leanfit._core.errors import InputTypeError
from leanfit._core.schema import Column, Schema
from leanfit._core.table import column_names

State = TypeVar("State")


class Inputs(NamedTuple):
    """What an estimator's `fit` takes.

    Attributes
    ----------
    response : {"y", "none", "items"}
        "y" is ``fit(X, y)``, and "none" is ``fit(X)``. "items" is ``fit(items, covariates=X)``,
        where answers may be missing and there may be no X.
    extras : tuple of str
        The other arguments, each with a value for each row.
    """

    response: Literal["y", "none", "items"]
    extras: tuple[str, ...] = ()


class Estimator(BaseEstimator, Generic[State]):  # type: ignore[misc]
    """A model that keeps all that it has learnt in one frozen record, its state.

    Attributes
    ----------
    columns_ : ndarray or None
        The labels of the columns of X, of any type; None if they had none.
    """

    inputs: Inputs
    columns_: Array | None
    _state: State | None = None

    def fitted_state(self) -> State:
        """Return the state, or raise NotFittedError."""
        if self._state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def restore_state(self, state: State) -> Self:
        """Take a state, from `fit` or from a model file."""
        self._state = state
        return self

    def predictor(self) -> "Estimator[Any]":
        """Return the fitted model that makes the predictions: this one, or one that it wraps."""
        check_is_fitted(self)
        return self

    def schema(self) -> Schema:
        """Return the name, kind, levels and role of each column that the model reads.

        Without a formula these are the columns of X, which are all numbers.
        """
        check_is_fitted(self)
        if self.inputs.response == "items":
            raise InputTypeError(
                f"{type(self).__name__} reads several tables, and so has no one schema. "
                "A Formula around it has."
            )
        return Schema(tuple(map(Column, column_names(self))))

    def response_names(self) -> list[str] | None:
        """Name the columns of `predict`, if it gives several."""
        return None

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None


def predictor_of(model: Any) -> Any:
    """Return the fitted model that makes the predictions of `model`."""
    if not isinstance(model, Estimator) and hasattr(model, "best_estimator_"):
        model = model.best_estimator_  # one of scikit-learn's searches
    if not isinstance(model, Estimator):
        raise InputTypeError(f"This needs a fitted leanfit estimator; got {model!r}.")
    return model.predictor()
