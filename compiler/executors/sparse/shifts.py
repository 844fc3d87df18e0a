"""Heads that attend a fixed distance back, whatever the tokens. They need no queries or keys.

A head that looks two back keeps the values of three positions, in a ring:

    position            0   1   2   3   4   5
    writes row          0   1   2   0   1   2
    reads position      0   0   0   1   2   3      the first token, until there is one two back
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import LANES, inlined, load, store
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.propagation import refresh
from compiler.executors.sparse.state import State


@inlined
def shift(network: Network, state: State, head: Any, answer: Any, position: int) -> None:
    """Puts this token's value in the ring at `answer.key`, and makes another row the answer."""
    refresh(network, state, head.value, head.columns)
    written = answer.key + _row(head, position)
    for column in range(0, head.columns, LANES):
        store(state.store, written + column, load(state.values, head.value + column))
    answer.mass, answer.sums = 1, answer.key + _row(head, max(position - np.int64(head.lag), 0))


@inlined
def _row(head: Any, position: int) -> Any:
    return np.uint32(np.uint32(position) % np.uint32(head.lag + 1) * head.columns)
