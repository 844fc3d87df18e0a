"""Positions with equal keys, merged into one running softmax and found by hashing.

Within a group the scores differ by their biases alone, whatever the query. So a group stands for
its positions exactly, and nothing is kept for each position.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.heads import HARD_GAP
from compiler.executors.sparse.lanes import LANES, bits, inlined, load, store, total
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State

# Adding this leaves a number's nearest integer in the low bits of a float64.
_LOW_BITS = 1.5 * 2**52


@inlined
def counts(group: Any, score: float) -> bool:
    """Whether a position of this score would get any attention beside the group."""
    return not score - group.top <= -HARD_GAP


@inlined
def absorb(
    state: State, head: Any, group: Any, score: float, mass: float, values: np.ndarray, start: Any
) -> bool:
    """Adds positions of this score and mass, and returns whether they count.

    Their summed values are in `values`, from `start` on.
    """
    if not counts(group, score):
        return False
    lead, sums = score - group.top, group.sums
    if lead >= HARD_GAP or group.mass == 0:
        group.top, group.mass = score, mass
        for column in range(0, head.columns, LANES):
            store(state.store, sums + column, load(values, start + column))
        return True
    old = new = 1.0
    if lead > 0:
        old, group.top = np.exp(-lead), score
    elif lead != 0:
        new = np.exp(lead)
    group.mass = old * group.mass + new * mass
    for column in range(0, head.columns, LANES):
        mixed = old * load(state.store, sums + column) + new * load(values, start + column)
        store(state.store, sums + column, mixed)
    return True


@inlined
def match(state: State, head: Any, group: Any) -> float:
    """The head's query times the group's key."""
    product = 0.0
    for place in range(0, head.slots, LANES):
        query, key = load(state.values, head.query + place), load(state.store, group.key + place)
        product += total(query * key)
    return product


@inlined
def bucket_of(network: Network, head: Any, digest: float) -> Any:
    """The digest's nearest integer, modulo the head's number of buckets."""
    low_bits = np.float64(digest + _LOW_BITS).view(np.int64) & ((1 << network.bucket_bits) - 1)
    return np.uint32(head.first_bucket + low_bits)


@inlined
def find(state: State, head: Any, bucket: int) -> int:
    """The group with this token's key, or 0."""
    number = state.buckets[bucket]
    while number:
        group, differing = state.groups[number], 0
        for place in range(0, head.slots, LANES):
            key = load(state.values, head.key + place)
            differing |= bits(key != load(state.store, group.key + place))
        if not differing:
            break
        number = group.chain
    return number


@inlined
def create(state: State, head: Any, memory: Any) -> Any:
    """An empty group for this token's key, in no bucket."""
    counters = state.counters[0]
    number = np.uint32(counters.groups)
    group = state.groups[number]
    group.top, group.mass = -np.inf, 0
    group.key, group.sums = counters.stored, counters.stored + head.slots
    group.older, memory.newest = memory.newest, number
    counters.groups, counters.stored = number + 1, group.sums + head.columns
    for place in range(0, head.slots, LANES):
        store(state.store, group.key + place, load(state.values, head.key + place))
    return number
