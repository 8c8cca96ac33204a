"""The covariance of the coefficients, for a model in which nothing was selected.

All is computed for combinations of the working columns that are orthonormal under the curvature of
the loss, so that nearly collinear columns lose no digits. One matrix leads to the units of X.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import chdtrc

from leanfit._core.arrays import Floats, Ints
from leanfit._core.weights import Weighting
from leanfit.annealing.designs.base import INTERCEPT
from leanfit.annealing.families.base import Loss
from leanfit.annealing.solvers.factorisation import inverse_factor
from leanfit.annealing.solvers.objective import Fit, Objective, Problem
from leanfit.annealing.solvers.separation import separating_columns
from leanfit.annealing.state import Inference, Sampling, Solution

# Their covariance takes 50 MB.
MOST_COEFFICIENTS = 2500
# Counts are taken as overdispersed if Pearson's statistic is significant at this level.
_OVERDISPERSION_LEVEL = 0.05
# An eigenvalue of the whitened Hessian, or 1 less a leverage, is 0 if it is below this.
_NEGLIGIBLE = 1e-8
# A residual variance of this share of the response's is rounding.
_ROUNDING = 1e-26
# The rows' gradients are held this many numbers (128 MB) at a time.
_VALUES_PER_BATCH = 2**24


def selects_nothing(problem: Problem, size: int, columns: Ints) -> bool:
    """Tell whether a model of `size` terms was bound to hold the `columns` that it does."""
    return size >= problem.grouping.count(problem.usable) or {*columns.tolist()} <= {*problem.fixed}


def infer(objective: Objective, fit: Fit, solution: Solution, sampling: Sampling) -> Inference:
    """Return the inference for `solution`, which is `fit` in the units of X and y."""
    problem, family = objective.problem, objective.family
    if not family.is_likelihood:
        return Inference("no likelihood")
    if problem.ridge:
        return Inference("ridge")
    if solution.prior_sd is not None:
        # Those of X, and not the combinations of a term's columns, can be named.
        plain = replace(problem, design=problem.design.standardised())
        separating = separating_columns(Objective.on(plain, objective.columns), fit)
        return Inference("separation", separating=np.sort(objective.columns[separating]))
    if fit.coefs.size > MOST_COEFFICIENTS:
        return Inference("too many")
    whitened = _WhitenedFit(objective, fit, *sampling)
    inference = whitened.fit_statistics()
    if inference.method in ("saturated", "singular"):
        return inference
    outputs = family.identified(np.diag(problem.y_scales))
    features = _to_units(problem, objective.columns[fit.active], solution.selected)
    to_units = np.kron(outputs, features @ whitened.basis)
    covariance = to_units @ whitened.covariance() @ to_units.T
    is_aliased = np.tile(
        np.append(False, np.isin(solution.selected, solution.aliased)), len(outputs)
    )
    covariance[is_aliased] = covariance[:, is_aliased] = np.nan
    return replace(inference, covariance=(covariance + covariance.T) / 2)


def _to_units(problem: Problem, columns: Ints, selected: Ints) -> Floats:
    """Return the matrix from coefficients of the working `columns` to those of 1 and of X."""
    design = problem.design
    slopes = (design.restated(columns, np.eye(len(columns)), selected) * design.factors[selected]).T
    intercept = (columns == INTERCEPT) - design.centres[selected] @ slopes
    return np.vstack([intercept * problem.family.has_intercept, slopes])


@dataclass(frozen=True, eq=False)
class _WhitenedFit:
    """A maximum of the likelihood. Its matrices run over the outputs, and within each the basis."""

    objective: Objective
    fit: Fit
    weighting: Weighting
    clusters: Ints | None

    @cached_property
    def basis(self) -> Floats:
        """The combinations of the active columns, without an intercept that the loss ignores."""
        factor = inverse_factor(
            self.objective.working_set, self.fit.active, self._loss.curvature, 0.0
        )
        return factor if self.objective.family.has_intercept else factor[:, 1:]

    @cached_property
    def method(self) -> str:
        """The variance that is valid, or why none is; see `Inference`."""
        family, degrees = self.objective.family, self._residual_degrees
        if self._inverse_hessian is None:
            return "singular"
        if family.is_quadratic and (degrees <= 0 or self._loss.value < _ROUNDING):
            return "saturated"
        if self.clusters is not None:
            return "groups" if degrees > 0 and self.clusters.any() else "saturated"
        if self.weighting.kind == "relative" or np.isnan(self._log_likelihood):
            reason = "relative weights" if self.weighting.kind == "relative" else "free scale"
            return reason if degrees > 0 else "saturated"
        if family.may_be_overdispersed and degrees > 0:
            p_value = chdtrc(degrees, degrees * self._dispersion.item())
            return "overdispersion" if p_value < _OVERDISPERSION_LEVEL else "model"
        return "model"

    def fit_statistics(self) -> Inference:
        """Return all of the inference but the covariance."""
        problem, family, degrees = self.objective.problem, self.objective.family, np.inf
        if family.is_quadratic or self.method != "model":
            degrees = self._residual_degrees
        if self.clusters is not None:
            degrees = float(self.clusters.max())
        inference = Inference(self.method, degrees_of_freedom=degrees)
        # The dispersion of a rate depends on the scale of its weights, which is not kept.
        is_rate = self.weighting.kind != "none" and np.isnan(self._log_likelihood)
        has_one = family.task == "regression" and len(self.fit.coefs) == 1 and not is_rate
        if has_one and self._residual_degrees > 0:
            dispersion = self._dispersion.item() * problem.deviance_scale
            inference = replace(inference, dispersion=dispersion)
        if self.weighting.kind == "relative" or self.method == "saturated":
            return inference
        n_free = round(np.trace(self._identified)) * self.basis.shape[1]
        aic = 2 * (n_free + family.n_nuisance_parameters - self._log_likelihood)
        return replace(inference, log_likelihood=self._log_likelihood, aic=aic)

    def covariance(self) -> Floats:
        """Return the inverse information, or the sandwich if the `method` asks for that."""
        inverse = self._inverse_hessian
        assert inverse is not None
        if self.method != "model":
            return inverse @ self._gradient_variance() @ inverse
        if self.objective.family.is_quadratic:
            return np.kron(self._dispersion, np.eye(self.basis.shape[1])) / self._n_rows
        return inverse / self._n_rows

    def _gradient_variance(self) -> Floats:
        """Estimate it from the groups' gradients, or the rows' over 1 less their leverage (HC3)."""
        if self.clusters is not None:
            return self._gradient_products(np.sqrt(1 + 1 / self.clusters.max()))
        weights = self.objective.family.weights
        copies = weights * self._n_rows if self._repeats_rows else np.ones(len(weights))
        rests = 1 - self._leverages() / copies
        scales = 1 / (np.sqrt(copies) * np.where(rests < _NEGLIGIBLE, np.inf, rests))
        # A row that is fitted exactly, as the only one of its level, gets the others' dispersion.
        exact = np.flatnonzero(rests < _NEGLIGIBLE)
        columns = self.basis.T @ self.objective.working_set.block(self.fit.active, exact)
        products = (columns * (weights * self._loss.curvature / copies)[exact]) @ columns.T
        return self._gradient_products(scales) + np.kron(self._dispersion, products)

    def _leverages(self) -> Floats:
        """Return each row's under the working curvature, which for Cox is its expected events."""
        squares = sum((self._columns(batch) ** 2).sum(axis=0) for batch in self._batches)
        return squares * self._loss.curvature

    def _gradient_products(self, scales: Floats) -> Floats:
        """Return the sum of the outer products of the rows' or groups' scaled gradients."""
        family, linpred, size = self.objective.family, self.fit.linpred, self.basis.shape[1]
        places = np.arange(len(linpred) * size).reshape(len(linpred), size)
        products = np.empty((places.size, places.size))

        def gradients(batch: slice) -> tuple[Ints, Floats]:
            values = family.row_gradients(linpred, self._columns(batch))
            if self.clusters is not None:
                values = np.array([np.bincount(self.clusters, each) for each in values])
            return places[:, batch].ravel(), values * scales

        for number, batch in enumerate(self._batches):
            rows, left = own = gradients(batch)
            for columns, right in chain([own], map(gradients, self._batches[:number])):
                products[np.ix_(rows, columns)] = block = left @ right.T
                products[np.ix_(columns, rows)] = block.T
        return products

    @cached_property
    def _batches(self) -> list[slice]:
        """Runs of the basis whose gradients are small enough to hold."""
        length = max(1, _VALUES_PER_BATCH // self.fit.linpred.size)
        return [slice(start, start + length) for start in range(0, self.basis.shape[1], length)]

    def _columns(self, batch: slice) -> Floats:
        coefs = np.ascontiguousarray(self.basis.T[batch])
        return self.objective.working_set.combine(self.fit.active, coefs)

    @cached_property
    def _loss(self) -> Loss:
        return self.objective.family.with_expected_hessian(self.fit.linpred)

    @cached_property
    def _identified(self) -> Floats:
        """The projection on the combinations of outputs that affect the loss."""
        return self.objective.family.identified(np.eye(len(self.fit.coefs)))

    @cached_property
    def _inverse_hessian(self) -> Floats | None:
        """That of the mean loss, or None if it is singular."""
        (n_outputs, n_rows), size = self.fit.linpred.shape, self.basis.shape[1]
        if (hessian_times := self._loss.hessian_times) is None or not size:
            return np.eye(n_outputs * size)
        # The directions that the loss ignores get a curvature of 1, and are projected out later.
        hessian = np.kron(np.eye(n_outputs) - self._identified, np.eye(size))
        for at, (output, column) in enumerate(np.ndindex(n_outputs, size)):
            change = np.zeros((n_outputs, n_rows))
            change[output] = self._columns(slice(column, column + 1))[0]
            products = self.objective.working_set.correlate(self.fit.active, hessian_times(change))
            hessian[at] += (products @ self.basis).ravel()
        values, vectors = np.linalg.eigh(hessian)
        return (vectors / values) @ vectors.T if values[0] > _NEGLIGIBLE else None

    @cached_property
    def _dispersion(self) -> Floats:
        """The (K, K) covariance of the Pearson residuals."""
        gradient, curvature = self._loss.gradient, self._loss.curvature
        ratios = np.divide(gradient, curvature, np.zeros(gradient.shape), where=curvature > 0)
        return ratios @ gradient.T * (self._n_rows / self._residual_degrees)

    @cached_property
    def _log_likelihood(self) -> float:
        """In the units of y."""
        problem = self.objective.problem
        standardised = self.objective.family.log_likelihood(self.fit.linpred, problem.n_rows)
        return standardised - problem.n_rows * float(np.log(problem.y_scales).sum())

    @property
    def _repeats_rows(self) -> bool:
        """Whether the weights count copies. Those of a rate are taken as its exposure."""
        return self.weighting.kind == "counts" and not np.isnan(self._log_likelihood)

    @property
    def _n_rows(self) -> float:
        return self.weighting.effective_rows if self._repeats_rows else self.weighting.n_rows

    @property
    def _residual_degrees(self) -> float:
        return float(self._n_rows - self.basis.shape[1])
