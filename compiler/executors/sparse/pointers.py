"""Heads whose key spells the position, so that a query names the position that it asks for.

With keys that are the digits of the position in base 10, the query (7, 5) asks for 7 + 5 * 10. That
is the hash of `equality`, with the place values 1 and 10 as its spread. No other position has that
key, so the bound of `equality` holds for all of them. The keys to come are known from the weights,
so it holds for those too, and a proved answer stands for as long as its query does.

Each token adds its key, bias and value to the `history`, and to no index.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse import equality
from compiler.executors.sparse.groups import absorb
from compiler.executors.sparse.heads import HARD_GAP
from compiler.executors.sparse.lanes import LANES, inlined, load, store, total
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.propagation import refresh
from compiler.executors.sparse.state import State


@inlined
def point(
    network: Network, state: State, head: Any, memory: Any, answer: Any, position: int, asks: bool
) -> bool:
    """Records this token and, if the head `asks`, returns whether its answer is a new one."""
    row, size = position * network.row_size + head.row_start, head.slots + LANES + head.columns
    refresh(network, state, head.key, size)
    for place in range(0, size, LANES):
        store(state.history, row + place, load(state.values, head.key + place))
    if not asks or (not refresh(network, state, head.query, head.slots) and memory.stands):
        return False

    digest, reach = equality.ask(network, state, head)
    wanted = digest + head.origin
    answer.top, answer.mass = -np.inf, 0
    if 1 <= wanted <= position:
        _consider(network, state, head, answer, int(wanted))
    _consider(network, state, head, answer, 0)
    is_proved = answer.top - (head.ceiling + reach) >= HARD_GAP
    memory.stands = is_proved and wanted <= position
    memory.lookups, memory.scans = memory.lookups + is_proved, memory.scans + (not is_proved)
    if not is_proved:
        answer.top, answer.mass = -np.inf, 0
        for earlier in range(position + 1):
            _consider(network, state, head, answer, earlier)
    return True


@inlined
def _consider(network: Network, state: State, head: Any, answer: Any, position: int) -> None:
    key = position * network.row_size + head.row_start
    score = np.float64(state.history[np.uint64(key + head.slots)])
    for place in range(0, head.slots, LANES):
        # Times 1.0 it is float64, in which the product is exact.
        query = load(state.values, head.query + place) * 1.0
        score += total(query * load(state.history, key + place))
    absorb(state, head, answer, score, 1.0, state.history, key + head.slots + LANES)
