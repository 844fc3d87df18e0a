"""Which of tracr's operators made a map.

`~flag` is a `Map` of a small lambda. Each operator has a lambda of its own, so the lambda's code
object names the operator. Sums and comparisons are recognised by `arithmetic`.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tracr.rasp import rasp

Function = Callable[..., Any]


LOGICAL = {
    (rasp.tokens & rasp.indices).f.__code__: "and",
    (rasp.tokens | rasp.indices).f.__code__: "or",
}
NOT = {(~rasp.tokens).f.__code__, rasp.sop_not(rasp.tokens).f.__code__}
COMPARISONS = {
    rasp.Comparison.LT: operator.lt,
    rasp.Comparison.LEQ: operator.le,
    rasp.Comparison.EQ: operator.eq,
    rasp.Comparison.NEQ: operator.ne,
    rasp.Comparison.GEQ: operator.ge,
    rasp.Comparison.GT: operator.gt,
}
_FUSED = (~~rasp.tokens).f.__code__


def unfused(function: Function) -> list[Function]:
    """The functions that tracr composed into one map, innermost first."""
    steps, pending = [], [function]
    while pending:
        function = pending.pop()
        if getattr(function, "__code__", None) is _FUSED:
            pending += [captured(function, "f"), captured(function, "inner_f")]
        else:
            steps.append(function)
    return steps


def fused(steps: Sequence[Function]) -> Function:
    """One function for all these, composed as tracr does it."""
    return reduce(lambda inner, step: rasp.Map(step, inner), steps, rasp.tokens).f


def captured(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
