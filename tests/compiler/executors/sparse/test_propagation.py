import numpy as np
import pytest

from compiler.executors import start
from tests.compiler.executors.models import model_of


def one_unit(words, reads, writes):
    """Dimensions that the words set, and one more that a single ReLU unit writes."""
    width = len(reads) + 1
    embedding = np.pad(np.array([*words, [0] * len(reads)], float), ((0, 0), (0, 1)))
    mlp = np.array([*reads, 0])[:, None], np.eye(width)[-1:] * writes
    return model_of(embedding, np.zeros((99, width)), [([], *mlp)])


def outputs(model, words):
    bos = model.input_encoder.bos_encoding
    return start(model).trace([bos, *words])[1:, -1].tolist()


def test_a_huge_value_leaves_no_trace_in_a_later_sum():
    model = one_unit([[1, 0], [1, 2.0**100], [1, 0.1]], reads=[1, 1], writes=1)
    assert outputs(model, [0, 1, 0, 2, 0]) == [1, 2.0**100, 1, np.float32(1.1), 1]


def test_weights_of_very_different_sizes_leave_none_either():
    model = one_unit([[1, 0], [1, 2**24]], reads=[2.0**-30, 2.0**30], writes=1)
    assert outputs(model, [0, 1, 0]) == [2.0**-30, 2.0**54, 2.0**-30]


def test_a_sum_is_rounded_to_float32():
    """The compiler rounds to integers by adding a large number."""
    rounder = 3 * 2**22
    model = one_unit([[1, 2.4], [1, 2.6]], reads=[rounder, 1], writes=1)
    assert outputs(model, [0, 1]) == [rounder + 2, rounder + 3]


def test_nothing_is_passed_on_unless_it_changes():
    executor = start(one_unit([[1, 5], [1, 7]], reads=[1, 1], writes=2))
    executor.feed([2, 0, 1])
    assert executor.residual.tolist() == [1, 7, 16]
    executor.feed([0])
    # Whatever passed through these weights now would show.
    executor.network.readers.weights[:] = executor.network.terms.weights[:] = np.nan
    assert executor.trace([0] * 50).tolist() == [[1, 5, 12]] * 50
    assert np.isnan(executor.trace([1])[0, -1])


@pytest.mark.parametrize(
    ("old", "new", "is_added"),
    [(5, 7, True), (1, 0.5, True), (0.5, 0.25, True), (0.5, 1, False), (2.5, 1.5, False)],
)
def test_a_change_between_integers_or_to_a_share_makes_no_sum_afresh(old, new, is_added):
    executor = start(one_unit([[old], [new]], reads=[1], writes=1))
    executor.feed([2, 0])
    executor.network.terms.weights[:] = 0
    assert executor.trace([1]).tolist() == [[new, new if is_added else 0]]


def test_fractions_of_any_size_leave_no_error_in_a_later_sum():
    rng = np.random.default_rng(0)
    fractions = rng.uniform(1, 2, (90, 2)) * 2.0 ** rng.integers(-40, 22, (90, 2))
    model = one_unit([[1, 1], *fractions, [0, 0]], reads=[3, 5], writes=1)
    np.testing.assert_allclose(outputs(model, range(92)), [8, *fractions @ [3, 5], 0], rtol=1e-6)


def test_a_share_that_was_added_to_a_large_sum_leaves_none_in_a_sum_of_integers():
    model = one_unit([[2**24, 1e-3], [2**24, 1e-5], [0, 1e-5], [0, 0]], reads=[1, 1], writes=1)
    assert outputs(model, [0, 1, 2, 3])[-1] == 0
