"""The moves that a model allows."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import TypeAlias

from numpy.random import Generator

from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.levels import shift
from leanfit.spatial.sampler.moves.mirrors import reflect, reflectable_sets
from leanfit.spatial.sampler.moves.mixing import correlate, rotate, tilt, tiltable_pairs
from leanfit.spatial.sampler.moves.ranges import jump_range, stretch_range, vague_ranges
from leanfit.spatial.sampler.state import State

Move: TypeAlias = Callable[[State, Model, Generator], None]


def plan_moves(model: Model) -> dict[str, list[Move]]:
    """List the moves of one sweep, by kind."""
    (m, n), processes = model.free.noise.shape, range(len(model.free.fields))
    has_correlation = model.free.partials.any()
    rotations = [] if has_correlation else combinations(processes[:m], 2)
    return {
        "shift": [shift],
        "correlate": [correlate] if has_correlation and n > m else [],
        "tilt": [partial(tilt, k=k, other=other) for k, other in tiltable_pairs(model)],
        "rotate": [partial(rotate, k=k, other=other) for k, other in rotations],
        "range": [partial(stretch_range, g=g) for g in processes],
        "jump": [partial(jump_range, g=g) for g in vague_ranges(model)],
        "reflect": [partial(reflect, factors=factors) for factors in reflectable_sets(model)],
    }
