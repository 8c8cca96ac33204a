"""The priors that users can give."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from leanfit._core.errors import InputTypeError
from leanfit._core.options import is_number
from leanfit.spatial.model.parameters import as_numbers

# Below this, the prior concentrates on correlations that round to 1.
_LEAST_ETA = 0.5
# Item effects are Student's t. A normal would share one item's effect among its factor's items.
ITEM_DEGREES = 2.0


@dataclass(frozen=True, eq=False)
class Normal:
    """Independent normal priors.

    Parameters
    ----------
    mean, sd : float or array-like
        Broadcast to the shape of the block. A Series or DataFrame is matched by its labels.
    """

    mean: ArrayLike = 0.0
    sd: ArrayLike = 1.0

    def __post_init__(self) -> None:
        as_numbers("The mean of a Normal", self.mean)
        as_numbers("The sd of a Normal", self.sd, positive=True)


@dataclass(frozen=True, eq=False)
class LogNormal:
    """Independent log-normal priors.

    Parameters
    ----------
    median : float or array-like
        In the parameter's own units.
    sd : float or array-like
        Of its logarithm: with 0.4, it is likely to be within a factor of 2.2 of the median.
    """

    median: ArrayLike
    sd: ArrayLike

    def __post_init__(self) -> None:
        as_numbers("The median of a LogNormal", self.median, positive=True)
        as_numbers("The sd of a LogNormal", self.sd, positive=True)


@dataclass(frozen=True)
class LKJ:
    """The prior on a correlation matrix with density ``determinant ** (eta - 1)``.

    Parameters
    ----------
    eta : float
        At least 0.5. 1 is uniform, and more favours correlations near 0.
    """

    eta: float = 2.0

    def __post_init__(self) -> None:
        if not is_number(self.eta, _LEAST_ETA):
            raise ValueError(f"The eta of an LKJ must be at least {_LEAST_ETA}; got {self.eta!r}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Priors:
    """The priors of a `SpatialIFA`. A block that is left out keeps its default.

    Parameters
    ----------
    easiness : Normal, for (n_items,)
        The default is ``Normal(0, 1.5)``. An ordinal item's easiness is minus its median threshold.
    gaps : LogNormal, for (n_items,)
        Of each distance between an ordinal item's neighbouring thresholds. The default has sd 1,
        and a median of 4/K for an item with K levels.
    discrimination : Normal, for (n_items, n_factors)
        The default is ``Normal(0, 1)``. A mean other than 0 chooses the sign of its factor.
        A factor's only mean does no more than that, if it is within 2 sds of 0 and the sd is above
        0.5. The same holds for weak means in an exploratory fit.
    effects : Normal, for (n_factors, n_covariates)
        In the covariates' own units. The default is ``Normal(0, 1)`` for one standard deviation.
        A mean chooses a sign, as for `discrimination`.
    item_effect_sd : LogNormal, for (n_item_covariates,)
        A covariate's item effects are Student's t about 0, with 2 degrees of freedom and this
        unknown scale, in its own units. The default has sd 1, and a median of 0.2 for one standard
        deviation of the covariate.
    loadings : LogNormal, for (n_factors, n_processes)
        The default has sd 0.4, and a median of 0.8/√G, for a factor with G processes.
    range : LogNormal, for (n_processes,)
        In the units of the coordinates, or metres if they have a CRS. The default has sd 0.7, and a
        median of a quarter of the median distance between locations. Where locations are clustered
        or many, it widens downwards to take in twice the spacing of the close ones.
    location_sd : LogNormal, for (n_factors,)
        The sd of the locations' own effects. The default is ``LogNormal(0.25, 1)``.
    correlation : LKJ
        The default is ``LKJ(2)``.

    Examples
    --------
    >>> Priors(range=LogNormal(150, 0.4)).range.median
    150
    """

    easiness: Normal | None = None
    gaps: LogNormal | None = None
    discrimination: Normal | None = None
    effects: Normal | None = None
    item_effect_sd: LogNormal | None = None
    loadings: LogNormal | None = None
    range: LogNormal | None = None
    location_sd: LogNormal | None = None
    correlation: LKJ | None = None

    def __post_init__(self) -> None:
        kinds = {
            "easiness": Normal,
            "discrimination": Normal,
            "effects": Normal,
            "correlation": LKJ,
        }
        for name, prior in vars(self).items():
            kind = kinds.get(name, LogNormal)
            if not (prior is None or isinstance(prior, kind)):
                raise InputTypeError(
                    f"The prior on {name} must be a {kind.__name__}; got {prior!r}."
                )
