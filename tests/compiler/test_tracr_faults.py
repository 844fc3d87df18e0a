"""Programs that tracr 1.0.0 gets wrong or cannot compile, each with the value that RASP defines."""

import os
import pickle
import subprocess
import sys

import pytest
from tracr.rasp import rasp
from tracr.rasp.rasp import (
    Aggregate,
    Comparison,
    Full,
    Map,
    Select,
    SelectorWidth,
    indices,
    numerical,
    tokens,
)

import compiler
from tests.compiler.running import BOS, PAD, run, run_dense, verified

everything = Select(tokens, tokens, Comparison.TRUE)
nothing = Select(tokens, tokens, Comparison.FALSE)
so_far = Select(indices, indices, Comparison.LEQ)
earlier = Select(indices, indices, Comparison.LT)
same = Select(tokens, tokens, Comparison.EQ)
previous = Aggregate(Select(indices, indices - 1, Comparison.EQ), tokens)
total = SelectorWidth(everything)


def mean(selector, values):
    return numerical(Aggregate(selector, numerical(values), default=0))


def equals(key, query):
    return key == query


# The program, its vocabulary, an input of the greatest length, and the output.
CASES = {
    **{f"count to {n}": (total, "a", "a" * n, [n] * n) for n in (10, 16, 64)},
    "count used": (Map(lambda n: n % 3, total), "a", "a" * 10, [1] * 10),
    **{
        f"mean of nothing at {n}": (mean(nothing, tokens == "a"), "ab", "a" * n, [0] * n)
        for n in (64, 256)
    },
    "none": (previous, "abc", "cb", [None, "c"]),
    "none mapped": (Map(str.upper, previous), "abc", "cb", [None, "C"]),
    "none as key": (SelectorWidth(Select(previous, tokens, equals)), "abc", "cb", [1, 0]),
    "none as query": (SelectorWidth(Select(tokens, previous, equals)), "abc", "cb", [0, 1]),
    "several keys": (Aggregate(everything, tokens), [1, 2, 3], [1, 2, 3], [2, 2, 2]),
    "fraction": (Map(lambda x: 12 * x, mean(so_far, tokens == "x")), "xy", "xxyx", [12, 12, 8, 9]),
    "negative": (numerical(tokens - 2), range(4), [0, 1, 3], [-2, -1, 1]),
    "close values": (
        numerical(Map(lambda x: x * 1000, numerical(tokens), simplify=False)),
        [0.001, 0.002],
        [0.001, 0.002],
        [1, 2],
    ),
    "large values": (numerical(tokens) > 1, [0, 1, 10**6], [10**6, 1], [True, False]),
    "beyond float32": (tokens + 1, [0, 2**24], [2**24, 0], [2**24 + 1, 1]),
    "first token": (mean(earlier, tokens + 1), [0, 1], [0, 1, 1], [0, 1, 1.5]),
    "and": (SelectorWidth(rasp.selector_and(same, earlier)), "ab", "abaa", [0, 0, 1, 2]),
    "or": (SelectorWidth(rasp.selector_or(same, earlier)), "ab", "abaa", [3, 2, 4, 4]),
    "wide values": (previous, "abcdefghij", "jaci", [None, "j", "a", "c"]),
    "mean": (mean(everything, tokens), [1, 2, 3], [1, 3], [2, 2]),
    "default": (Aggregate(previous.selector, tokens, default="-"), "ab", "ba", ["-", "b"]),
    "length": (rasp.length, "ab", "aba", [3, 3, 3]),
    "full": (Full("k"), "ab", "ab", ["k", "k"]),
    "bare tokens": (tokens, "ab", "ba", ["b", "a"]),
    "no tokens": (indices * 2, "ab", "bab", [0, 2, 4]),
    "partial function": (Map(lambda x: 6 // x, tokens), range(4), [1, 2, 3], [6, 3, 2]),
}


@pytest.mark.parametrize("execute", [run, pytest.param(run_dense, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_the_value_is_right(name, execute):
    program, vocab, inputs, expected = CASES[name]
    assert program(list(inputs)) == expected
    model = verified(program, vocab, len(inputs), trials=6)
    if rasp.is_numerical(program):
        expected = pytest.approx(expected, abs=1e-5 * max(map(abs, expected)))
    assert execute(model, inputs) == expected


def test_a_numerical_integer_beyond_float32_is_refused():
    with pytest.raises(compiler.CompileError, match="float32 is exact"):
        compiler.compile_rasp_to_model(numerical(tokens + 1), [0, 2**24], 2)


def test_padding_takes_no_share_of_a_mean():
    model = compiler.compile_rasp_to_model(mean(everything, tokens == "b"), "ab", 4)
    assert run_dense(model, ["a", "b", PAD, PAD]) == [0.5, 0.5, PAD, PAD]


def test_expressions_that_share_a_label_stay_apart():
    doubled = tokens * 2
    label = doubled.label
    copy = numerical(doubled)
    assert copy.label == label
    assert run(verified(doubled + Aggregate(so_far, copy, 0), [0, 1], 2), [1, 0]) == [4, 1]


def test_a_model_that_has_run_can_be_pickled():
    model = compiler.compile_rasp_to_model(Map(lambda word: word * 2, previous), "ab", 2)
    assert model.model_config.num_layers == 1
    assert model.apply([BOS, "b", "a"]).decoded == [BOS, None, "bb"]
    assert pickle.loads(pickle.dumps(model)).apply([BOS, "a", "b"]).decoded == [BOS, None, "aa"]


SAVE_MODELS = """
import sys
from tracr.rasp import rasp
import compiler.ops
from rasp_programs.catalog import PROGRAMS

vocab = {2, 10, "15", "1"}
shifted = compiler.ops.lookup(rasp.tokens, rasp.indices - 1)
compiler.compile_rasp_to_model(shifted, vocab, 4).save(f"{sys.argv[1]}/mixed")
for name in "addition", "copying":
    PROGRAMS[name]().compile().save(f"{sys.argv[1]}/{name}")
print(list(vocab))
"""


def test_weights_do_not_depend_on_the_hash_seed(tmp_path):
    orders, files = set(), set()
    for seed in "012":
        command = [sys.executable, "-c", SAVE_MODELS, tmp_path / seed]
        orders.add(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}))
        files.add(tuple(path.read_bytes() for path in sorted((tmp_path / seed).iterdir())))
    assert len(orders) > 1
    assert [len(models) for models in files] == [3]
