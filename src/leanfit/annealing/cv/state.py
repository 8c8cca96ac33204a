"""What a fitted `FSACV` holds, and what it says of its choice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from leanfit.annealing.cv.results import Choice, capped, is_clear_gain
from leanfit.annealing.path import FSAPath


@dataclass(frozen=True, eq=False)
class CVState:
    """The scores, and the models that they chose.

    Attributes
    ----------
    results : pandas.DataFrame
    choices : dict of str to Choice
        For "min" and for "1se".
    paths : dict of float to FSAPath
        The path of each chosen ridge, on all rows.
    select : str
        The choice that predicts.
    n_included : int
        The size of the model in which nothing was selected.
    """

    results: pd.DataFrame
    choices: dict[str, Choice]
    paths: dict[float, FSAPath]
    select: str
    n_included: int

    @classmethod
    def of(
        cls,
        results: pd.DataFrame,
        choices: dict[str, Choice],
        paths: dict[float, FSAPath],
        select: str,
    ) -> Self:
        """Cap the sizes at those of the paths, which without a ridge stop at the rank of X."""
        tops = {ridge: int(path.k[0]) for ridge, path in paths.items()}
        for ridge, top in tops.items():
            results = capped(results, ridge, top)
        choices = {rule: Choice(ridge, min(k, tops[ridge])) for rule, (ridge, k) in choices.items()}
        return cls(results, choices, paths, select, int(paths[choices[select].ridge].k[-1]))

    @property
    def path(self) -> FSAPath:
        """The path of the model that predicts."""
        return self.paths[self.choices[self.select].ridge]

    @cached_property
    def best_estimator(self) -> Any:
        """The model that predicts."""
        return self.model(self.select)

    def model(self, rule: str) -> Any:
        """Return the model that a rule chose."""
        ridge, k = self.choices[rule]
        return self.paths[ridge].model(k)

    @property
    def doubt(self) -> str:
        """A sentence if no selected feature clearly improves the predictions, and else nothing."""
        unit = "terms" if self.path.fitted_state().models[0].terms else "features"
        rival = f"the included {unit} alone" if self.n_included else "the empty model"
        if self.choices["min"].k == self.n_included:
            return f"No model predicts better than {rival}."
        if not is_clear_gain(self.results, self.choices["min"], self.n_included):
            return f"No model is clearly better than {rival}."
        return ""

    def notes(self, n_features: int) -> list[str]:
        """Say which models were chosen, and whether they can be trusted to be the best."""
        best, smallest = map(_described, (self.choices["min"], self.choices["1se"]))
        notes = [f"The best model has {best}."]
        if smallest != best:
            notes[0] += f" The smallest within a standard error has {smallest}."
        if self.doubt:
            return [*notes, self.doubt]
        sizes = self.results["k"]
        if sizes.nunique() > 2 and self.choices["min"].k == sizes.max() < n_features:
            notes.append("The best k is the largest tried, so a larger one may be better still.")
        return notes


def _described(choice: Choice) -> str:
    ridge = f"ridge {choice.ridge:.3g}" if choice.ridge else "no ridge"
    return f"k = {choice.k} and {ridge}" if choice.k else "no feature"
