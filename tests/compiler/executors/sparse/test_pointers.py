import numpy as np
import pytest

from compiler.executors import start
from compiler.executors.plain import final_residual
from compiler.executors.sparse.heads import Index
from tests.compiler.executors.models import model_of

LENGTH, BASE = 30, 4
POSITIONS = np.arange(LENGTH)
DIGITS = np.column_stack([POSITIONS % BASE, POSITIONS // BASE])


def pointer(queries, digits=DIGITS, bonus=0, sharpness=128):
    """Word w asks for the digits `queries[w]`, scores 2qk - k**2, and fetches the position."""
    # Dimensions: one, the query, the key, its square less the bonus, the position and the output.
    words, positions = np.zeros((len(queries) + 1, 8)), np.zeros((LENGTH, 8))
    words[:-1, 0], words[:-1, 1:3] = 1, queries
    positions[:, 3:7] = np.column_stack([digits, (digits**2).sum(axis=1) - bonus, POSITIONS])
    unit = np.eye(8)
    query, key = unit[:, [1, 2, 0]] * sharpness, unit[:, [3, 4, 5]] * [2, 2, -1]
    head = query, key, unit[:, 6:7], unit[7:]
    return model_of(words, positions, [([head], np.zeros((8, 0)), np.zeros((0, 8)))])


def index_and_scans(model, words):
    """Of its one head, once the executor has been held to plain attention."""
    executor, ids = start(model), [model.input_encoder.bos_encoding, *words]
    expected = final_residual(model.weights, np.array([ids]))[0]
    np.testing.assert_allclose(executor.trace(ids), expected, rtol=1e-4)
    scans = executor.state.heads["scans"].item()
    # The second replay starts from a snapshot, and neither asks at every token.
    for length in 9, 20:
        executor.truncate(length)
        np.testing.assert_allclose(executor.residual, expected[length - 1], rtol=1e-4)
        np.testing.assert_allclose(executor.trace(ids[length:]), expected[length:], rtol=1e-4)
    return executor.network.heads["index"].item(), scans


def test_a_position_in_sight_takes_no_scan():
    words = np.random.default_rng(0).integers(POSITIONS[1:] + 1)
    assert index_and_scans(pointer(DIGITS), words) == (Index.POINTER, 0)


def test_an_answer_changes_when_the_position_asked_for_comes_into_sight():
    assert index_and_scans(pointer(DIGITS), [17] * 29) == (Index.POINTER, 16)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(pointer([[5, 0], [-1, 2]]), id="a digit out of range"),
        pytest.param(pointer([[1.5, 0], [1, 0.5]]), id="between two positions"),
        pytest.param(pointer(DIGITS[3:5], sharpness=1), id="soft"),
        pytest.param(pointer(DIGITS[3:5], bonus=99 * (POSITIONS == 25)), id="a later rival"),
    ],
)
def test_an_answer_that_is_not_proved_is_scanned_for(model):
    index, scans = index_and_scans(model, [1] * 8 + [0] * 21)
    assert index == Index.POINTER
    assert scans > 20


@pytest.mark.parametrize("digits", [(3, 0), (2.5, 5)], ids=["repeated", "not whole"])
def test_one_key_that_does_not_spell_its_position_rules_a_pointer_out(digits):
    keys = np.where((POSITIONS == 23)[:, None], digits, DIGITS)
    assert index_and_scans(pointer(DIGITS, keys), [3] * 29)[0] == Index.EQUALITY
