import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanfit.symmetry import Permutation, SubgroupProbabilities, project
from leanfit.symmetry.cycle_text import read_cycles
from leanfit.symmetry.projection import average_projections
from tests import oracles
from tests.strategies import images


def test_cycle_text_counts_from_one_and_the_image_from_zero():
    permutation = Permutation.from_cycles("(1,2,4,3)", size=5)
    assert permutation.image.tolist() == [1, 3, 0, 2, 4]
    assert permutation.to_cycles(list("abcde")) == "(a, b, d, c)"
    assert Permutation.from_cycles(" (3 1 2  4)(5) ", size=5) == permutation
    assert str(Permutation.identity(3)) == "()"


@given(images(14))
def test_text_repr_and_pickle_round_trip(image):
    permutation = Permutation(image)
    copies = [
        Permutation.from_cycles(str(permutation), len(image)),
        eval(repr(permutation)),
        pickle.loads(pickle.dumps(permutation)),
    ]
    assert set(copies) == {permutation}


@given(images(14), st.integers(-30, 30))
def test_order_and_same_subgroup_agree_with_listing_the_group(image, exponent):
    permutation, group = Permutation(image), oracles.group_of(image)
    power = permutation**exponent
    assert permutation.order == len(group)
    assert tuple(power.image) in group
    assert permutation.same_subgroup(power) == (oracles.group_of(power.image) == group)
    assert oracles.group_of(permutation.canonical().image) == group


def test_cycles_of_one_length_must_turn_together():
    together = Permutation.from_cycles("(1,2,3)(4,5,6)", 6)
    assert together.same_subgroup("(1,3,2)(4,6,5)")
    assert not together.same_subgroup("(1,2,3)(4,6,5)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(1,2", "Cannot read"),
        ("", "Cannot read"),
        ("(1,,2)", "Cannot read"),
        ("(a,b)", "Cannot read"),
        ("(0,1)", "from 1 to 4"),
        ("(1,5)", "from 1 to 4"),
        ("(1,2)(2,3)", "column 2 twice"),
    ],
)
def test_bad_cycle_text_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        Permutation.from_cycles(text, 4)


@pytest.mark.parametrize("image", [[1, 2, 3], [0, 0], [], [0.0, 1.0], [[0]], "(1,2)"])
def test_bad_images_are_explained(image):
    with pytest.raises(ValueError, match="lists each of 0 to p - 1 once"):
        Permutation(image)


@given(images(12))
def test_projection_is_the_mean_over_the_group(image):
    matrix = np.random.default_rng(0).normal(size=(len(image), len(image)))
    np.testing.assert_allclose(
        project(matrix, image), oracles.group_mean(matrix, image), atol=1e-13
    )


@pytest.mark.parametrize("count", [1, 5, 40], ids=["one", "a few", "more than there are entries"])
def test_the_average_of_a_stack_is_the_weighted_mean_over_the_groups(count):
    rng = np.random.default_rng(0)
    generators, weights = np.array([rng.permutation(7) for _ in range(2500)]), rng.random(2500)
    stack = rng.normal(size=(7, 7, count))
    stack = stack + stack.swapaxes(0, 1)
    means = [oracles.group_mean(stack[..., -1], image) for image in generators]
    one, two = (
        average_projections(stack, SubgroupProbabilities(generators, weights), n_jobs)
        for n_jobs in (1, 2)
    )
    np.testing.assert_allclose(one[..., -1], np.average(means, 0, weights), atol=1e-13)
    np.testing.assert_array_equal(one, two)


def test_projection_copes_with_an_order_in_the_billions():
    ends = np.cumsum([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])
    image = np.concatenate([np.roll(part, -1) for part in np.split(np.arange(ends[-1]), ends[:-1])])
    matrix = np.random.default_rng(0).normal(size=(len(image), len(image)))
    projected = project(matrix, image)
    assert Permutation(image).order == 6_469_693_230
    np.testing.assert_array_equal(projected[np.ix_(image, image)], projected)
    assert projected[0, -1] == pytest.approx(matrix[:2, -29:].mean())


CYCLE_PIECES = st.sampled_from([*"(((),,, )))123459-.\n²٣", "10", "0", "9" * 5000])


@settings(max_examples=500)
@given(st.text(max_size=8) | st.lists(CYCLE_PIECES, max_size=12).map("".join))
def test_any_text_gives_a_permutation_or_our_own_error(text):
    try:
        outcome = Permutation.from_cycles(text, 9)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert repr(text) in outcome
    else:
        moved = {str(member + 1) for member in np.flatnonzero(outcome.image != np.arange(9))}
        assert moved <= set(text)
        assert Permutation.from_cycles(str(outcome), 9) == outcome


def test_a_misspelt_name_in_a_cycle_is_named():
    with pytest.raises(ValueError, match=r"'rigth', which is no column.*Did you mean 'right'"):
        read_cycles("(left, rigth)", 3, ["left", "right", "age"])
