"""The multinomial log loss."""

from functools import cached_property, partial

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.annealing.losses.base import Loss, Point
from leanfit.annealing.losses.recession import Cone


class Multinomial(Loss):
    """The log loss of a softmax over K links; the targets are one row of 0s and 1s for each class.

    Gradients sum to 0 over the classes, so coefficients that start centred stay so, and no class
    acts as a reference.
    """

    published_step = 20.0

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`."""
        shifted = link - link.max(axis=0)
        shares = np.exp(shifted)
        totals = shares.sum(axis=0)
        shares /= totals
        weighted = shares * self.weights
        # Written in the shares of the wrong classes, a near-perfect fit does not cancel.
        wrong = shares - shares * self.targets
        misses = wrong.sum(axis=0)
        losses = np.log(totals) - np.einsum("kn,kn->n", shifted, self.targets)
        np.negative(np.log1p(-np.minimum(misses, 0.5)), out=losses, where=misses < 0.5)

        def hessian_times(change: Floats) -> Floats:
            return weighted * (change - np.einsum("kn,kn->n", shares, change))

        # The mean of the K - 1 eigenvalues of each row's Hessian that are not 0.
        curvature = np.einsum("kn,kn->n", weighted, 1 - shares) / (len(link) - 1)
        gradient = (wrong - self.targets * misses) * self.weights
        value = float(losses @ self.weights)
        return Point(value, gradient, curvature, hessian_times, lambda: weighted * (1 - shares))

    @cached_property
    def cone(self) -> Cone:
        """The changes that leave each row's own class at least level with every other."""
        others, n_rows = np.flatnonzero(self.targets == 0), len(self.weights)
        own = self.targets.argmax(axis=0) * n_rows + np.arange(n_rows)
        return Cone(
            self.targets.shape, own[others % n_rows], others, partial(np.take, indices=others)
        )

    def first_intercept(self) -> Floats:
        """Return the centred log share of each class, less its mean offset."""
        intercepts: Floats = np.log(self.targets @ self.weights) - self.offset @ self.weights
        return intercepts - intercepts.mean()

    def curvature_bound(self, start: Point) -> float:
        """Return the curvature between two equally likely classes."""
        return 0.5
