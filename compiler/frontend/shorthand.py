"""How an expression says which of `compiler.ops` it is the expansion of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tracr.rasp import rasp


@dataclass(frozen=True, eq=False)
class Shorthand:
    """Which operator an expression is the expansion of, and its operands."""

    operator: Literal[
        "table",
        "count",
        "mean",
        "cases",
        "choose",
        "exists",
        "flagged_by",
        "first",
        "last",
        "greatest",
        "least",
    ]
    operands: tuple[rasp.RASPExpr, ...]
    entries: Mapping[Any, rasp.Value] = field(default_factory=dict)


def annotation(expr: rasp.RASPExpr, key: str, default: Any = None) -> Any:
    """What the expression was annotated with, and never a default of tracr's."""
    # These are private, but tracr is pinned, and its public way is several times as slow.
    return expr._annotations._inner_dict.get(key, default)


def shorthand_of(expr: rasp.RASPExpr) -> Shorthand | None:
    return annotation(expr, "shorthand")


def operands_of(expr: rasp.RASPExpr) -> Sequence[rasp.RASPExpr]:
    """What the programmer passed, which for a shorthand is not its expansion."""
    shorthand = shorthand_of(expr)
    return shorthand.operands if shorthand else expr.children
