"""Reads from a head's weights how its keys should be indexed.

A score is a `bias`, from the slots whose query is constant, plus query times key in the others.
The choices made here decide only speed. What a shift or a pointer assumes of the positions is
checked here, at every one of them, and `attention` checks all else as it goes.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from compiler.backend.weights import HeadWeights
from compiler.executors.sparse.builder import Builder
from compiler.executors.sparse.forms import Forms
from compiler.executors.sparse.lanes import LANES

# In float32, exp(-104) is zero: a position that far behind gets no attention at all.
HARD_GAP = 104.0
# Each distinct query of a shift takes a pass over all keys, so only so many are tried.
_MOST_QUERIES = 32


class Index(IntEnum):
    """What answers a new query."""

    CONSTANT = 0  # There never is one.
    EQUALITY = 1  # The keys that equal it, from a hash table.
    ONE_HOT = 2  # The running best of the slot that it picks.
    SCAN = 3  # Every distinct key.
    SHIFT = 4  # The position `lag` back, which the weights alone settle.
    POINTER = 5  # The position that it spells.


# `slots` and `columns` are padded to whole vectors. `least_cost` is the least of the slots' costs
# above 0. The fields from `query` on are first nodes.
HEAD = np.dtype(
    [(name, "f8") for name in ("least_cost", "origin", "ceiling")]
    + [(name, "u4") for name in ("index", "eager", "slots", "columns", "lag")]
    + [(name, "u4") for name in ("first_slot", "first_bucket", "row_start")]
    + [(name, "u4") for name in ("query", "key", "bias", "value", "output")],
    align=True,
)


class Slots(NamedTuple):
    """A query is expected to be `unit * n`, and a key `offset + step * m`, for integers n and m."""

    unit: np.ndarray
    offset: np.ndarray
    step: np.ndarray
    cost: np.ndarray  # The `a` of `equality` in a slot that is tested for it, and 0 elsewhere.
    spread: np.ndarray  # What m is multiplied by in the key's hash.


@dataclass(frozen=True)
class SplitHead:
    """Forms over dimensions, with the constant queries folded into the bias."""

    index: Index
    query: Forms
    key: Forms
    bias: Forms
    value: Forms
    slots: Slots
    lag: int = 0
    # For a pointer: the position whose hash is 0, and the greatest bias plus lift after the first.
    origin: float = 0
    ceiling: float = 0


def split_head(head: HeadWeights, builder: Builder) -> SplitHead:
    query, key = Forms.of(head.query), Forms.of(head.key)
    constants = query.at(builder.levels)
    varying = np.isnan(constants)
    value = _padded(Forms.of(head.value))
    if varying.any() and (lag := _lag(query, key, builder)) is not None:
        none, no_slots = Forms.zeros(0), Slots(*np.zeros((len(Slots._fields), 0)))
        return SplitHead(Index.SHIFT, none, none, none, value, no_slots, lag)
    bias = (key * np.where(varying, 0, constants)).moved(np.zeros(key.count, int), 1)
    # `one_hot` needs a spare slot, whose key is always zero, for a query of zeros to pick.
    query, key = (_padded(forms.chosen(varying), spare=varying.any()) for forms in (query, key))
    index, slots = _index(query, key, builder)
    split = SplitHead(index, query, key, _padded(bias), value, slots)
    return _as_pointer(split, builder) if index == Index.EQUALITY else split


def _lag(query: Forms, key: Forms, builder: Builder) -> int | None:
    """How far back the head attends, if that is the same at every position for any tokens."""
    queries = builder.by_position(query)
    if queries is None or (keys := builder.by_position(key)) is None:
        return None
    lag = int((queries[:, -1] @ keys)[::-1].argmax())
    unchecked = np.arange(builder.context) > 0
    for _ in range(_MOST_QUERIES):
        asked = queries[:, unchecked.argmax()]
        scores, (askers,) = asked @ keys, (queries == asked[:, None]).all(axis=0).nonzero()
        beaten = np.minimum(scores[1:], np.maximum.accumulate(scores)[:-1])
        second_so_far = np.append(-np.inf, np.maximum.accumulate(beaten))
        if not (scores[np.maximum(askers - lag, 0)] - second_so_far[askers] >= HARD_GAP).all():
            return None
        unchecked[askers] = False
        if not unchecked.any():
            return lag
    return None


def _as_pointer(head: SplitHead, builder: Builder) -> SplitHead:
    """A pointer if whole place values turn each key's digits into its position, and else `head`."""
    keys, slots = builder.by_position(head.key), head.slots
    if keys is None or (biases := builder.by_position(head.bias)) is None:
        return head
    keys, positions = keys[:, 1:].T, np.arange(1, builder.context)
    digits = (keys - slots.offset) / slots.step
    if not np.where(slots.cost > 0, digits - digits.round() == 0, keys == slots.offset).all():
        return head
    spelling = np.column_stack([digits, np.ones(len(positions))])
    # A digit first changes at a power of two, or just after one, so few positions settle them.
    sample = np.bitwise_count(positions) <= 2
    places = np.linalg.lstsq(spelling[sample], positions[sample])[0].round()
    if not (spelling @ places == positions).all():
        return head
    ceiling = (biases[0, 1:] + digits**2 @ slots.cost).max(initial=-np.inf)
    slots = slots._replace(spread=places[:-1])
    return replace(head, index=Index.POINTER, slots=slots, origin=places[-1], ceiling=ceiling)


def _index(query: Forms, key: Forms, builder: Builder) -> tuple[Index, Slots]:
    unit, step = _divisors(query), _divisors(key.where(np.isnan(builder.levels[key.sources])))
    known, zeros = np.nan_to_num(builder.levels), np.zeros(key.count)
    constant = key.at(known)
    offset = np.where(step > 0, -(-constant % np.where(step > 0, step, 1)), constant)
    spread = np.random.default_rng(0).uniform(2**20, 2**21, key.count)

    # Equality is tested on bits, as keys of plus or minus half a step, or on a position's digits.
    whole = ~np.isnan(unit + step)
    bits = whole & (step > 0) & (offset == -step / 2)
    positional = whole & (key.totals(~builder.positional[key.sources]) == 0)
    if query.count and (bits.any() or positional.all()):
        hashed = step > 0 if positional.all() else bits
        # So the low digits 7, 8 and 9 of a position get three buckets in a row, which the
        # processor has in its cache. Buckets drawn at random would each be a miss.
        spread[np.flatnonzero(hashed)[:1]] = 1
        cost = np.where(hashed, unit * step / 2, 0)
        # A slot's range of keys starts at its offset, which for a constant key is all of it.
        offset = np.where(hashed | (step == 0), offset, 0)
        unit, step = np.where(hashed, [unit, step], np.inf)
        return Index.EQUALITY, Slots(unit, offset, step, cost, spread)

    # Against a constant key, a query may be a penalty, which is negative.
    level = query.at(known)
    penalty = (np.where(level != 0, level, query.totals(query.weights)) < 0) & (step == 0)
    index = Index.CONSTANT if not query.count else Index.ONE_HOT if whole.all() else Index.SCAN
    return index, Slots(np.where(penalty, -unit, unit), zeros, zeros + 1, zeros, spread)


def _padded(forms: Forms, spare: int = 0) -> Forms:
    count = forms.count + spare
    return Forms.added([forms, Forms.zeros(count + -count % LANES)])


def _divisors(forms: Forms) -> np.ndarray:
    """The greatest common divisor of each form's weights, or NaN unless they are integers."""
    whole = (forms.weights % 1 == 0) & (np.abs(forms.weights) < 2**53)
    divisors = np.zeros(forms.count, np.int64)
    np.gcd.at(divisors, forms.targets[whole], forms.weights[whole].astype(np.int64))
    return np.where(forms.totals(~whole) == 0, divisors, np.nan)
