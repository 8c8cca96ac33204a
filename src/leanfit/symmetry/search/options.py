"""The options of a search, and its limits."""

import warnings
from dataclasses import dataclass

from leanfit._core.options import Seed, check_choice, check_count, check_flag, make_generator
from leanfit._core.progress import Progress, check_progress
from leanfit._core.threads import check_n_jobs

_MOST_COLUMNS_AUTO_EXACT = 10
_MOST_COLUMNS_EXACT = 12
_MOST_COLUMNS_SEARCHED = 256


@dataclass(frozen=True)
class SearchOptions:
    """Checked options of a search; `find_symmetry` and `GipsCovariance` describe them."""

    optimizer: str = "auto"
    max_iter: int | None = None
    permutation_prior: str = "cycle-type"
    average: bool = False
    store_probabilities: bool = True
    random_state: Seed = 0
    n_jobs: int | None = -1
    progress: Progress = "auto"

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, ("auto", "exact", "anneal", "mh"))
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        check_choice("permutation_prior", self.permutation_prior, ("cycle-type", "uniform"))
        check_flag("average", self.average)
        check_flag("store_probabilities", self.store_probabilities)
        make_generator(self.random_state)
        check_n_jobs(self.n_jobs)
        check_progress(self.progress)

    def optimizer_for(self, n_columns: int) -> str:
        """Name the optimizer to run on `n_columns`, or refuse so many."""
        if n_columns > _MOST_COLUMNS_SEARCHED:
            raise ValueError(
                f"The search for a symmetry takes at most {_MOST_COLUMNS_SEARCHED} columns; got "
                f"{n_columns}. Pass a known symmetry as permutation=, or select features first."
            )
        if self.optimizer == "exact" and n_columns > _MOST_COLUMNS_EXACT:
            raise ValueError(
                f"optimizer='exact' takes at most {_MOST_COLUMNS_EXACT} columns, as each one "
                f"multiplies its work by ten; got {n_columns}. Use optimizer='anneal'."
            )
        if self.optimizer != "auto":
            return self.optimizer
        return "exact" if n_columns <= _MOST_COLUMNS_AUTO_EXACT else "anneal"

    def warn_if_unused(self, optimizer: str) -> None:
        """Say so when `max_iter` cannot take effect."""
        if optimizer == "exact" and self.max_iter is not None:
            warnings.warn(
                "max_iter has no effect on the exact search, which scores every subgroup. "
                "Leave it out, or choose optimizer='anneal' or 'mh'.",
                stacklevel=4,
            )
