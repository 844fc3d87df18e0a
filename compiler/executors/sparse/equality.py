"""The bound that lets a hash table answer a head which tests for equality.

Where a slot's key is `offset + step * m` and its query `unit * n`, with a = unit * step / 2,

    query * key = a * m**2 + (a * n**2 + query * offset) - a * (m - n)**2.

The first term is the key's *lift*, and the second depends on the query alone. If m and n are
integers, the third costs at least `a` unless they are equal. Only the hashed slots are read this
way. Any others are bounded by the range of the keys seen in them. They need no code of their own:
with an infinite unit and step, m and n are 0, and a hashed slot's range is just its offset.

A key or a query that breaks these assumptions makes the bound infinite, which forces a scan.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import (
    LANES,
    bits,
    fraction,
    inlined,
    load,
    store,
    total,
    where,
)
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def digest_of_key(network: Network, state: State, head: Any) -> float:
    """The hash of this token's key, which is that of a query whose every n is the key's m."""
    digest = 0.0
    for place in range(0, head.slots, LANES):
        at, key = head.first_slot + place, load(state.values, head.key + place)
        digest += total(_steps(network, at, key) * load(network.slots.spread, at))
    return digest


@inlined
def admit(network: Network, state: State, head: Any) -> float:
    """Widens the ranges to hold this token's key, and returns its lift."""
    lift = 0.0
    for place in range(0, head.slots, LANES):
        at, key = head.first_slot + place, load(state.values, head.key + place)
        m, a = _steps(network, at, key), load(network.slots.cost, at)
        lift += np.inf if bits(fraction(m) != 0) else total(a * m * m)
        lowest, highest = load(state.lowest, at), load(state.highest, at)
        rest = where(a > 0, lowest, key)
        store(state.lowest, at, where(rest < lowest, rest, lowest))
        store(state.highest, at, where(rest > highest, rest, highest))
    return lift


@inlined
def raise_ceiling(memory: Any, height: float) -> None:
    """`height` is a position's bias plus its lift."""
    memory.ceiling = np.inf if np.isnan(height) else max(memory.ceiling, height)


@inlined
def ask(network: Network, state: State, head: Any) -> tuple[float, float]:
    """The query's hash, and the most that a key which differs from it scores above the ceiling."""
    slots, digest, reach = network.slots, 0.0, -head.least_cost
    for place in range(0, head.slots, LANES):
        at, query = head.first_slot + place, load(state.values, head.query + place)
        n, a = query / load(slots.unit, at), load(slots.cost, at)
        best = where(query > 0, load(state.highest, at), load(state.lowest, at))
        reach += np.inf if bits(fraction(n) != 0) else total(a * n * n + query * best)
        digest += total(n * load(slots.spread, at))
    return digest, reach


@inlined
def _steps(network: Network, at: int, key: Any) -> Any:
    return (key - load(network.slots.offset, at)) / load(network.slots.step, at)
