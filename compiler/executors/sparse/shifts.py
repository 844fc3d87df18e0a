"""Heads that attend a fixed distance back, whatever the tokens. They need no queries or keys.

Where the position decides both, every score is known from the weights. A head that looks two back
keeps the values of three positions, in a ring:

    position            0   1   2   3   4   5
    writes row          0   1   2   0   1   2
    reads position      0   0   0   1   2   3      the first token, until there is one two back
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.builder import Builder
from compiler.executors.sparse.forms import Forms
from compiler.executors.sparse.lanes import HARD_GAP, LANES, inlined, load, store

# Each distinct query takes a pass over all keys, so only so many are tried, on so many numbers.
_MOST_QUERIES, _MOST_NUMBERS = 32, 2**23


def lag_of(query: Forms, key: Forms, builder: Builder) -> int | None:
    """How far back the head attends at every position of the context, if that is certain."""
    read = np.union1d(query.sources, key.sources)
    too_large = builder.context * max(len(read), key.count) > _MOST_NUMBERS
    if too_large or not builder.positional[read].all():
        return None
    queries, keys = builder.by_position(query), builder.by_position(key)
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


@inlined
def shift(state: Any, head: Any, answer: Any, position: int) -> None:
    """Puts this token's value in the ring, which is at `answer.key`, and points to the answer."""
    rows, source = np.uint32(head.lag + 1), max(position - np.int64(head.lag), 0)
    written = answer.key + np.uint32(np.uint32(position) % rows * head.columns)
    for column in range(0, head.columns, LANES):
        store(state.store, written + column, load(state.values, head.value + column))
    answer.mass, answer.sums = 1, answer.key + np.uint32(np.uint32(source) % rows * head.columns)
