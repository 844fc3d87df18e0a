"""The bound that lets a hash table answer a head which tests for equality.

Where a slot's key is `offset + step * m` and its query `unit * n`, with a = unit * step / 2,

    query * key = a * m**2 + (a * n**2 + query * offset) - a * (m - n)**2.

The first term is the key's *lift*, and the second depends on the query alone. If m and n are
integers, the third costs at least `a` unless they are equal. Only the hashed slots are read this
way. Any others are bounded by the range of the keys seen in them.

A key or a query that breaks these assumptions makes the bound infinite, which forces a scan.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import inlined
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def admit(network: Network, state: State, head: Any, key: np.ndarray) -> float:
    """Widens the ranges to hold a new key, and returns its lift."""
    slots, seen, lift = network.slots[head.first_slot :], state.slots[head.first_slot :], 0.0
    for place in range(head.hashed):
        slot = slots[place]
        m = np.rint((key[place] - slot.offset) / slot.step) if slot.step else 0.0
        on_lattice = slot.offset + slot.step * m == key[place]
        lift += slot.unit * slot.step / 2 * m * m if on_lattice else np.inf
    for place in range(head.hashed, head.slots):
        seen[place].lowest = min(seen[place].lowest, key[place])
        seen[place].highest = max(seen[place].highest, key[place])
        lift += 0 if np.isfinite(key[place]) else np.inf
    return lift


@inlined
def raise_ceiling(memory: Any, height: float) -> None:
    """`height` is a position's bias plus its lift."""
    memory.ceiling = np.inf if np.isnan(height) else max(memory.ceiling, height)


@inlined
def ask(network: Network, state: State, head: Any, query: np.ndarray) -> float:
    """Sets `state.wanted`. A key that differs from it scores at most this above the ceiling."""
    slots, seen = network.slots[head.first_slot :], state.slots[head.first_slot :]
    total, least = 0.0, np.inf
    for place in range(head.hashed):
        slot, asked = slots[place], query[place]
        n, a = np.rint(asked / slot.unit), slot.unit * slot.step / 2
        state.wanted[place] = slot.offset + slot.step * n
        total += a * n * n + asked * slot.offset if slot.unit * n == asked else np.inf
        least = min(least, a) if a else least
    for place in range(head.hashed, head.slots):
        asked = np.float64(query[place])
        total += asked * (seen[place].highest if asked > 0 else seen[place].lowest)
    return total - least
