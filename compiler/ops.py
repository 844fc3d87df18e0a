"""Shorthand for RASP programs.

Each function returns its expansion in stock `tracr.rasp`, which defines it and which tracr's
evaluator runs as it stands. Where the expansion would compile badly it also carries a `Shorthand`
annotation, from which the compiler builds the same function directly.

Integer sums need no shorthand: `a + b` and `a - b` compile to linear forms at any range.
"""

import math
import operator
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from tracr.rasp import rasp
from tracr.rasp.rasp import Comparison, Selector, SOp

from compiler.frontend.shorthand import Shorthand
from compiler.frontend.values import is_rankable

Operand: TypeAlias = SOp | rasp.Value

# Three base-64 digits reach the longest sequence that the compiler takes, 2**18.
_BASE, _DIGITS = 64, 3
# And eleven hold the 64 bits of a float.
_FLOAT_DIGITS = 11
# The second operand of a sequence map that stands in for a map; see `_mapped`.
_UNREAD = rasp.Full(0)


def table(keys: SOp, entries: Mapping[Any, rasp.Value], default: rasp.Value = 0) -> SOp:
    """`entries.get(key, default)` at each position."""
    entries = dict(entries)
    shorthand = Shorthand("table", (keys, rasp.Full(default)), entries)
    return _mapped(lambda key: entries.get(key, default), keys, shorthand)


def one_of(keys: SOp, members: Collection[Any]) -> SOp:
    """`key in members` at each position."""
    return table(keys, dict.fromkeys(members, True), default=False)


def equal(left: SOp, right: SOp) -> SOp:
    """`left == right`, for numbers. tracr's own `==` takes only a constant on its right."""
    return left - right == 0


def less(left: SOp, right: SOp) -> SOp:
    """`left < right`, for numbers."""
    return left - right < 0


def cases(branches: Sequence[tuple[SOp, Operand]], default: Operand) -> SOp:
    """The value of the first branch whose condition holds, or else `default`."""
    operands = [*(_sop(part) for branch in branches for part in branch), _sop(default)]

    def pick(row: Any) -> rasp.Value:
        return next((row[i + 1] for i in range(0, len(row) - 1, 2) if row[i]), row[-1])

    return _mapped(pick, _zipped(operands), Shorthand("cases", tuple(operands)))


def where(condition: SOp, then: Operand, otherwise: Operand) -> SOp:
    """`then if condition else otherwise` at each position."""
    return cases([(condition, then)], otherwise)


def choose(index: SOp, options: Sequence[Operand], default: Operand = 0) -> SOp:
    """`options[index]`, or `default` where there is no such option."""
    operands = [index, *map(_sop, options), _sop(default)]

    def pick(row: Any) -> rasp.Value:
        return row[1 + int(row[0])] if row[0] in range(len(row) - 2) else row[-1]

    return _mapped(pick, _zipped(operands), Shorthand("choose", tuple(operands)))


def flagged(flag: SOp) -> Selector:
    """Selects every position where `flag` holds."""
    return rasp.Select(flag, flag, lambda key, _query: bool(key))


def flagged_by(choice: SOp, flags: Sequence[SOp]) -> Selector:
    """Selects every position where `flags[choice]` holds, for the choice at the query position."""

    def holds(row: Any, index: Any) -> bool:
        return index in range(len(flags)) and row is not None and bool(row[int(index)])

    shorthand = Shorthand("flagged_by", (choice, *flags))
    return rasp.Select(_zipped(flags), choice, holds).annotated(shorthand=shorthand)


def exists(selector: Selector, flag: SOp) -> SOp:
    """Whether `flag` holds at any selected position."""
    share = rasp.Aggregate(selector, flag, default=0)
    return _mapped(lambda mean: mean > 0, share, Shorthand("exists", (selector, flag)))


def count(selector: Selector, limit: int) -> SOp:
    """How many positions are selected, or `limit` if more are. It costs `limit` ReLU units."""
    capped = rasp.Map(lambda width: min(width, limit), rasp.SelectorWidth(selector))
    return _mapped(lambda width: width, capped, Shorthand("count", (capped,)))


def mean(selector: Selector, values: SOp) -> SOp:
    """The mean of the selected values, or 0, in one dimension at any length.

    A plain `Aggregate` spends dimensions to stay within 1e-5 on long sequences. This one's error
    bound grows with the length instead, so it suits features more than numerical outputs.
    """
    shorthand = Shorthand("mean", (selector, values))
    return rasp.Aggregate(selector, values, default=0).annotated(shorthand=shorthand)


def lookup(values: SOp, position: SOp, default: rasp.Value = 0) -> SOp:
    """`values[position]`, or `default` where that position does not exist or cannot be seen."""
    return rasp.Aggregate(rasp.Select(rasp.indices, position, Comparison.EQ), values, default)


def first(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The value at the first selected position, or `default` where none is selected."""
    return _value_at(_extreme(selector, "first"), values, default)


def last(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The value at the last selected position, or `default` where none is selected."""
    return _value_at(_extreme(selector, "last"), values, default)


def maximum(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The greatest of the selected numbers, or `default` where none is selected."""
    return _value_at(_ranking(selector, values, "greatest"), values, default)


def minimum(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The least of the selected numbers, or `default` where none is selected."""
    return _value_at(_ranking(selector, values, "least"), values, default)


def argmax(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The last selected position with the greatest number, as in RASP-L, or else `default`."""
    return _value_at(_ranking(selector, values, "greatest"), rasp.indices, default)


def argmin(selector: Selector, values: SOp, default: Operand = 0) -> SOp:
    """The last selected position with the least number, as in RASP-L, or else `default`."""
    return _value_at(_ranking(selector, values, "least"), rasp.indices, default)


def _value_at(single: Selector, values: SOp, default: Operand) -> SOp:
    if not isinstance(default, SOp):
        return rasp.Aggregate(single, values, default)
    found = rasp.Aggregate(single, rasp.Full(True), default=False)
    return where(found, rasp.Aggregate(single, values, default=0), default)


def _extreme(selector: Selector, end: Literal["first", "last"]) -> Selector:
    """Narrows each row of `selector` to one end. Kept on the selector, to be evaluated once."""
    # `named` copies a selector with all that it holds, but the copy is narrowed in its own name.
    kept = vars(selector).get(end)
    if kept is None or kept.annotations["shorthand"].operands[0] is not selector:
        narrowed = selector
        for place in reversed(range(_DIGITS)):
            narrowed = _best_digit(narrowed, rasp.indices, place, 1 if end == "last" else -1)
        vars(selector)[end] = narrowed.annotated(shorthand=Shorthand(end, (selector,)))
    return vars(selector)[end]


def _ranking(selector: Selector, values: SOp, end: Literal["greatest", "least"]) -> Selector:
    """Narrows each row of `selector` to its best value, digit by digit, and then to the last."""
    narrowed, ranks = selector, rasp.SequenceMap(lambda x, _: _rank(x), values, _UNREAD)
    for place in reversed(range(_FLOAT_DIGITS)):
        narrowed = _best_digit(narrowed, ranks, place, 1 if end == "greatest" else -1)
    return _extreme(narrowed, "last").annotated(shorthand=Shorthand(end, (selector, values)))


def _rank(number: Any) -> int:
    """A whole number from 0 up that is in the order of the floats: their bits, but for the sign."""
    if not is_rankable(number):
        raise ValueError(f"{number!r} is not a finite number")
    (bits,) = struct.unpack("<q", struct.pack("<d", abs(float(number))))
    return 2**63 + (bits if number > 0 else -bits)


def _best_digit(selector: Selector, numbers: SOp, place: int, sign: int) -> Selector:
    """Of the selected positions, those whose number has the greatest `sign * digit` at `place`.

    With weights `2**(20 * digit)`, a mean of at most 2**18 of them is within a factor of 2**18
    of the greatest, so its logarithm gives that digit back. Centred digits keep it in a float.
    """
    digit = rasp.Map(lambda n: sign * (n // _BASE**place % _BASE - _BASE // 2), numbers)
    mean = rasp.Aggregate(selector, rasp.Map(lambda d: 2.0 ** (20 * d), digit), default=1.0)
    best = rasp.Map(lambda weight: round((math.log2(weight) + 9) / 20), mean)
    return rasp.SelectorAnd(selector, rasp.Select(digit, best, operator.eq))


def _sop(operand: Operand) -> SOp:
    return operand if isinstance(operand, SOp) else rasp.Full(operand)


def _zipped(sops: Sequence[SOp]) -> SOp:
    """A tuple of the operands' values at each position."""
    rows: SOp = rasp.Full(())
    for sop in sops:
        rows = rasp.SequenceMap(_appended, rows, sop)
    return rows


def _appended(row: Any, value: Any) -> Any:
    return *row, value


def _mapped(function: Callable[[Any], Any], inner: SOp, shorthand: Shorthand) -> SOp:
    # Not a `Map`: tracr fuses a map of a map into one node, which would drop the annotation.
    mapped = rasp.SequenceMap(lambda value, _: function(value), inner, _UNREAD)
    mapped.annotations = {"shorthand": shorthand}
    return mapped
