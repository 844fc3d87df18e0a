"""The index of a head whose query picks one slot: the two best scores that each pick would get."""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import inlined
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def rank(
    network: Network, state: State, head: Any, group: int, key: np.ndarray, bias: float
) -> None:
    """Enters a new position, which belongs to `group`."""
    slots, leaders = network.slots[head.first_slot :], state.slots[head.first_slot :]
    for place in range(len(key)):
        leader, score = leaders[place], slots[place].unit * key[place] + bias
        if score > leader.best:
            leader.best, leader.second, leader.group = score, leader.best, group
        elif not score <= leader.second:
            leader.second = np.inf if np.isnan(score) else score


@inlined
def ask(network: Network, state: State, head: Any, query: np.ndarray) -> tuple[Any, float]:
    """The group of the best position, or none, and a bound on the score of every other."""
    slots = network.slots[head.first_slot :]
    picked = spare = len(query) - 1
    for place in range(spare):
        if query[place] != 0:
            if picked != spare or query[place] != slots[place].unit:
                return np.uint32(0), np.inf
            picked = place
    leader = state.slots[head.first_slot + picked]
    return leader.group, leader.second
