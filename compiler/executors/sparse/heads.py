"""Reads from a head's weights how its keys should be indexed.

A score is a `bias`, from the slots whose query is constant, plus query times key in the others.
The choices made here decide only speed: `attention` checks all that it assumes.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from compiler.backend.weights import HeadWeights
from compiler.executors.sparse.builder import Builder
from compiler.executors.sparse.forms import Forms
from compiler.executors.sparse.lanes import LANES
from compiler.executors.sparse.shifts import lag_of


class Index(IntEnum):
    """What answers a new query."""

    CONSTANT = 0  # There never is one.
    EQUALITY = 1  # The keys that equal it, from a hash table.
    ONE_HOT = 2  # The running best of the slot that it picks.
    SCAN = 3  # Every distinct key.
    SHIFT = 4  # The position `lag` back, which the weights alone settle.


# `slots` and `columns` are padded to whole vectors. `least_cost` is the least of the slots' costs
# above 0. The fields from `query` on are first nodes.
HEAD = np.dtype(
    [("least_cost", "f8")]
    + [(name, "u4") for name in ("index", "eager", "slots", "columns", "lag")]
    + [(name, "u4") for name in ("first_slot", "first_bucket")]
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


def split_head(head: HeadWeights, builder: Builder) -> SplitHead:
    query, key = Forms.of(head.query), Forms.of(head.key)
    constants = query.at(builder.levels)
    varying = np.isnan(constants)
    value = _padded(Forms.of(head.value))
    if varying.any() and (lag := lag_of(query, key, builder)) is not None:
        none, no_slots = Forms.zeros(0), Slots(*np.zeros((len(Slots._fields), 0)))
        return SplitHead(Index.SHIFT, none, none, none, value, no_slots, lag)
    bias = (key * np.where(varying, 0, constants)).moved(np.zeros(key.count, int), 1)
    # `one_hot` needs a spare slot, whose key is always zero, for a query of zeros to pick.
    query, key = (_padded(forms.chosen(varying), spare=varying.any()) for forms in (query, key))
    index, slots = _index(query, key, builder)
    return SplitHead(index, query, key, _padded(bias), value, slots)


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
