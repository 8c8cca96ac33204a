"""A parameterisation of effects whose prior sd is itself unknown: those of locations and items.

Each effect is its coordinate u times its approximate posterior sd, given the prior sd::

    effect = u * sd * sqrt(shrinkage),  shrinkage = 1 / (1 + information * sd²)

That is the non-centred parameterisation where the answers say little about an effect, and the
centred one where they say much. Any information gives the same posterior.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.compile import step


def whiten_effects(log_sds: Floats, information: Floats, effects: Floats) -> Floats:
    """Return u, for a row of effects with each sd."""
    return effects * np.sqrt(np.exp(-2 * log_sds)[:, None] + information)


@step
def unwhiten_effects(log_sd: float, information: Floats, values: Floats) -> None:
    """Overwrite u with the effects."""
    precision = math.exp(-2 * log_sd)
    for i in range(len(values)):
        values[i] /= math.sqrt(precision + information[i])


@step
def effects_log_prior(
    log_sd: float, degrees: float, information: Floats, u: Floats, gradient: Floats
) -> tuple[float, float]:
    """Return the log prior of u, and the log density's derivative in the log sd.

    The effects are Student's t with these `degrees` of freedom, or normal if they are infinite.
    `gradient` comes as the likelihood's in the effects, and leaves as the log density's in u.
    """
    sd, total, d_log_sd = math.exp(log_sd), 0.0, 0.0
    for i in range(len(u)):
        shrinkage = 1 / (1 + information[i] * sd * sd)
        d_u, square = gradient[i] * sd * math.sqrt(shrinkage), shrinkage * u[i] * u[i]
        weight, penalty = 1.0, square
        if degrees < math.inf:
            weight = (degrees + 1) / (degrees + square)
            penalty = (degrees + 1) * math.log1p(square / degrees)
        gradient[i] = d_u - weight * shrinkage * u[i]
        d_log_sd += shrinkage * d_u * u[i] + (1 - shrinkage) * (weight * square - 1)
        total += math.log(shrinkage) - penalty
    return total / 2, d_log_sd
