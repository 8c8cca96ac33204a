"""The options that all annealing estimators share, checked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.columns import column_positions
from leanfit._core.errors import listed
from leanfit._core.options import (
    check_choice,
    check_count,
    check_flag,
    check_non_negative,
    is_number,
)
from leanfit._core.progress import Progress, check_progress
from leanfit._core.table import Table
from leanfit._core.threads import check_n_jobs
from leanfit.annealing.solvers.gradient import GradientOptions
from leanfit.annealing.solvers.schedule import MU, N_ITER

_MOST_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """An estimator's options, with columns as positions; `gradient` is None for the swap solver."""

    ridge: float
    include: Ints
    exclude: Ints
    standardize: bool
    fit_intercept: bool
    gradient: GradientOptions | None
    keep_trace: bool
    progress: Progress

    @classmethod
    def of(cls, estimator: Any, table: Table) -> Self:
        """Check the options of `estimator`."""
        check_n_jobs(estimator.n_jobs)
        check_progress(estimator.progress)
        include = column_positions("include", estimator.include, table.column_labels)
        exclude = column_positions("exclude", estimator.exclude, table.column_labels)
        if both := sorted(set(include) & set(exclude)):
            raise ValueError(
                f"The columns {listed(table.column_labels[both])} are in both include and "
                "exclude. Take each out of one."
            )
        return cls(
            check_non_negative("ridge", estimator.ridge),
            include,
            exclude,
            check_flag("standardize", estimator.standardize),
            check_flag("fit_intercept", getattr(estimator, "fit_intercept", True)),
            _gradient_options(estimator),
            check_flag("keep_trace", estimator.keep_trace),
            estimator.progress,
        )

    def check_sizes(self, k: Any) -> list[int]:
        """Return one or several numbers of features, largest first."""
        given = [k] if np.ndim(k) == 0 else list(k)
        sizes = sorted({check_count("k", size) for size in given}, reverse=True)
        if not sizes:
            raise ValueError("k is empty. List at least one number of features.")
        if sizes[-1] < len(self.include):
            raise ValueError(
                f"k is {sizes[-1]}, but include lists {len(self.include)} columns, which count "
                f"towards k. Raise k to at least {len(self.include)}."
            )
        return sizes


def _gradient_options(estimator: Any) -> GradientOptions | None:
    solver = check_choice("solver", estimator.solver, ("auto", "swap", "gradient"))
    n_iter, mu, eta = estimator.n_iter, estimator.mu, estimator.eta
    given = [name for name in ("n_iter", "mu", "eta") if getattr(estimator, name) is not None]
    cap_eta = check_flag("cap_eta", estimator.cap_eta)
    if solver == "swap" or (solver == "auto" and not given):
        if unused := given + ["cap_eta"] * (not cap_eta):
            raise ValueError(
                f"Only the gradient solver takes {', '.join(unused)}. Pass solver='gradient', "
                "or leave its options out."
            )
        return None
    if eta is not None and not (is_number(eta, 0) and eta > 0):
        raise ValueError(f"eta must be a finite number above 0; got {eta!r}.")
    if n_iter is not None and check_count("n_iter", n_iter) > _MOST_ITERATIONS:
        raise ValueError(f"n_iter is {n_iter:,}, and the limit is {_MOST_ITERATIONS:,}.")
    return GradientOptions(
        N_ITER if n_iter is None else int(n_iter),
        MU if mu is None else check_non_negative("mu", mu),
        None if eta is None else float(eta),
        cap_eta,
    )
