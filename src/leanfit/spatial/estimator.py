"""Bayesian spatial item factor analysis."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import UNUSED

from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.options import Seed, check_flag, make_generator
from leanfit._core.progress import Progress
from leanfit.spatial.data.mismatches import mismatch_warning
from leanfit.spatial.data.survey import Rows, Survey
from leanfit.spatial.fitting import SpatialState, fit_survey
from leanfit.spatial.model.options import N_NEIGHBORS, FactorStructure, SpatialOptions
from leanfit.spatial.model.priors import Priors
from leanfit.spatial.results.convergence import convergence_warning
from leanfit.spatial.results.item_prediction import (
    ItemPredictor,
    items_without_pattern,
    label_positions,
    read_summary,
)
from leanfit.spatial.results.orientation import Orientation
from leanfit.spatial.results.posterior import inference_data
from leanfit.spatial.results.prediction import draw_factors, label_prediction
from leanfit.spatial.results.respondents import Respondents
from leanfit.spatial.results.scoring import Scorer
from leanfit.spatial.results.summary import PosteriorSummary, describe_blocks, summarise


@dataclass(eq=False, repr=False)
class SpatialIFA(Estimator[SpatialState]):
    """Bayesian factor analysis of binary and ordinal items, with factors that may vary over space.

    Respondent i says yes to item j with probability ``Φ(easiness[j] + discrimination[j] @ θ[i])``,
    where ``θ[i] = effects @ covariates[i] + loadings @ w(location[i]) + residual[i]``. Each entry
    of w is a Gaussian process with variance 1 and correlation ``exp(-distance / range)``. An
    ordinal answer is above level l with probability ``Φ(discrimination[j] @ θ[i] - thresholds[j,
    l])``, and such an item's easiness is minus its median threshold.

    Parameters
    ----------
    n_factors : int
    discrimination : array-like of 0 and 1, of shape (n_items, n_factors), optional
        Which items measure which factors. A DataFrame is matched by item, and its columns name
        the factors. With no mask and no prior that tells the factors apart, the analysis is
        exploratory, and the draws are rotated. Prior means that only choose signs leave it so.
    rotation : {"auto", "geomin", "oblimin", "varimax", "principal"}, default "auto"
        Of an exploratory analysis, where "auto" is "geomin". That and "oblimin" let the factors
        correlate. "principal" gives uncorrelated factors that each explain the most that they can.
    direction : item, list of items, or dict of item to 1 or -1, optional
        Reflect the factor that each of these items measures most, so that it rises with the
        item's answers, or for -1 falls. By default a factor's discriminations sum to more than 0.
    loadings : array-like of 0 and 1, of shape (n_factors, n_processes), optional
        Which processes drive which factors. By default each factor has its own.
    item_effects : name, list of names or True, optional
        Covariates that act on each item directly, as well as through the factors. True is all.
        These effects are shrunk towards 0, by an amount that is estimated for each covariate.
        In a `Formula`, the name of a term stands for all its columns.
    location_effects : bool or "auto", default "auto"
        Give each location an effect of its own on each factor, beside the processes. "auto" does
        so if at least a tenth of the respondents share their location with another.
    residual_sd : float or array-like of shape (n_factors,), optional
        Fixed, since it sets the factors' scale: by default 0.5 with a process, and 1 without.
    priors : Priors, optional
    initial : dict, optional
        Starting values by block, such as ``{"range": 150}``. Other blocks start at random.
    center : bool or "auto", default "auto"
        Measure covariates from their means. "auto" does so unless `priors` covers the effects.
    n_draws : int or "auto", default "auto"
        The draws that each chain keeps. "auto" samples in rounds until the chains converge, from
        300 draws to at most 4000, and thins them to keep at most 1000.
    n_warmup : int, default 300
        The iterations before them, which tune the sampler.
    thin : int, default 1
        The iterations for each draw.
    n_chains : int, default 4
    n_neighbors : int, default 15
        Each location is conditioned on this many others (Vecchia's approximation). At most 200.
    random_state : int, Generator or None, default 0
    n_jobs : int, default -1
        Threads for the chains and for prediction. Chains can also use a joblib backend.
    progress : bool or "auto", default "auto"

    Attributes
    ----------
    posterior_ : xarray.Dataset
        By chain and draw: `easiness`, `discrimination`, `effects`, `loadings`, `range`,
        `correlation`, `theta`, and the processes at each location, `field`. With ordinal items
        also `thresholds`, padded with NaN for items that have fewer levels. If the model has them,
        also `item_effects` with `item_effect_sd`, and `location_effect` with `location_sd` and,
        after a rotation, `location_correlation`.
    levels_ : dict
        Each item's levels, lowest first. Threshold l lies between levels l and l + 1.
    sample_stats_ : xarray.Dataset
    converged_ : bool
    spatial_pattern_ : pandas.DataFrame
        A permutation test of whether nearby locations answer alike, for each factor that has a
        process: the `p_value`, adjusted for the number of factors, and `found`, at the 5% level.

    References
    ----------
    E. A. Chacón-Montalván and others, "Mapping food insecurity in the Brazilian Amazon using a
    spatial item factor analysis model", 2025.

    Examples
    --------
    >>> from leanfit.datasets import make_survey
    >>> survey = make_survey(100)
    >>> model = SpatialIFA(3, discrimination=survey.mask)
    >>> model.fit(survey.items, coords=survey.coords, covariates=survey.covariates).converged_
    True
    >>> model.predict([[500, 500]], {"wealth": 0}).dims
    ('chain', 'draw', 'site', 'factor')
    """

    inputs = Inputs("items", ("coords", "covariates"))
    # scikit-learn takes any argument but X and y for metadata, and passes only what we ask for.
    __metadata_request__fit = {"items": UNUSED, "coords": True, "covariates": True}  # noqa: RUF012
    __metadata_request__score = __metadata_request__transform = __metadata_request__fit

    n_factors: int
    _: KW_ONLY
    discrimination: ArrayLike | None = None
    rotation: str = "auto"
    direction: Any = None
    loadings: ArrayLike | None = None
    item_effects: Any = None
    location_effects: bool | str = "auto"
    residual_sd: ArrayLike | None = None
    priors: Priors | None = None
    initial: Mapping[str, ArrayLike] | None = None
    center: bool | str = "auto"
    n_draws: int | str = "auto"
    n_warmup: int = 300
    thin: int = 1
    n_chains: int = 4
    n_neighbors: int = N_NEIGHBORS
    random_state: Seed = 0
    n_jobs: int | None = -1
    progress: Progress = "auto"

    def fit(self, items: Any, *, coords: Any = None, covariates: Any = None) -> Self:
        """Sample the posterior, and warn if the chains have not converged.

        Parameters
        ----------
        items : array-like of shape (n_respondents, n_items)
            Whole numbers, ordered categoricals, booleans, or yes and no. Answers may be missing.
            An item's levels are the answers that somebody gave, and there may be up to 21.
        coords : array-like of shape (n_respondents, 2), GeoSeries or GeoDataFrame, optional
            Planar, unless there is a CRS on the Earth or the columns are named like lon and lat.
            Polygons count as their centroids. Without `coords` the model is not spatial.
        covariates : array-like of shape (n_respondents, n_covariates), optional
        """
        options = SpatialOptions.of(self, coords is not None, covariates is not None)
        survey = Survey.read(items, coords, covariates, options.center)
        structure = FactorStructure.of(self, survey)
        orientation, rng = Orientation.of(self, survey.items), make_generator(self.random_state)
        state = fit_survey(survey, structure, options, orientation, self.initial, rng)
        self.restore_state(state)
        if warning := orientation.warning(state.posterior.draws):
            warnings.warn(warning, stacklevel=2)
        if warning := convergence_warning(state.tables, state.posterior):
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def posterior_(self) -> xr.Dataset:
        """The draws."""
        return self.fitted_state().posterior.draws

    @property
    def levels_(self) -> dict[Any, tuple[Any, ...]]:
        """Each item's levels, lowest first."""
        survey = self.fitted_state().survey
        return {item: each.labels for item, each in zip(survey.items, survey.levels, strict=True)}

    @property
    def sample_stats_(self) -> xr.Dataset:
        """Each draw's acceptance rate, energy, steps and iterations, and any divergence."""
        return self.fitted_state().posterior.sample_stats

    @property
    def converged_(self) -> bool:
        """Whether R-hat, effective sample sizes and divergences pass, and no sign switches."""
        state = self.fitted_state()
        return convergence_warning(state.tables, state.posterior) is None

    @property
    def spatial_pattern_(self) -> pd.DataFrame:
        """By factor with a process: the `p_value` of a pattern, and whether one is `found`."""
        return self.fitted_state().patterns.copy()

    def summary(self, select: Any = None, burnin: int = 0, thin: int = 1) -> PosteriorSummary:
        """Tabulate the posterior, and say whether the chains can be trusted.

        Parameters
        ----------
        select : str or list of str, optional
            Blocks by name, or by letter: c, A, B, T, phi, Corr. The default is all but "theta",
            after the standardised loadings, variance shares and total effects, and before the
            priors. It prints no loadings or range for a factor with no spatial pattern.
        burnin, thin : int
            Drop this many more draws from the start of each chain, and keep every `thin`-th.
        """
        state = self.fitted_state()
        posterior = state.posterior.thinned(burnin, thin)
        shown = posterior.blocks(select)
        tables = dict(state.tables) if (burnin, thin) == (0, 1) else {}
        needed = dict.fromkeys(posterior.blocks(None) + shown)
        tables |= describe_blocks(posterior, [block for block in needed if block not in tables])
        sds = state.prediction.residual_sds
        return summarise(posterior, tables, select, state.patterns, state.survey, state.priors, sds)

    def predict(
        self,
        coords: Any = None,
        covariates: Any = None,
        *,
        residual: bool = True,
        burnin: int = 0,
        thin: int = 1,
    ) -> xr.DataArray:
        """Return draws of the factors: of the respondents, or of new ones.

        Draws are joint over the sites, so a regional mean has its proper spread. With location
        effects, a site of the survey keeps its own, and rows at a new place share a fresh draw.

        Parameters
        ----------
        coords : array-like of shape (n_sites, 2), GeoSeries or GeoDataFrame, optional
            The default is the respondents' own. `make_grid` covers the survey's region. Sites that
            all lie far outside it get a warning, since their unit or order may be wrong.
        covariates : array-like of shape (n_sites, n_covariates), or one row for all, optional
            One row may be a dict. With new `coords`, a model that has covariates needs them.
        residual : bool, default True
            Include each respondent's own residual. False gives the mean of those at the site.
        burnin, thin : int
            As in `summary`.

        Returns
        -------
        xarray.DataArray with dimensions (chain, draw, site, factor)
            ``attrs["no_pattern"]`` lists any factors in which no spatial pattern was found.
        """
        state = self.fitted_state()
        draws = state.posterior.thinned(burnin, thin).draws
        rows = state.survey.rows_to_predict(coords, covariates)
        self._warn_of_mismatch(rows)
        if check_flag("residual", residual) and coords is None and covariates is None:
            values = draws["theta"].to_numpy().copy()
        else:
            values = draw_factors(
                draws, rows, state.prediction, residual, self.n_jobs, self.progress
            )
        return label_prediction(values, draws, rows, state.patterns)

    def predict_items(
        self,
        coords: Any = None,
        covariates: Any = None,
        *,
        items: Any = None,
        levels: bool = False,
        summary: bool | Mapping[str, Any] = False,
        burnin: int = 0,
        thin: int = 1,
    ) -> xr.DataArray:
        """Return draws of each item's probability, or expected level, for a new respondent.

        The respondent's residual is integrated out, so a probability is the prevalence among all
        at a site who have those covariates. A binary item gives that of its higher level. An
        ordinal item's levels count as their own numbers, or from 0 if they are not numbers.

        Parameters
        ----------
        coords, covariates : optional
            As in `predict`. The default is those of the survey's respondents.
        items : item or list of items, optional
            The default is all of them.
        levels : bool, default False
            Give each level's probability, along a last dimension `level`. It lists the levels of
            all these items, and an item has the probability 0 at those that it lacks.
        summary : bool or dict of str to callable, default False
            Replace chain and draw by a dimension `statistic`: "mean", "sd", "median", "q2.5" and
            "q97.5". Only a batch of sites' draws is then in memory. A dict adds functions of one
            site's draws, as in ``{"above 20%": lambda draws: (draws > 0.2).mean()}``.
        burnin, thin : int
            As in `summary`.

        Returns
        -------
        xarray.DataArray with dimensions (chain, draw, site, item)
            Draws are joint over sites and items. Calls with the same `coords`, `burnin` and `thin`
            are paired draw by draw, so their difference or ratio is that of the same places.
            A spatial model adds coordinates for maps. `reliability`, by site and item, is 0 where
            the data say nothing of a site, and 1 where they fix it. `site_reliability` is the same
            for the place alone, whatever the item and covariates. `estimate` is the mean of the
            draws, by which a map tells them from the result of arithmetic.
        """
        state, further = self.fitted_state(), read_summary(summary)
        survey, names = state.survey, state.survey.items
        rows = survey.rows_to_predict(coords, covariates)
        self._warn_of_mismatch(rows)
        predictor = ItemPredictor(
            state.posterior.thinned(burnin, thin),
            survey,
            rows,
            np.arange(len(names)) if items is None else label_positions("items", items, names),
            check_flag("levels", levels),
            state.prediction,
            self.n_jobs,
            self.progress,
        )
        result = predictor.draws() if further is None else predictor.statistics(further)
        absent = items_without_pattern(state.posterior, state.patterns, predictor.chosen)
        if survey.plane and absent:
            result.attrs["no_pattern"] = absent
        return result

    def transform(
        self,
        items: Any,
        coords: Any = None,
        covariates: Any = None,
        *,
        burnin: int = 0,
        thin: int = 1,
    ) -> xr.DataArray:
        """Return draws of new respondents' factors, given their answers.

        Each goes with the same draw of `posterior_`, which the new answers do not update.

        Parameters
        ----------
        items : array-like of shape (n_respondents, n_items), or a dict for one respondent
            Matched by name. Any answer, and any item's column, may be missing.
        coords, covariates : array-like, optional
            A row for each respondent, if the model was fitted with them.
        burnin, thin : int
            As in `summary`.

        Returns
        -------
        xarray.DataArray with dimensions (chain, draw, respondent, factor)
        """
        return self._scorer(items, coords, covariates, burnin, thin).draw_factors()

    def score(self, items: Any, coords: Any = None, covariates: Any = None) -> float:
        """Return the mean log probability of a new respondent's answers. Higher is better.

        The factors and the parameters are integrated out, so scores on rows that were held out
        can choose `n_factors`, or between a spatial model and a plain one. The arguments are those
        of `transform`.
        """
        return float(self.score_respondents(items, coords, covariates)["log_probability"].mean())

    def score_respondents(
        self, items: Any, coords: Any = None, covariates: Any = None
    ) -> pd.DataFrame:
        """Return the terms of `score`: each `log_probability`, and its Monte Carlo error `mcse`."""
        return self._scorer(items, coords, covariates).log_probabilities()

    def _scorer(
        self, items: Any, coords: Any, covariates: Any, burnin: int = 0, thin: int = 1
    ) -> Scorer:
        state = self.fitted_state()
        respondents = Respondents.read(state.survey, items, coords, covariates)
        self._warn_of_mismatch(respondents.rows, stacklevel=4)
        posterior = state.posterior.thinned(burnin, thin)
        return Scorer(posterior, respondents, state.prediction, self.n_jobs, self.progress)

    def _warn_of_mismatch(self, rows: Rows, stacklevel: int = 3) -> None:
        # Not an error, since cross-validation may hold out a distant town.
        if "range" not in self.posterior_:
            return
        longest = np.median(self.posterior_["range"], axis=(0, 1)).max()
        if warning := mismatch_warning(rows, self.fitted_state().survey.rows, longest):
            warnings.warn(warning, stacklevel=stacklevel)

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        burnin: int = 0,
        thin: int = 1,
    ) -> xr.DataTree:
        """Return the posterior, the sampler's statistics and the answers, as ArviZ takes them.

        Parameters
        ----------
        log_likelihood : bool, default False
            Add that of each answer given its respondent's factors, for `loo` and `compare`.
        posterior_predictive : bool, default False
            Add the same respondents' answers, drawn again for each draw.
        burnin, thin : int
            As in `summary`.
        """
        state = self.fitted_state()
        return inference_data(
            state.posterior.thinned(burnin, thin),
            state.survey,
            check_flag("log_likelihood", log_likelihood),
            check_flag("posterior_predictive", posterior_predictive),
            make_generator(state.prediction.seed),
        )
