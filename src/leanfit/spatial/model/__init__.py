"""The statistical model: its parameters, priors, likelihood and Gaussian processes.

There are n respondents, q items, m factors, p covariates, and G processes at S locations. With
respondents along the last axis::

    surface = loadings @ processes + location_effects
    factors = effects @ covariates + surface[:, location] + residuals
    linear predictors = easiness + discrimination @ factors + item_effects @ item covariates

The r item covariates are some of the p. A model may lack them, or the location effects.
An answer is above a level if its linear predictor, plus noise, exceeds that level's offset.
"""
