import numpy as np
import pytest

from compiler.executors import start
from compiler.executors.plain import final_residual
from tests.compiler.executors.models import model_of

NUMBERS = [-3, -1, -0.5, 0, 0.25, 1, 2, 7, 9]


def ceilings(reads, writes, first_token=(0, 0)):
    """The finite ones, once the executor has been held to plain arithmetic.

    Each unit reads a constant 1 and a number, and writes two more dimensions.
    """
    words = np.pad([*([1, x] for x in NUMBERS), first_token], ((0, 0), (0, 2)))
    mlp = np.pad(np.transpose(reads), ((0, 2), (0, 0))), np.pad(writes, ((0, 0), (2, 0)))
    model, ids = model_of(words, np.zeros((30, 4)), [([], *mlp)]), [*range(len(words))][::-1]
    executor, ids = start(model), ids + ids[:0:-1]
    expected = final_residual(model.weights, np.array([ids]))[0]
    assert np.array_equal(executor.trace(ids), expected)
    executor.truncate(1)
    assert np.array_equal(executor.trace(ids[1:]), expected[1:])
    return sorted(executor.network.ceilings[np.isfinite(executor.network.ceilings)].tolist())


@pytest.mark.parametrize(
    ("reads", "writes", "expected"),
    [
        pytest.param([[1, 1], [0, 1]], [[1, 0], [-1, 0]], [1], id="a step"),
        pytest.param([[-2, 2], [3, 2]], [[4, -1], [-4, 1]], [5], id="the lower unit first"),
        pytest.param(
            [[1, 1], [0, 1], [-1, 1], [-4, 1]], [[1, 0], [-1, 0]] * 2, [1, 3], id="a staircase"
        ),
        pytest.param([[1, 1], [0, 1], [-1, 1]], [[1, 0], [-1, 0], [-1, 0]], [1], id="one over"),
        pytest.param([[1, 1], [0, 2]], [[1, 0], [-1, 0]], [], id="other slopes"),
        pytest.param([[1, 1], [0, 1]], [[1, 0], [1, 0]], [], id="the same sign"),
        pytest.param([[1, 1], [0, 1]], [[1, 0], [-1, 1]], [], id="another reader"),
    ],
)
def test_only_the_two_units_of_a_step_are_joined(reads, writes, expected):
    assert ceilings(reads, writes) == expected


def test_a_step_is_zero_at_a_first_token_that_lacks_the_constant():
    assert ceilings([[1, 1], [0, 1]], [[1, 0], [-1, 0]], first_token=(0, 5)) == [1]


def test_a_dimension_with_another_value_at_the_first_token_is_no_constant():
    assert ceilings([[1, 1], [0, 1]], [[1, 0], [-1, 0]], first_token=(3, 5)) == []
