"""What every compile checks of its own result: as much as fits in the time that it is given."""

import itertools
import time
from collections.abc import Iterator
from random import Random

from compiler.backend.labelled import LabelledWeights
from compiler.checking.proofs.prover import Prover
from compiler.checking.verify import PADDINGS, Mismatch, Verifier, extreme_input
from compiler.checking.wiring import Wiring
from compiler.frontend.graph import ProgramGraph
from compiler.support.errors import CompileError

# A step cannot be cut short, so none is begun that is likely to overrun.
_GROWTH, _SECONDS_AN_EXPRESSION = 4, 1e-4


def audit(model: LabelledWeights, graph: ProgramGraph, seconds: float) -> None:
    """Takes turns at the claims, the wiring and the evaluator, for this much CPU time."""
    assert model.blueprint
    deadline = time.thread_time() + seconds
    checks: list[Iterator[object]] = [
        _claims(model),
        Wiring(model.blueprint, model.weights).steps(),
        _comparisons(model, graph, deadline),
    ]
    spent = dict.fromkeys(checks, 0.0)
    try:
        while spent and (now := time.thread_time()) < deadline:
            behind = min(spent, key=spent.__getitem__)
            finished = next(behind, StopIteration) is StopIteration
            spent[behind] += time.thread_time() - now
            if finished:
                del spent[behind]
    except Mismatch as mismatch:
        raise CompileError(
            "the compiled model is wrong. Unless one of the program's functions keeps state, this "
            f"is a bug in the compiler; please report it, with the program.\n{mismatch}"
        ) from mismatch


def _claims(model: LabelledWeights) -> Iterator[object]:
    """The one-hot prover can leave a claim unproved, but never refutes one, so it is not asked."""
    assert model.blueprint
    if model.blueprint.encoding == "compact":
        yield from Prover(model.blueprint, model.weights.key_size, thorough=False).findings()


def _comparisons(model: LabelledWeights, graph: ProgramGraph, deadline: float) -> Iterator[None]:
    """Inputs of one word, or with one outlier, that double in length up to the longest."""
    assert model.blueprint
    inputs, random = model.blueprint.inputs, Random(0)
    verifier = Verifier(model, graph, inputs.causal)
    took = _SECONDS_AN_EXPRESSION * len(graph.expressions) / _GROWTH
    lengths = dict.fromkeys(
        min(2**n, inputs.length) for n in range(1, inputs.length.bit_length() + 1)
    )
    for length, padding in itertools.product(lengths, PADDINGS):
        started = time.thread_time()
        if started + _GROWTH * took > deadline:
            return
        tokens = extreme_input(inputs.words, length, random)
        for mismatch in verifier.mismatches([tokens], paddings=[padding]):
            raise mismatch
        took = time.thread_time() - started
        yield
