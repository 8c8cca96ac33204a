"""What the prior means on discriminations and effects say about the direction of each factor.

The answers fit a factor and its mirror image equally well. A mean of 1 with an sd of 1 favours one
of the two by a few to one at most, so the direction is applied to the draws after sampling.
"""

import numpy as np

from leanfit._core.arrays import Bools, Floats
from leanfit.spatial.sampler.model import Blocks

# Within this many sds of 0, a prior still allows the other sign.
_MOST_SDS = 2
# Half the default sd. A narrower prior is a statement about the size too.
_NARROWEST = 0.5


def signed_entries(blocks: Blocks) -> Floats:
    """Return the entries that change sign with a factor: (items and then covariates, factors)."""
    return np.vstack([blocks.items[:, 1:], blocks.effects.T])


def scale_signed_entries(blocks: Blocks, by_factor: Floats | Bools) -> None:
    """Multiply each factor's discriminations and effects, in place."""
    blocks.items[:, 1:] *= by_factor
    blocks.effects[:] *= by_factor[:, None]


def leaves_rotation_free(means: Floats, sds: Floats) -> bool:
    """Tell whether priors on the signed entries are too alike or too weak to tell factors apart."""
    if np.ptp(sds, axis=1).any():
        return False
    scores = means / sds
    are_alike = not np.ptp(np.abs(scores), axis=1).any() and np.linalg.matrix_rank(scores) <= 1
    sizes = np.abs(scores) if are_alike else np.linalg.norm(scores, axis=0)
    return bool(sizes.max() <= _MOST_SDS)


def only_picks_sign(means: Floats, sds: Floats) -> Bools:
    """Tell for each factor whether it has a single mean, on a prior that is wide."""
    is_given = means != 0
    is_wide = (np.abs(means) <= _MOST_SDS * sds) & (sds > _NARROWEST)
    return np.asarray((is_given.sum(axis=0) == 1) & (is_given & is_wide).any(axis=0))
