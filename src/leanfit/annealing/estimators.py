"""FSARegressor and FSAClassifier, which differ in the families that they offer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from leanfit._core.arrays import Array, Floats
from leanfit._core.lazy import lazy_on_chunks, score_by
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.families.base import FAMILIES, Family, family_named
from leanfit.annealing.inputs import PerRow


@dataclass(eq=False, repr=False, kw_only=True)
class FSARegressor(RegressorMixin, FSAEstimator):  # type: ignore[misc]
    """Regression on exactly k features, chosen by annealing.

    Minimises the mean loss plus ``ridge * sum(coefficients**2)``, with at most k features in use.
    With no ridge, the coefficients are those of the ordinary fit on the selected features.

    Parameters
    ----------
    k : int or "all", default 10
        The number of features or terms, included ones among them: 0 to 2000. With no ridge, a
        model has no more than the rank of X, and names the aliased columns that it left out.
        "all" selects nothing, so that `summary` has intervals and p-values.
    family : {"gaussian", "poisson", "negative-binomial"}, default "gaussian"
        Half the squared error, or a likelihood for counts with a log link. A Gaussian y may have
        several columns, which then share their features.
    ridge : float, default 0
        The weight of the penalty, which does not apply to the intercept.
    terms : array-like of shape (n_features,), optional
        A label for each column. Columns with one label, such as a factor's indicators, enter or
        leave together, and count once towards k. A tuple of labels, such as ``("age", "sex")``, is
        an interaction, which enters only with them. A `Formula` sets this itself.
    include, exclude : column positions, names of columns or terms, or a mask, optional
        Features that are always, or never, in the model.
    shrink_included : bool, optional
        Whether the ridge applies to the included features. By default a ridge that you give does,
        and one that `FSACV` chooses by itself does not, so that they adjust the other effects.
    standardize : bool, default True
        Penalise and rank coefficients per standard deviation of their column, and weigh several
        responses equally. False uses the original units.
    fit_intercept : bool, default True
    weighting : {"auto", "counts", "relative"}, default "auto"
        How to read `sample_weight`. Counts say how many times each row occurs. Relative weights,
        such as a survey's, are worth (Σw)²/Σw² rows at any scale. "auto" reads whole numbers whose
        smallest positive value is 1 as counts, and all others as relative.
    solver : {"auto", "swap", "gradient"}, default "auto"
        "swap" anneals a working set of screened features and refines it by exchanges. "gradient" is
        the published algorithm. "auto" is "swap" unless `n_iter`, `mu` or `eta` is given.
    n_iter : int, optional
        The gradient solver's iterations; 500 if not given.
    mu : float, optional
        How early it drops features (see `leanfit.annealing.schedule`); 300 if not given.
    eta : float, optional
        Its step; if not given, 20 for the logistic loss and 1 for the others.
    cap_eta : bool, default True
        Lower `eta` to the largest step that is sure to descend.
    keep_trace : bool, default False
        Keep each step's coefficients, for `leanfit.plot.annealing_trace`.
    n_jobs : int, default -1
        Threads for the passes over a dense X.
    progress : bool or "auto", default "auto"

    Attributes
    ----------
    selected_ : ndarray of int
    selected_terms_ : ndarray of shape (k,)
    coef_ : ndarray of shape (n_features,) or (n_responses, n_features)
    intercept_ : float or ndarray of shape (n_responses,)
    theta_ : float
        Of the negative binomial, whose variance is ``mean + mean**2 / theta_``.
    coef_covariance_, deviance_, eta_, trace_

    References
    ----------
    A. Barbu, Y. She, L. Ding and G. Gramajo, "Feature selection with annealing for computer vision
    and big data learning", IEEE TPAMI 39(2), 2017.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 1000))
    >>> model = FSARegressor(k=2).fit(X, 3 * X[:, 7] - X[:, 500])
    >>> model.selected_, model.coef_[model.selected_]
    (array([  7, 500]), array([ 3., -1.]))
    """

    family: str = "gaussian"
    fit_intercept: bool = True

    def chosen_family(self) -> type[Family]:
        """Return the family that `family` names."""
        return family_named("family", self.family, "regression")

    @property
    def theta_(self) -> float:
        """The negative binomial's estimated theta; infinite if the counts are Poisson's."""
        if "theta" not in self._solution.parameters:
            raise AttributeError("Only family='negative-binomial' has theta_.")
        return float(self._solution.parameters["theta"])

    @lazy_on_chunks
    def predict(self, X: Any, offset: PerRow = None) -> Floats:
        """Return the mean response: the inverse link of `predict_link`."""
        return self.fitted_state().family.link.inverse(self.predict_link(X, offset))

    def score(
        self, X: Any, y: ArrayLike, sample_weight: PerRow = None, offset: PerRow = None
    ) -> float:
        """Return the R² of `predict`."""
        responses = self.fitted_state().labels
        return score_by(r2_score, y, self.predict(X, offset), sample_weight, X, responses)

    def response_names(self) -> list[str] | None:
        """Name the columns of `predict`, if it gives several."""
        labels = self.fitted_state().labels
        return None if labels is None else list(map(str, labels))

    def __sklearn_tags__(self) -> Any:
        tags, family = super().__sklearn_tags__(), FAMILIES.get(str(self.family), Family)
        tags.target_tags.multi_output = family.multi_output
        tags.target_tags.positive_only = family.positive_only
        return tags


def _gives_probabilities(model: "FSAClassifier") -> bool:
    family = FAMILIES.get(str(model.loss))
    if family is None or family.link.log_probabilities is None:
        raise AttributeError(
            f"loss={model.loss!r} gives no probabilities. Use decision_function or loss='logistic'."
        )
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class FSAClassifier(ClassifierMixin, FSAEstimator):  # type: ignore[misc]
    """A linear classifier on exactly k features, chosen by annealing.

    If the features separate the training classes, the likelihood has no maximum. The coefficients
    are then those under a weak normal prior, of standard deviation 2.5 on standardised columns.

    Parameters
    ----------
    k : int or "all", default 10
        The number of features or terms. With more than two classes, all share the same k.
    loss : {"logistic", "lorenz", "svm", "hinge"}, default "logistic"
        Only "logistic" gives probabilities and takes more than two classes. "lorenz" grows so
        slowly that wrong labels do little harm. "svm" is the hinge with a rounded corner.
    ridge, terms, include, exclude, shrink_included, standardize, fit_intercept, weighting
        As in `FSARegressor`.
    solver, n_iter, mu, eta, cap_eta, keep_trace, n_jobs, progress
        As in `FSARegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    selected_ : ndarray of int
    selected_terms_ : ndarray of shape (k,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        For the second of two classes; with more, the rows sum to 0.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    coef_covariance_, deviance_, eta_, trace_

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 1000))
    >>> y = np.where(X[:, 7] > X[:, 500], "yes", "no")
    >>> FSAClassifier(k=2, loss="lorenz").fit(X, y).selected_
    array([  7, 500])
    """

    loss: str = "logistic"
    fit_intercept: bool = True

    def chosen_family(self) -> type[Family]:
        """Return the family that `loss` names."""
        return family_named("loss", self.loss, "classification")

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return np.asarray(self.fitted_state().labels)

    def decision_function(self, X: Any, offset: PerRow = None) -> Floats:
        """Return the linear predictor: of the second of two classes, or of each of more."""
        return self.predict_link(X, offset)

    @lazy_on_chunks
    def predict(self, X: Any, offset: PerRow = None) -> Array:
        """Return the class of each row."""
        best = self._class_scores(X, offset).argmax(axis=1)
        return self.classes_[best]

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_chunks
    def predict_proba(self, X: Any, offset: PerRow = None) -> Floats:
        """Return each row's class probabilities, in the order of `classes_`."""
        return self.fitted_state().family.link.inverse(self._class_scores(X, offset))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_chunks
    def predict_log_proba(self, X: Any, offset: PerRow = None) -> Floats:
        """Return the log of `predict_proba`, which stays finite where that underflows."""
        log_inverse = self.fitted_state().family.link.log_probabilities
        assert log_inverse is not None
        return log_inverse(self._class_scores(X, offset))

    def score(
        self, X: Any, y: ArrayLike, sample_weight: PerRow = None, offset: PerRow = None
    ) -> float:
        """Return the accuracy of `predict`."""
        return score_by(accuracy_score, y, self.predict(X, offset), sample_weight, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = FAMILIES.get(str(self.loss), Family).multi_output
        return tags

    def _class_scores(self, X: Any, offset: PerRow) -> Floats:
        """Return a column for each class; of two, the first has the score 0."""
        linpred = self._linpred(X, offset)
        return (np.vstack([np.zeros_like(linpred), linpred]) if len(linpred) == 1 else linpred).T
