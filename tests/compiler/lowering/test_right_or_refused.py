"""Programs whose values rest on the evaluator's own types and rounding."""

import enum
import itertools
import math
import random
import runpy

import numpy as np
import pytest
from tracr.rasp import rasp
from tracr.rasp.rasp import Aggregate, Comparison, Full, Map, Select, SelectorWidth, indices, tokens

import compiler
from compiler import CompileError, ops
from compiler.inspection import Set
from tests.compiler.running import verified

everything = Select(indices, indices, Comparison.TRUE)
so_far = Select(indices, indices, Comparison.LEQ)


def mean(values, selector=everything, default=0):
    return Aggregate(selector, values, default)


def type_name(values):
    return Map(lambda value: type(value).__name__, values)


RIGHT = {
    "dead branch": (mean(ops.where(indices < 0, tokens, 1), default=1), [-2.5, 0.75, 3.5]),
    "dead branch, in text": (Map(str, mean(ops.where(tokens > 9, tokens, 0)) * 1.0), [0.5, 4.0]),
    "0 beside 0.0": (
        type_name(mean(tokens * 0.0, ops.flagged(tokens > 1))).named("t") == "",
        [1, 2],
    ),
    "dead branch, squared": (
        rasp.numerical(Map(lambda x: x * x, ops.where(indices < 0, mean(indices, so_far), 2))),
        "a",
    ),
    "dead branch, of huge values": (
        rasp.numerical(mean(ops.where(indices < 0, ops.first(so_far, indices * 3**33, 1), 0))),
        "a",
    ),
    "NumPy floats": (type_name(mean(Map(np.float64, tokens), so_far)), [1, 2]),
    "NumPy default": (type_name(mean(tokens, ops.flagged(tokens > 1), np.float64(9))), [1, 2]),
    "constant fraction": (mean(Full(0.7), so_far) == 0.7, "a"),
    "constant fraction, in text": (Map(repr, mean(Full(0.1), so_far)), "ab"),
    "cancelled digits": (rasp.numerical(mean(tokens) + 1e13 - 1e13), [0.01, 0.02]),
    "equal fractions": (mean(tokens, Select(tokens, tokens, Comparison.EQ)) > 0.1, [0.1, 0.05]),
}


@pytest.mark.parametrize("name", RIGHT)
def test_is_right(name):
    verified(*RIGHT[name], 4, trials=130)


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


def width_of_equal(values):
    return SelectorWidth(Select(values, values, Comparison.EQ))


def counter():
    calls = itertools.count()
    return lambda *_: next(calls) // 7 % 2


not_a_number = Map(lambda _: math.nan, tokens)
REFUSED = {
    "past 2**53": (mean(tokens) > 2**54, [2**54, 2**54 + 4], "too close together"),
    "both kinds of float": (type_name(mean(tokens)), [1.0, np.float64(2), 3.0], "too close"),
    "a subclass": (type_name(mean(Map(Colour, tokens))), [1, 2], "the type Colour"),
    "NaN in a list": (width_of_equal(Map(lambda x: [x], not_a_number)), "a", "NaN|same argument"),
    "NaN by identity": (
        rasp.SequenceMap(lambda x, y: x in [y], not_a_number, ops.lookup(not_a_number, indices)),
        "a",
        "for the same argument",
    ),
    "fresh objects": (width_of_equal(Map(lambda _: object(), tokens)), "a", "the same argument"),
    "a map with state": (Map(counter(), tokens), "a", "for the same argument"),
    "a random pair": (rasp.SequenceMap(lambda *_: random.random(), tokens, indices), "ab", "same"),
    "a predicate with state": (SelectorWidth(Select(tokens, tokens, counter())), "a", "the same"),
    "an SOp as a value": (Map(lambda x: x + indices, tokens), [1], "returned an SOp"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(name):
    program, vocabulary, cause = REFUSED[name]
    with pytest.raises(CompileError, match=cause):
        compiler.compile_rasp_to_model(program, vocabulary, 3)


def test_the_reported_faults_are_mended(reference_data):
    reported = runpy.run_path(reference_data / "faults/programs.py")["RIGHT_OR_REFUSED"]
    refused = []
    for name, (program, vocabulary, length, _, causal) in reported.items():
        try:
            verified(program, vocabulary, length, causal, trials=200)
        except CompileError:
            refused.append(name)
    assert len(refused) <= 3


def test_a_pinned_map_is_not_fused_away():
    vowel = Map(lambda letter: letter in "aeiou", tokens).named("vowel")
    output = rasp.SequenceMap(lambda *both: both, vowel, (~vowel).named("consonant"))
    model = compiler.compile_rasp_to_model(output, "ab", 2, pin=["vowel"])
    assert model.variables["consonant"].reads == ("vowel",)
    assert model.run("a", Set("vowel", False)).output == [(False, True)]


@pytest.mark.parametrize("encoding", ["compact", "one-hot"])
def test_a_condition_with_no_truth_is_refused(encoding):
    class Undecided(int):
        __bool__ = None

    condition = Map(lambda token: Undecided(token) if token else "no number", tokens)
    with pytest.raises(CompileError, match="neither true nor false"):
        compiler.compile_rasp_to_model(ops.where(condition, 1, 2), [0, 1], 2, encoding=encoding)
    both = Map(lambda token: np.array([token, 1]), tokens)
    with pytest.raises(CompileError, match="fails on every input"):
        compiler.compile_rasp_to_model(ops.where(both, 1, 2), [0, 1], 2, encoding=encoding)


@pytest.mark.parametrize("encoding", ["compact", "one-hot"])
@pytest.mark.parametrize(
    "reader",
    [
        lambda maybe: rasp.SequenceMap(lambda _, index: index, maybe, indices),
        lambda maybe: ops.where(maybe, 1, 2),
        lambda maybe: ops.where(indices < 0, maybe, 2),
        lambda maybe: ops.choose(maybe, [1, 2]),
    ],
    ids=["sequence map", "condition", "dead branch", "index"],
)
def test_an_array_is_refused_where_the_evaluator_raises(reader, encoding):
    maybe = Map(lambda token: np.zeros(2) if token else 5, tokens)
    model = verified(reader(maybe), [0, 1], 2, encoding=encoding)
    with pytest.raises(compiler.InputError, match="truth value"):
        model.run([1])


def test_a_mean_with_huge_values_in_a_dead_branch_is_refused_with_its_cause():
    quarters = ops.where(rasp.Full(1) > 2, tokens, -2) * -1 / 4
    mean = rasp.Aggregate(rasp.Select(indices, indices, rasp.Comparison.LT), quarters, 0)
    with pytest.raises(CompileError, match="float32"):
        compiler.compile_rasp_to_model(mean, [2**53 + n for n in range(-1, 3)], 6)


class Hour(int):
    """A number with a sum and an order of its own."""

    def __add__(self, other):
        return (int(self) + other) % 3

    def __lt__(self, other):
        return int(self) > other

    __radd__ = __add__


class Rough(float):
    def __eq__(self, other):
        return isinstance(other, int | float) and self // 2 == other // 2

    def __hash__(self):
        return hash(self // 2)


@pytest.mark.parametrize("base", [str, int, tuple])
def test_equal_values_keep_their_attributes(base):
    kind = type("Tagged", (base,), {})

    def tagged(token):
        value = kind()
        value.tag = token
        return value

    first_tag = Map(lambda value: value.tag, ops.first(so_far, Map(tagged, tokens), None))
    verified(first_tag, [0, 1, 2], 3)
    with pytest.raises(CompileError, match="treats equal values"):
        compiler.compile_rasp_to_model(first_tag, [0, 1, 2], 3, encoding="one-hot")


hours, before = Map(Hour, tokens), Select(indices, indices, Comparison.LT)
depth = rasp.numerical(mean(indices, so_far))
OWN_ARITHMETIC = {
    "order": SelectorWidth(Select(hours, hours, Comparison.LT)),
    "sum": rasp.numerical(hours + SelectorWidth(so_far)),
    "sum with a mean": rasp.numerical(hours + depth),
    "default": rasp.numerical(ops.lookup(SelectorWidth(so_far), indices - 1, Hour(7)) + 2),
    "index": ops.choose(Map(Rough, tokens), [5, indices, 7]),
}


@pytest.mark.parametrize("encoding", ["compact", "one-hot"])
@pytest.mark.usefixtures("unaudited")
class TestUnusualNumbers:
    @pytest.mark.parametrize("name", OWN_ARITHMETIC)
    def test_a_subclass_keeps_its_own_arithmetic(self, name, encoding):
        vocabulary = [1, 2] if name == "index" else [0, 1, 2]
        verified(OWN_ARITHMETIC[name], vocabulary, 3, trials=40, encoding=encoding)

    @pytest.mark.parametrize(
        ("program", "cause"),
        [
            (rasp.numerical(mean(hours)), "Hour as numbers"),
            (mean(hours, Select(tokens, tokens, Comparison.EQ)), "Hour as numbers"),
            (rasp.numerical(mean(tokens, before, Hour(1)) + 2), "Hour as numbers"),
            (ops.maximum(everything, hours), "not all finite numbers"),
            (ops.choose(Map(complex, tokens), [5, 6]), "no whole number"),
        ],
    )
    def test_what_would_need_it_in_float32_is_refused(self, program, cause, encoding):
        with pytest.raises(CompileError, match=cause):
            compiler.compile_rasp_to_model(program, [1, 2], 3, encoding=encoding)

    def test_an_enumeration_is_an_ordinary_number(self, encoding):
        verified(rasp.numerical(mean(Map(Colour, tokens))), [1, 2], 3, encoding=encoding)

    @pytest.mark.parametrize("limit", [-1, 0, True, 1.5, 2.0, np.int64(2), math.inf])
    def test_a_count_may_stop_at_any_number(self, limit, encoding):
        verified(ops.count(so_far, limit), "a", 3, encoding=encoding)
