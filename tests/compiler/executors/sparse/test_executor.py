from compiler.executors import start
from compiler.executors.sparse import kernel
from tests.compiler.executors.models import CONTEXT, compiled, fibonacci, random_ids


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

    monkeypatch.setattr(kernel, "run", counting)
    executor, ids = start(fibonacci()), random_ids(0, CONTEXT - 1)
    for length, token in enumerate(ids, 1):
        executor.feed([token, 0])
        executor.truncate(length)
    assert executor.feed([]) == (ids[-2] + ids[-1]) % 6
    assert sum(consumed) == 3 * len(ids)


def test_every_call_uses_one_compiled_kernel():
    executor = start(fibonacci())
    executor.trace(random_ids(0, 50))
    executor.truncate(9)
    executor.generate([1], stop=-1, limit=60)
    assert len(kernel.run.signatures) == 1
