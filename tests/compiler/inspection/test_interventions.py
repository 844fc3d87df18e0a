import numpy as np
import pytest

from compiler.inspection import Patch, Set, Zero
from compiler.programs import find


def test_setting_ranks_moves_the_digits(sort):
    run = sort.run([3, 1, 2], Set("rank", 0, at=0), Set("rank", 2, at=1))
    assert (run["rank"], run.output) == ([0, 2, 1], [3, 2, 1])


def test_patched_ranks_arrange_the_digits_as_the_other_input(sort):
    source = sort.run([9, 8, 7])
    assert sort.run([3, 1, 2], Patch("rank", source=source)).output == [2, 1, 3]


def test_a_head_and_a_mechanism_can_be_patched_and_zeroed(sort):
    source, last_head = sort.run([9, 8, 7]), list(sort.circuit.heads)[-1]
    assert sort.run([3, 1, 2], Patch(head=last_head, source=source, at=[0])).output == [7, 2, 3]
    assert sort.run([3, 1, 2], Patch(mechanism="classics", source=source)).output == [7, 8, 9]
    written = sort.circuit.heads[last_head].writes
    assert source.residual[1:, written].any()
    assert not sort.run([9, 8, 7], Zero(head=last_head)).residual[1:, written].any()


@pytest.mark.parametrize(
    ("intervention", "cause"),
    [
        (Set("key", (1, 1)), r"pin=\['key'\]"),
        (Set("rank", "x"), "never has the value"),
        (Set("rank", -1), "from 0 to .*, never -1"),
        (Set("rank", 1000), "from 0 to .*, never 1000"),
        (Set("rank", 0, at=3), "no position 3"),
        (Zero(head="L9.H9"), "no head"),
        (Zero("rank", head="L1.H0"), "name one"),
    ],
)
def test_an_intervention_that_cannot_be_made_is_refused(sort, intervention, cause):
    with pytest.raises(ValueError, match=cause):
        sort.run([3, 1, 2], intervention)


@pytest.mark.parametrize("at", [-1, 0.5, [False, True], np.array([False, True])])
def test_positions_are_whole_numbers_and_not_a_mask(at):
    with pytest.raises(ValueError, match="count from 0"):
        Zero("rank", at=at)


@pytest.mark.parametrize("at", [1, [1], np.array([1]), iter([1])])
def test_positions_come_in_any_collection(sort, at):
    assert sort.run([3, 1, 2], Set("rank", 5, at=at))["rank"] == [2, 5, 1]


def test_a_patch_from_another_model_is_refused(sort):
    with pytest.raises(ValueError, match="another model"):
        sort.run([1], Patch("rank", source=find("reverse").compile().run("a")))
