"""Hamiltonian trajectories."""

from typing import NamedTuple

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit.spatial.sampler.density import Workspace, evaluate
from leanfit.spatial.sampler.fields import Whitening
from leanfit.spatial.sampler.model import Blocks, Model
from leanfit.spatial.sampler.products import copy

# Steps come in pairs, with this share of a pair's force at each end. Plain leapfrog has 1/4, and
# far more error on a nearly normal target (Blanes, Casas and Sanz-Serna, 2014).
_END_SHARE = 0.2


class Metric(NamedTuple):
    """A root of the inverse mass, which takes a standard normal momentum to a velocity.

    It is the diagonal `scales`, plus the block `root` on the coordinates `coupled`.
    """

    scales: Floats
    coupled: Ints
    root: Floats
    transposed_root: Floats


@kernel
def leapfrog(
    model: Model,
    whitening: Whitening,
    metric: Metric,
    position: Blocks,
    momentum: Floats,
    size: float,
    work: Workspace,
    gradient: Blocks,
    history: Floats,
) -> float:
    """Take an even number of steps, and return the log density at the end.

    `history` has one row more than there are steps. Each receives the gradient in the parameters.
    """
    scales, coupled, root, transposed_root = metric
    last, log_density = len(history) - 1, 0.0
    of_parameters = gradient.flat[len(scales) - history.shape[1] :]
    for number in range(last + 1):
        if number:
            _push(scales, coupled, root, size, momentum, position.flat)
        log_density = evaluate(model, whitening, position, work, gradient, number == last)
        share = 1 - 2 * _END_SHARE if number % 2 else _END_SHARE * (1 + (0 < number < last))
        _push(scales, coupled, transposed_root, 2 * size * share, gradient.flat, momentum)
        copy(of_parameters, history[number])
    return log_density


@kernel
def _push(
    scales: Floats, coupled: Ints, block: Floats, size: float, source: Floats, target: Floats
) -> None:
    for i in range(len(target)):
        target[i] += size * scales[i] * source[i]
    for row in range(len(coupled)):
        total = 0.0
        for column in range(len(coupled)):
            total += block[row, column] * source[coupled[column]]
        target[coupled[row]] += size * total
