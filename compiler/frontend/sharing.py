"""Tells when two expressions are the same, so that they are lowered once.

Lowering would share their dimensions anyway. But a function of two copies of one value would
be a table of every pair, where a function of that value alone has one row.
"""

from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import Any

from tracr.rasp import rasp

from compiler.frontend.operators import unfused
from compiler.frontend.shorthand import shorthand_of


def signature(expr: rasp.RASPExpr, operands: Sequence[Any]) -> Hashable:
    """Equal for expressions that do the same to the same lowered operands."""
    return type(expr), _parameters(expr), *map(id, operands)


def _parameters(expr: rasp.RASPExpr) -> Hashable:
    if shorthand := shorthand_of(expr):
        return shorthand.operator, id(shorthand.entries) if shorthand.entries else None
    match expr:
        case rasp.Full():
            return _constant(expr.fill)
        case rasp.SequenceMap() | rasp.Map():
            return tuple(map(_function, unfused(expr.f)))
        case rasp.Select():
            return _function(expr.predicate)
        case rasp.Aggregate():
            return _constant(expr.default)
    return None if expr.children else id(expr)


def _function(function: Any) -> Hashable:
    """Each evaluation of a lambda makes a new function, of the same code and captured values."""
    if not isinstance(function, FunctionType) or function.__kwdefaults__:
        return id(function)
    try:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # It captures a variable that was never assigned.
        return id(function)
    constants = map(_constant, [*captured, *(function.__defaults__ or ())])
    return id(function.__code__), id(function.__globals__), *constants


def _constant(value: Any) -> Hashable:
    """By `repr`, a float differs from an equal integer, and zero from minus zero."""
    if type(value) is float:
        return float, repr(value)
    return (value,) if type(value) in (int, str) else id(value)
