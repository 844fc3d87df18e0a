"""Each shortcut is taken where it should be, and equals the dense executor there and elsewhere."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracr.rasp.rasp import indices, tokens

from compiler import ops
from compiler.executors import start
from compiler.executors.plain import final_residual
from compiler.executors.sparse import builder
from compiler.executors.sparse.heads import Index
from compiler.executors.sparse.lanes import LANES
from tests.compiler.executors.models import (
    CONTEXT,
    MEAN_OF_SMALLER,
    PROGRAMS,
    WORDS,
    causal_model,
    compiled,
    model_of,
    random_ids,
    sequences,
    with_matrices,
)


def traced(model, ids, engine="sparse"):
    executor = start(model, engine)
    return executor, executor.trace(ids)


def assert_same_stream(actual, expected):
    """Integers are equal. Means, and what is made of them, differ by rounding."""
    whole = (expected % 1 == 0).all(axis=0)
    assert np.array_equal(actual[:, whole], expected[:, whole])
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", PROGRAMS)
@settings(max_examples=10)
@given(ids=sequences)
def test_a_shortcut_is_taken_and_equals_the_dense_executor(name, ids):
    sparse, stream = traced(compiled(name), ids)
    dense, expected = traced(compiled(name), ids, "dense")
    assert_same_stream(stream, expected)
    assert sparse.feed([]) == dense.feed([])
    index, heads = PROGRAMS[name][1], sparse.state.heads
    assert sparse.network.heads["index"][-1] == index
    assert (heads["lookups"][-1] > 0) == (index not in (Index.CONSTANT, Index.SHIFT))
    assert not heads["scans"].any()


def test_ties_between_keys_fall_back_to_a_scan_of_the_distinct_keys():
    model, ids = causal_model(MEAN_OF_SMALLER), random_ids(0, CONTEXT)
    sparse, stream = traced(model, ids)
    assert_same_stream(stream, traced(model, ids, "dense")[1])
    assert sparse.state.heads["scans"].sum() > CONTEXT / 2
    # No group, then for each head its answer and one group for each token at most.
    assert sparse.state.counters["groups"] <= 1 + len(sparse.network.heads) * (2 + WORDS)


@pytest.mark.parametrize("index", [Index.POINTER, Index.EQUALITY])
def test_a_pointer_of_two_digits_never_scans(index, monkeypatch):
    if index == Index.EQUALITY:
        # As when the context is too long to check every key.
        monkeypatch.setattr(builder, "_MOST_TABULATED", 0)
    far_back = ops.last(ops.flagged(tokens >= 0), indices) - tokens * 500
    model, ids = causal_model(ops.lookup(tokens, far_back, -1), 5000), random_ids(0, 5000)
    executor, stream = traced(model, ids)
    words = ids[1:]
    expected = [words[i - 500 * w] if i >= 500 * w else -1 for i, w in enumerate(words)]
    assert model.decode(np.array(ids), stream)[1:] == expected
    last_heads_slots = slice(executor.network.heads["first_slot"][-1], None)
    assert np.count_nonzero(executor.network.slots.cost[last_heads_slots]) >= 2
    assert executor.network.heads["index"][-1] == index
    assert not executor.state.heads["scans"].any()
    # Hashed positions fill runs of buckets, and few share one.
    filled = np.flatnonzero(executor.state.buckets)
    assert (np.count_nonzero(np.diff(filled) == 1) > len(words) / 2) == (index == Index.EQUALITY)


@pytest.mark.parametrize("name", PROGRAMS)
def test_edited_weights_are_still_run_exactly(name):
    """Zeroing, negating or doubling a few weights breaks what the indexes assume."""
    ids, scans = random_ids(1, 60), 0
    for seed in range(25):
        rng = np.random.default_rng(seed)

        def edit(matrix, rng=rng):
            factors = rng.choice([1, 0, -1, 2], len(matrix), p=[0.94, 0.02, 0.02, 0.02])
            return replace(matrix, values=matrix.values * factors.astype(np.float32))

        model = with_matrices(compiled(name), edit)
        executor, stream = traced(model, ids)
        expected = final_residual(model.weights, np.array([ids]))[0]
        np.testing.assert_allclose(stream, expected, rtol=1e-4, atol=1e-3, err_msg=f"seed {seed}")
        scans += executor.state.heads["scans"].sum()
    assert scans or PROGRAMS[name][1] == Index.CONSTANT


def random_model(rng, draw, sharpness):
    """Two layers in which any dimension may be embedded twice and written by everything."""
    width = 5

    def array(*shape):
        return draw(shape) * (rng.random(shape) < 0.4)

    def head():
        slots, columns = rng.integers(2 * LANES + 2, size=2)
        query, key = array(width, slots) * sharpness, array(width, slots)
        return query, key, array(width, columns), array(columns, width)

    def layer():
        units = rng.integers(5)
        return [head() for _ in range(rng.integers(3))], array(width, units), array(units, width)

    words, positions = array(WORDS + 1, width), array(30, width)
    words[:WORDS, 0], positions[:, :3] = 1, 0
    return model_of(words, positions, [layer(), layer()])


@settings(max_examples=100)
@given(seed=st.integers(0, 2**32))
def test_soft_attention_on_random_weights(seed):
    rng = np.random.default_rng(seed)
    model, ids = random_model(rng, lambda shape: rng.normal(size=shape), 1), random_ids(seed, 30)
    expected = final_residual(model.weights, np.array([ids]))[0]
    np.testing.assert_allclose(traced(model, ids)[1], expected, rtol=1e-3, atol=1e-3)


def test_random_integer_heads_whether_or_not_their_index_holds():
    lookups, scans = np.zeros((2, len(Index)))
    for seed in range(300):
        rng = np.random.default_rng(seed)
        # Dimensions: one, three bits of the token, the position, and the head's output.
        words, positions = np.zeros((WORDS + 1, 6)), np.zeros((30, 6))
        words[:WORDS, 0], words[:, 1:4] = 1, rng.integers(2, size=(WORDS + 1, 3))
        positions[:, 4] = np.arange(30)
        query, key = np.zeros((2, 6, 4))
        query[rng.integers(1, 4, size=3), range(3)] = rng.choice([32, 128, -128], 3)
        query[0, 3], key[:5, 3] = 128, rng.integers(-2, 2, size=5) * [1, 1, 1, 1, seed % 2]
        key[rng.integers(1, 4, size=3), range(3)] = 2
        key[0, :3] = rng.choice([-1, 0], 3)
        # Slots that add nothing spread these over several vectors.
        idle = np.outer(np.eye(6)[rng.integers(1, 4)], np.ones(seed % 7)) * 128
        order = rng.permutation(4 + seed % 7)
        query, key = np.hstack([query, idle])[:, order], np.hstack([key, 0 * idle])[:, order]
        head = query, key, np.eye(6)[:, 4:5], np.eye(6)[5:]
        model = model_of(words, positions, [([head], np.zeros((6, 0)), np.zeros((0, 6)))])
        ids = random_ids(seed, 30)
        executor, stream = traced(model, ids)
        expected = final_residual(model.weights, np.array([ids]))[0]
        np.testing.assert_allclose(stream, expected, rtol=1e-5, atol=1e-5, err_msg=f"seed {seed}")
        lookups[executor.network.heads["index"]] += executor.state.heads["lookups"]
        scans[executor.network.heads["index"]] += executor.state.heads["scans"]
    for index in Index.EQUALITY, Index.ONE_HOT:
        assert min(lookups[index], scans[index]) > 100
