"""Every program of `tracr.compiler.lib`, at lengths that tracr cannot reach."""

import inspect
from random import Random

import pytest
from tracr.compiler import lib
from tracr.rasp import rasp
from tracr.rasp.rasp import indices, tokens

import compiler
from tests.compiler.running import run, run_dense, verified


def library(length):
    """Each function's arguments, and a vocabulary."""
    return {
        "make_length": ((), "abc"),
        "make_reverse": ((tokens,), "abc"),
        "make_hist": ((), "abc"),
        "make_frac_prevs": ((tokens == "a",), "abc"),
        "shift_by": ((2, tokens), "abc"),
        "detect_pattern": ((tokens, "abc"), "abc"),
        "make_pair_balance": ((tokens, "(", ")"), "()a"),
        "make_shuffle_dyck": ((["()", "{}", "[]"],), "(){}[]"),
        "make_shuffle_dyck2": ((), "(){}"),
        "make_sort_unique": ((tokens, tokens), range(length)),
        "make_sort": ((tokens, tokens), range(1, 11)),
        "make_sort_freq": ((length,), "abcd"),
        "make_count_less_freq": ((2,), "abcd"),
        "make_count": ((tokens, "a"), "abc"),
        "make_nary_sequencemap": ((max, tokens, indices, lib.make_hist()), [1, 5, 20]),
    }


def built(name, length):
    arguments, vocab = library(length)[name]
    options = {"max_seq_len": length, "min_key": 1} if name == "make_sort" else {}
    return getattr(lib, name)(*arguments, **options), vocab


def test_no_program_is_left_out():
    assert set(library(1)) == {name for name, _ in inspect.getmembers(lib, inspect.isfunction)}


@pytest.mark.parametrize("name", library(32))
def test_is_exact_at_32(name):
    verified(*built(name, 32), 32, trials=20)


@pytest.mark.parametrize("name", ["make_frac_prevs", "shift_by", "detect_pattern", "make_count"])
def test_is_exact_at_32_when_causal(name):
    verified(*built(name, 32), 32, causal=True, trials=20)


def test_dyck_tells_long_balanced_inputs_from_nearly_balanced_ones():
    model = compiler.compile_rasp_to_model(*built("make_shuffle_dyck2", 32), 32)
    for text, balanced in [
        ("(" * 16 + ")" * 16, True),
        ("({)}" * 8, True),
        ("(" * 16 + ")" * 15, False),
        ("()" * 15 + ")(", False),
    ]:
        assert run(model, text) == [balanced] * len(text)


@pytest.mark.parametrize(("name", "length"), [("make_sort", 64), ("make_sort_unique", 32)])
def test_sorts(name, length):
    program, vocab = built(name, length)
    model = verified(program, vocab, length, trials=20)
    shuffled = Random(0).sample([*vocab] * (length // len(vocab) + (name == "make_sort")), length)
    assert run(model, shuffled) == sorted(shuffled)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(library(1024))[:6])
def test_is_exact_at_1024(name):
    program, vocab = built(name, 1024)
    model = verified(program, vocab, 1024, trials=2)
    for inputs in ["a"] * 1024, Random(0).choices(vocab, k=1024):
        expected = compiler.evaluate(program, inputs)
        if rasp.is_numerical(program):
            expected = pytest.approx(list(map(float, expected)), abs=1e-5)
        assert run_dense(model, inputs) == expected
