import pickle
from dataclasses import replace

import numpy as np
import pytest

from compiler.executors import start
from compiler.executors.sparse import kernel
from compiler.executors.sparse.executor import _KERNELS
from tests.compiler.executors.models import CONTEXT, compiled, fibonacci, model_of, random_ids


def test_a_model_is_analysed_once():
    assert start(fibonacci()).network is start(fibonacci()).network
    assert start(fibonacci()).network is not start(compiled("shift")).network


def test_rolling_back_each_turn_replays_each_token_once(monkeypatch):
    run, consumed = kernel.run, []

    def counting(network, state, *arguments):
        before = int(state.counters["length"][0])
        outcome = run(network, state, *arguments)
        consumed.append(state.counters["length"][0] - before)
        return outcome

    monkeypatch.setitem(_KERNELS, fibonacci().weights, counting)
    executor, ids = start(fibonacci()), random_ids(0, CONTEXT - 1)
    for length, token in enumerate(ids, 1):
        executor.feed([token, 0])
        executor.truncate(length)
    assert executor.feed([]) == (ids[-2] + ids[-1]) % 6
    assert sum(consumed) == 3 * len(ids)


def test_every_call_has_the_types_of_the_first(monkeypatch):
    """The executor relies on that, so here Numba is left to look at each."""
    monkeypatch.setitem(_KERNELS, fibonacci().weights, kernel.run)
    executor = start(fibonacci())
    executor.trace(random_ids(0, 50))
    executor.truncate(9)
    executor.generate([1], stop=-1, limit=60)
    executor.stream()
    executor.generate(np.array([2]), stop=np.int8(3), limit=np.uint8(1))
    executor.stream()
    start(compiled("shift")).feed(random_ids(0, 5))
    assert len(kernel.run.signatures) == 1


def test_a_copy_goes_on_where_the_executor_stood():
    executor = start(fibonacci())
    executor.feed(random_ids(0, 9))
    copy = pickle.loads(pickle.dumps(executor))
    assert copy.generate([1], -1, 9) == executor.generate([1], -1, 9)


def test_a_model_too_large_to_number_is_refused():
    model = model_of(
        np.eye(2), np.zeros((9, 2)), [([], np.zeros((2, 2**19)), np.zeros((2**19, 2)))]
    )
    model.weights = replace(model.weights, layers=model.weights.layers * 33)
    with pytest.raises(ValueError, match="more than 16,777,216 units"):
        start(model)
