"""Programs too large to build are refused within a cap on memory and on CPU time."""

import gc
import os
import subprocess
import sys

import pytest
from tracr.rasp import rasp

import compiler
from compiler import driver
from compiler.support import limits

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

import sys
from functools import reduce
from tracr.compiler import lib
from tracr.rasp.rasp import *
import compiler

everything = Select(tokens, tokens, Comparison.TRUE)

def doubled(function):
    return reduce(lambda x, _: Map(function, x, simplify=False), range(50), tokens)

for arguments in sys.argv[1:]:
    try:
        print(compiler.compile_rasp_to_model(*eval(arguments)))
    except compiler.CompileError as error:
        print(error)
"""

# The arguments of a compilation, and what its refusal says.
TOO_LARGE = {
    "tokens, 'ab', 10**9": "positions exceed",
    "tokens, range(10**9), 4": "tokens exceed",
    "tokens * indices, range(5000), 5000": "pairs of values exceed",
    "lib.make_frac_prevs(tokens), [0, 1], 100_000": "embeddings exceed",
    "lib.make_sort_freq(2048), 'ab', 2048": "pairs of values exceed",
    "Aggregate(everything, tokens), range(1000), 1000": "possible means exceed",
    "Aggregate(everything, tokens * tokens), range(1000), 1000": "sums behind a mean exceed",
    "lib.make_hist(), 'ab', 2**18": "steps in one function exceed",
    "lib.make_reverse(tokens), 'ab', 2**18": "steps in one function exceed",
    "lib.make_hist(), 'ab', 2**16": "parameters exceed",
    "doubled(lambda x: x * x), [2, 3], 4": "bytes in one value exceed",
    "doubled(lambda x: x + x), 'ab', 4": "bytes in one value exceed",
    "doubled(lambda x: (x, x)), 'ab', 4": "bytes in one value exceed",
}


@pytest.fixture(scope="module")
def messages():
    # Each thread of BLAS reserves address space, which the cap counts.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, *TOO_LARGE]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    return dict(zip(TOO_LARGE, lines, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize("arguments", TOO_LARGE)
def test_is_refused(arguments, messages):
    assert TOO_LARGE[arguments] in messages[arguments]


def test_running_out_of_memory_is_not_taken_for_a_fault_of_the_input():
    def hungry(token):
        if token == "b":
            raise MemoryError
        return token

    with pytest.raises(MemoryError):
        compiler.compile_rasp_to_model(rasp.Map(hungry, rasp.tokens), "ab", 2)


def test_the_early_refusal_of_a_large_model_spares_one_that_fits(monkeypatch):
    same = rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.EQ)
    scrambled = rasp.Map(lambda n: n * n % 7, rasp.SelectorWidth(same))
    size = compiler.compile_rasp_to_model(scrambled, "ab", 200).weights.dense_parameters
    monkeypatch.setattr(limits, "DENSE_PARAMETERS", size)
    compiler.compile_rasp_to_model(scrambled, "ab", 200)
    monkeypatch.setattr(limits, "DENSE_PARAMETERS", size // 10)
    monkeypatch.delattr(driver, "schedule")
    with pytest.raises(compiler.CompileError, match="or more parameters exceed"):
        compiler.compile_rasp_to_model(scrambled, "ab", 200)


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_a_refusal_leaves_the_collector_as_it_was(switch):
    switch()
    before = gc.isenabled()
    with pytest.raises(compiler.CompileError):
        compiler.compile_rasp_to_model(rasp.tokens / 0, [1], 2)
    after = gc.isenabled()
    gc.enable()
    assert after == before
