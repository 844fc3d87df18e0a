"""The index of a head whose query picks one slot: the two best scores that each pick would get."""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import LANES, bits, inlined, load, lowest_bit, store, where
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def rank(network: Network, state: State, head: Any, group: int, bias: float) -> None:
    """Enters a new position, which belongs to `group`."""
    for place in range(0, head.slots, LANES):
        at = head.first_slot + place
        score = load(network.slots.unit, at) * load(state.values, head.key + place) + bias
        best, second = load(state.best, at), load(state.second, at)
        beaten = where(score > best, best, where(score != score, np.inf, score))
        store(state.leaders, at, where(score > best, group, load(state.leaders, at)))
        store(state.best, at, where(score > best, score, best))
        store(state.second, at, where(beaten > second, beaten, second))


@inlined
def ask(network: Network, state: State, head: Any) -> tuple[Any, float]:
    """The group of the best position, or none, and a bound on the score of every other."""
    picked = spare = np.int64(head.first_slot + head.slots) - 1
    for place in range(0, head.slots, LANES):
        at, query = head.first_slot + place, load(state.values, head.query + place)
        asked = bits(query != 0)
        if asked:
            is_second = picked != spare or asked & (asked - 1) != 0
            if is_second or asked & bits(query != load(network.slots.unit, at)):
                return np.uint32(0), np.inf
            picked = at + lowest_bit(asked)
    return np.uint32(state.leaders[picked]), state.second[picked]
