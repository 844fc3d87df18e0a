import numpy as np
import pytest
from tracr.rasp.rasp import tokens

from compiler.executors import start
from compiler.executors.plain import final_residual
from compiler.executors.sparse.heads import Index
from rasp_programs.segments import History
from tests.compiler.executors.models import WORDS, causal_model, model_of, random_ids

LENGTH = 20


def head_with_scores(scores, by_word=0):
    """Position p scores `scores[p, j]` at position j. The head fetches the word there, plus 1."""
    width = LENGTH + 2
    words, positions = np.zeros((WORDS + 1, width)), np.eye(LENGTH, width)
    words[:, -2] = np.arange(1, WORDS + 2)
    query, key = np.eye(width, LENGTH), np.vstack([scores.T, np.zeros((2, LENGTH))])
    key[-2] = by_word
    head = query, key, np.eye(width)[:, -2:-1], np.eye(width)[-1:]
    return model_of(words, positions, [([head], np.zeros((width, 0)), np.zeros((0, width)))])


def looking_back(lag, lead=128):
    return lead * np.eye(LENGTH)[np.maximum(np.arange(LENGTH) - lag, 0)]


def with_score(place, score):
    scores = looking_back(3)
    scores[place] = score
    return scores


def index_and_lag(model):
    """Of its one head, once the executor has been held to plain attention."""
    executor, ids = start(model), random_ids(0, LENGTH)
    expected = final_residual(model.weights, np.array([ids]))[0]
    np.testing.assert_allclose(executor.trace(ids), expected, rtol=1e-5)
    executor.truncate(7)
    np.testing.assert_allclose(executor.trace(ids[7:]), expected[7:], rtol=1e-5)
    return executor.network.heads[["index", "lag"]].item()


@pytest.mark.parametrize("lag", [0, 1, 3, 8, LENGTH - 1])
def test_a_head_that_always_looks_so_far_back_is_a_shift(lag):
    assert index_and_lag(head_with_scores(looking_back(lag))) == (Index.SHIFT, lag)


def test_scores_of_later_positions_do_not_matter():
    assert index_and_lag(head_with_scores(with_score((5, 9), 999))) == (Index.SHIFT, 3)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(head_with_scores(looking_back(3, lead=4)), id="soft"),
        pytest.param(head_with_scores(with_score((11, 2), 128)), id="one tie, behind"),
        pytest.param(head_with_scores(with_score((11, 11), 128)), id="one tie, with itself"),
        pytest.param(head_with_scores(with_score((11, 9), 125)), id="one near miss"),
        pytest.param(head_with_scores(with_score((2, 1), 256)), id="not the first token at first"),
        pytest.param(head_with_scores(looking_back(3), by_word=128), id="words count too"),
    ],
)
def test_any_other_head_is_not(model):
    assert index_and_lag(model)[0] != Index.SHIFT


@pytest.mark.parametrize(
    ("lag", "index"), [(1, Index.SHIFT), (31, Index.SHIFT), (32, Index.EQUALITY)]
)
def test_a_history_is_a_shift_unless_it_has_too_many_queries_to_check(lag, index):
    model, ids = causal_model(History().earlier(tokens, lag, -1)), random_ids(0, 120)
    executor = start(model)
    assert model.decode(np.array(ids), executor.trace(ids))[1:] == [-1] * lag + ids[1:-lag]
    assert executor.network.heads["index"].tolist() == [index]
