"""A head that seeks one position among few compares by a parabola, and any other by bits."""

from random import Random

import pytest
from tracr.compiler import lib
from tracr.rasp import rasp

import compiler
from compiler.lowering.compact import thresholds


def reverse(length):
    return compiler.Program(lib.make_reverse(rasp.tokens), "abc", length)


def sort(length):
    output = lib.make_sort(rasp.tokens, rasp.tokens, max_seq_len=length, min_key=1)
    return compiler.Program(output, range(1, 11), length)


def test_a_parabola_takes_the_same_dimensions_at_any_length():
    assert len({reverse(length).compile().weights.width for length in (5, 20, 64)}) == 1


@pytest.mark.parametrize("program", [reverse(64), sort(24), sort(63)], ids=["64", "24", "63"])
def test_a_parabola_is_narrower_than_bits_and_proved(program, monkeypatch):
    model = program.compile()
    assert not compiler.check(model).assumed
    tokens = Random(0).choices(list(program.vocab), k=program.max_seq_len)
    outputs = model.apply(["compiler_bos", *tokens]).decoded[1:]
    assert outputs == compiler.evaluate(program.output, tokens)

    monkeypatch.setattr(thresholds, "PARABOLA_CODES", 0)
    by_bits = program.compile().weights
    assert model.weights.width < by_bits.width
    assert len(model.weights.layers) <= len(by_bits.layers)


def test_a_parabola_selects_nothing_for_a_query_that_no_key_equals():
    wanted = rasp.Map(
        lambda token: {"a": -1, "b": 7, "c": 2.0, "d": 2.5, "e": 99}[token], rasp.tokens
    )
    found = rasp.Aggregate(rasp.Select(rasp.indices, wanted, rasp.Comparison.EQ), rasp.tokens)
    model = compiler.compile_rasp_to_model(found, set("abcde"), 8)
    assert model.apply(["compiler_bos", *"abcde"]).decoded[1:] == [None, None, "c", None, None]


def test_bits_are_kept_where_a_parabola_would_wait_for_a_rounded_count(monkeypatch):
    count = rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.EQ))
    found = rasp.Aggregate(rasp.Select(rasp.indices, count, rasp.Comparison.EQ), rasp.tokens)
    program = compiler.Program(found, "abc", 24)
    layers = len(program.compile().weights.layers)
    monkeypatch.setattr(thresholds, "PARABOLA_CODES", 0)
    assert layers == len(program.compile().weights.layers)
