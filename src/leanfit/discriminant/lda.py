"""Linear discriminant analysis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import _check_feature_names_in

from leanfit._core.arrays import Array, Floats
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.options import check_count, check_flag
from leanfit._core.table import read_matching_table
from leanfit.discriminant.base import DiscriminantClassifier
from leanfit.discriminant.model import log_priors, map_rows


@dataclass(eq=False, repr=False, kw_only=True)
class LDA(TransformerMixin, DiscriminantClassifier):  # type: ignore[misc]
    """Linear discriminant analysis: Gaussian classes that share one covariance.

    The covariance is ``(1 - shrinkage_) * S + shrinkage_ * mean_variance * I``, where ``S`` is
    the pooled covariance with divisor N - K. It works with more columns than rows, and then
    never forms a p x p matrix.

    Parameters
    ----------
    shrinkage : "auto", "evidence" or float, default "auto"
        A weight from 0 (the textbook estimate, equal to MASS's ``lda``) to 1. "evidence" picks
        the weight under which the data are most probable. "auto" starts there and adjusts it by
        leave-one-out.
    priors : sequence or mapping, optional
        Class probabilities, in the order of `classes_` or by label. The default is each class's
        share of the rows.
    rule : {"plug-in", "predictive", "debiased"}, default "plug-in"
        Treat the estimates as true, average over their uncertainty, or correct the log density's
        bias. "debiased" needs N - K > p + 1.
    n_components : int, optional
        Keep this many discriminants, both in `transform` and in prediction.
    standardize : bool, default True
        Shrink with every column at unit variance within classes, so that units do not matter.
    weighted_avg : bool, default False
        Pool the classes' covariances with weights n instead of n - 1.
    calibrate : "auto" or bool, default "auto"
        Adjust the probabilities by a temperature fitted by leave-one-out, if that gains clearly.
        The order of the classes stays. "auto" is True unless `shrinkage` is 0.
    weighting : {"auto", "counts", "relative"}, default "auto"
        A count repeats its row. Relative weights are worth ``sum(w)**2 / sum(w**2)`` rows, at any
        scale. "auto" reads whole numbers whose smallest positive value is 1 as counts.
    n_jobs : int, default -1
        Threads for large tables. The result does not depend on them.

    Attributes
    ----------
    classes_, counts_, priors_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    covariance_ : ndarray of shape (n_features, n_features)
        A constant column is left out of the model, and has zeros here.
    calibration_ : float, ndarray of shape (n_classes,) or None
        The inverse temperature, or one for each predicted class. None if the probabilities are the
        Gaussian model's own.
    shrinkage_, log_det_ : float
    scalings_ : ndarray of shape (n_features, n_components)
        The discriminant directions, which `transform` and the plots use.
    explained_variance_ratio_ : ndarray of shape (n_components,)
    coef_, intercept_ : ndarray
        The plug-in class scores, one row for each class. These are not the directions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LDA(shrinkage=0).fit(X, y)
    >>> model.score(X, y), model.explained_variance_ratio_.round(4).tolist()
    (0.98, [0.9912, 0.0088])
    """

    n_components: int | None = None
    weighted_avg: bool = False

    @lazy_on_chunks
    def transform(self, X: ArrayLike) -> Floats:
        """Return Fisher's discriminant coordinates, of shape (n_rows, n_components).

        They have unit variance within classes, and the prior-weighted mean of the classes is 0.
        """
        scalings, origin = self.scalings_, self._model.origin
        offset = self.priors_ @ (self.means_ - origin) @ scalings
        project = self._model.linear_map(scalings.T, -offset[:, None])
        return map_rows(self._model, read_matching_table(self, X), project, np.asarray, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the discriminants LD1, LD2 and so on."""
        count = self._model.n_discriminants
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"LD{axis + 1}" for axis in range(count)], dtype=object)

    @property
    def scalings_(self) -> Floats:
        """The discriminant directions, one a column."""
        return self._model.scalings

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each discriminant's share of the variance between classes."""
        variances = self._model.fisher.variances
        return variances[: self._model.n_discriminants] / float(variances.sum() or 1)

    @property
    def coef_(self) -> Floats:
        """The plug-in scores' weights, a row for each class, or one row of log odds for two."""
        return _log_odds_if_binary(self._model.linear_form[0].T)

    @property
    def intercept_(self) -> Floats:
        """The plug-in scores' constants, one for each row of `coef_`."""
        weights, constants = self._model.linear_form
        intercepts = constants - self._model.origin @ weights + log_priors(self.priors_)[:, 0]
        return _log_odds_if_binary(intercepts)

    def _own_options(self) -> dict[str, Any]:
        count = self.n_components
        return {
            "shared": True,
            "weighted_avg": check_flag("weighted_avg", self.weighted_avg),
            "n_components": None if count is None else check_count("n_components", count),
        }


def _log_odds_if_binary(by_class: Floats) -> Floats:
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class
