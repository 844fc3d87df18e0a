"""Programs as people write them, at lengths where tables of pairs or of quotients will not do."""

import operator
import runpy
from random import Random

import pytest
from tracr.compiler import lib
from tracr.rasp import rasp
from tracr.rasp.rasp import (
    Aggregate,
    Comparison,
    Map,
    Select,
    SelectorWidth,
    SequenceMap,
    indices,
    length,
    tokens,
)

import compiler
from compiler import ops
from compiler.lowering.compact import thresholds
from tests.compiler.running import run, verified

EQ, NEQ, LT, LEQ, GT, TRUE = (Comparison[name] for name in ("EQ", "NEQ", "LT", "LEQ", "GT", "TRUE"))
everything, same = Select(indices, indices, TRUE), Select(tokens, tokens, EQ)
so_far, before = Select(indices, indices, LEQ), Select(indices, indices, LT)
smaller = Select(tokens, tokens, LT)
histogram = SelectorWidth(same)


def share(token, selector=so_far):
    return Aggregate(selector, tokens == token, 0)


def moved_to(places):
    return Aggregate(Select(places, indices, EQ), tokens)


def width_by_a_mean(selector):
    """As the RASP paper derives it: position 0 joins the selection, and its share is inverted."""
    joined = selector | ops.flagged(indices == 0)
    others = Map(lambda mean: round(1 / mean) - 1, Aggregate(joined, indices == 0, 0))
    return others + Aggregate(selector & ops.flagged(indices == 0), rasp.Full(1), 0)


pair = SequenceMap(lambda token, index: (token, index), tokens, indices)
opened, closed = (SequenceMap(lambda m, i: round(m * (i + 1)), share(t), indices) for t in "()")

# A program, its vocabulary, its length and whether it is causal.
PROGRAMS = {
    "rotation": (moved_to(SequenceMap(lambda i, n: (i + 3) % n, indices, length)), range(50), 48),
    "mirror": (moved_to(length - indices - 1), range(50), 140),
    "sort by or": (moved_to(SelectorWidth(smaller | (same & before))), range(30), 48),
    "sort by sum": (moved_to(SelectorWidth(smaller) + SelectorWidth(same & before)), range(30), 48),
    "sort by pairs": (moved_to(SelectorWidth(Select(pair, pair, GT))), range(30), 48),
    "copy of a count": (Aggregate(same, histogram * 1000), "abc", 64),
    "copy of the length": (Aggregate(Select(tokens, tokens, NEQ), length, 0), "ab", 64),
    "width by a mean": (width_by_a_mean(Select(histogram, histogram, EQ) & before), "ab", 40),
    "count from a share": (ops.less(opened, closed), "()", 64),
    "mean of digits": (Map(lambda mean: round(mean, 2), Aggregate(so_far, tokens)), range(10), 40),
    "lead": (SequenceMap(lambda a, b: a > b, share("a"), share("b")), "abc", 130),
    "threshold": (Map(lambda m: m >= 0.37, share("a", before)), "ab", 130),
    "two thirds": (share("a") * 3 == 2, "ab", 130),
    # The two selectors share a head, and only one is known to select something.
    "two spellings": (
        share("a", same) - share("b", Select(tokens, Map(str, tokens), EQ)) > 0,
        "ab",
        30,
    ),
    "shuffle-Dyck": (lib.make_shuffle_dyck2(), "(){}", 64),
    "last earlier": (ops.last(same & before, indices, -1), "abc", 100, True),
    "mean of earlier": (rasp.numerical(Aggregate(same & before, indices, 0)), "ab", 130, True),
    "running maximum": (ops.maximum(before, tokens, -1), range(100), 70, True),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_compiles_and_is_exact(name):
    verified(*PROGRAMS[name], trials=4)


def test_counts_need_no_table_at_any_size():
    others = SelectorWidth(Select(tokens, tokens, NEQ))
    model = compiler.compile_rasp_to_model(others, range(20_000), 8)
    assert run(model, [19_999, 3, 19_999]) == [1, 2, 1]

    text = Random(0).choices("ab", k=1500)
    earlier = compiler.compile_rasp_to_model(SelectorWidth(same & before), "ab", 1500, causal=True)
    assert run(earlier, text) == [text[:i].count(letter) for i, letter in enumerate(text)]
    assert earlier.weights.key_size <= 16


def test_a_majority_of_one_is_found_in_a_long_input():
    model = compiler.compile_rasp_to_model(share("a", everything) > 0.5, "ab", 1501)
    assert run(model, "ab" * 750 + "a")[0] is True
    assert run(model, "ab" * 750)[0] is False


@pytest.mark.parametrize("positions", [2, 4096], ids=["by counts", "by the gap"])
@pytest.mark.parametrize("default", [0, 0.5, -1])
@pytest.mark.parametrize("compare", [operator.lt, operator.ge, operator.eq])
def test_means_are_compared_at_and_beside_a_tie(compare, default, positions, monkeypatch):
    monkeypatch.setattr(thresholds, "GAP_POSITIONS", positions)
    program = compare(Aggregate(before, tokens == "a", default) - share("b", before) * 2, 0)
    model = compiler.compile_rasp_to_model(program, "abc", 30)
    for text in "aab" * 10, "ba" * 15, "c" * 26 + "abac", "b" + "a" * 29:
        assert run(model, text) == compiler.evaluate(program, list(text))


def test_the_gap_between_fractions_takes_fewer_weights_than_their_counts(monkeypatch):
    def size():
        model = compiler.compile_rasp_to_model(lib.make_shuffle_dyck2(), "(){}", 64)
        return model.weights.dense_parameters

    by_gap = size()
    monkeypatch.setattr(thresholds, "GAP_POSITIONS", 2)
    assert 10 * by_gap < size()


def test_a_tie_that_rests_on_rounding_is_refused():
    # 3/10 - 2/10 is below 0.1, and 4/10 - 3/10 above it.
    with pytest.raises(compiler.CompileError):
        compiler.compile_rasp_to_model(share("a") - share("b") > 0.1, "abc", 200)


@pytest.mark.slow
def test_the_reported_programs_compile(reference_data):
    reported = runpy.run_path(reference_data / "faults/programs.py")["MUST_COMPILE"]
    for program, vocabulary, longest, given, causal in reported.values():
        model = compiler.compile_rasp_to_model(program, vocabulary, longest, causal)
        for inputs in given, Random(0).choices(given, k=min(longest, 200)):
            expected = map(float, compiler.evaluate(program, inputs, causal))
            assert list(map(float, run(model, inputs))) == pytest.approx([*expected], abs=1e-5)
