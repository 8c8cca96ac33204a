"""Which items measure which factors, and which processes drive them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed
from leanfit._core.options import check_count
from leanfit.spatial.parameters import AXES, Labels, as_numbers, spread
from leanfit.spatial.survey import Survey

_LIMITS = {"item": 10_000, "factor": 30, "covariate": 200, "process": 30}
_SPATIAL_RESIDUAL_SD = 0.5


@dataclass(frozen=True, eq=False)
class Structure:
    """The labels of every axis, the two masks, and the residual sds."""

    labels: Labels
    discrimination: Bools
    loadings: Bools
    residual_sds: Floats

    @classmethod
    def of(cls, options: Any, survey: Survey) -> Self:
        """Check the masks among an estimator's `options`."""
        m, answers = check_count("n_factors", options.n_factors), survey.answers
        factors = _columns(options.discrimination, m)
        if options.loadings is None:
            processes = pd.RangeIndex(0) if survey.plane is None else factors
        else:
            count = np.shape(options.loadings)[1] if np.ndim(options.loadings) == 2 else 1
            processes = _columns(options.loadings, count)
        labels = {
            "respondent": answers.respondents,
            "item": answers.items,
            "factor": factors,
            "other_factor": factors,
            "covariate": survey.covariates.names,
            "process": processes,
        }
        _check_limits(labels)
        everything = np.ones((len(answers.items), m))
        discrimination = _mask("discrimination", options.discrimination, everything, labels)
        loadings = _mask("loadings", options.loadings, np.eye(m, len(processes)), labels)
        sds = np.where(loadings.any(axis=1), _SPATIAL_RESIDUAL_SD, 1.0)
        if options.residual_sd is not None:
            sds = spread("residual_sd", options.residual_sd, ("factor",), labels)
        return cls(labels, discrimination, loadings, as_numbers("residual_sd", sds, positive=True))

    @property
    def shares_processes(self) -> bool:
        """Whether some process drives several factors."""
        return bool((self.loadings.sum(axis=0) > 1).any())

    @property
    def treats_factors_alike(self) -> bool:
        """Whether there are several factors, and nothing here tells them apart."""
        m, G = self.loadings.shape
        is_plain = G == 0 or np.array_equal(self.loadings, np.eye(m))
        return bool(
            m > 1 and is_plain and self.discrimination.all() and not np.ptp(self.residual_sds)
        )


def _columns(mask: Any, count: int) -> "pd.Index[Any]":
    is_named = isinstance(mask, pd.DataFrame) and mask.shape[1] == count and mask.columns.is_unique
    return mask.columns if is_named else pd.RangeIndex(count)


def _check_limits(labels: Labels) -> None:
    for axis, limit in _LIMITS.items():
        if len(labels[axis]) > limit:
            raise ValueError(
                f"The {axis} count is {len(labels[axis]):,}, and the limit is {limit:,}."
            )


def _mask(name: str, given: Any, default: Floats, labels: Labels) -> Bools:
    if given is None:
        return default > 0
    rows, columns = AXES[name]
    shape = np.shape(given)
    if (*shape, 1)[:2] != default.shape or not default.size:
        raise ValueError(
            f"{name} has shape {shape}, but needs {default.shape}: a row for each {rows}, and a "
            f"column for each {columns}."
        )
    mask = spread(name, given, AXES[name], labels)
    if (faulty := ~np.isin(mask, (0, 1))).any():
        raise ValueError(
            f"{name} is a mask of 0 and 1, but holds {listed(np.unique(mask[faulty]))}. Values "
            "belong in priors or initial."
        )
    if (unused := mask.sum(axis=0) == 0).any():
        raise ValueError(
            f"In {name}, {columns} {listed(labels[columns][unused])} has no {rows}. Give it one, "
            "or leave it out."
        )
    return mask > 0
