"""The statistical model: its parameters, priors, likelihood and Gaussian processes.

There are n respondents, q items, m factors, p covariates, and G processes at S locations. With
respondents along the last axis::

    factors = effects @ covariates + loadings @ processes[:, location] + residuals
    linear predictors = easiness + discrimination @ factors

An answer is above a level if its linear predictor, plus noise, exceeds that level's offset.
"""
