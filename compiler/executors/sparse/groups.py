"""Positions with equal keys, merged into one running softmax and found by hashing.

Within a group the scores differ by their biases alone, whatever the query. So a group stands for
its positions exactly, and nothing is kept for each position.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.heads import Index
from compiler.executors.sparse.lanes import inlined
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State

# In float32, exp(-104) is zero: a position that far behind gets no attention at all.
HARD_GAP = 104.0
# 2**64 over the golden ratio, which spreads neighbouring keys over the buckets.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
# Adding this leaves a number's nearest integer in the low bits of a float64.
_LOW_BITS = 1.5 * 2**52


@inlined
def absorb(state: State, group: Any, score: float, mass: float, values: np.ndarray) -> bool:
    """Adds positions of this score, mass and summed values. Returns whether they count."""
    lead = score - group.top
    if lead <= -HARD_GAP:
        return False
    sums = state.store[group.sums :]
    if lead >= HARD_GAP or group.mass == 0:
        group.top, group.mass = score, mass
        for column in range(len(values)):
            sums[column] = values[column]
        return True
    old = new = 1.0
    if lead > 0:
        old, group.top = np.exp(-lead), score
    elif lead != 0:
        new = np.exp(lead)
    group.mass = old * group.mass + new * mass
    for column in range(len(values)):
        sums[column] = old * sums[column] + new * values[column]
    return True


@inlined
def bucket_of(network: Network, head: Any, key: np.ndarray) -> int:
    """The first slot's steps are added to a hash of the others.

    So the low digits 7, 8 and 9 of a position get three buckets in a row, which the processor has
    in its cache. Buckets drawn at random would each be a miss.
    """
    first, digest, steps = network.slots[head.first_slot], np.uint64(0), np.uint64(0)
    if in_order := head.index == Index.EQUALITY and first.step > 0:
        steps = np.float64((key[0] - first.offset) / first.step + _LOW_BITS).view(np.uint64)
    for slot in range(1 if in_order else 0, head.hashed):
        # Adding zero turns -0.0 into 0.0.
        bits = np.uint64(np.float32(key[slot] + np.float32(0)).view(np.uint32))
        mixed = (bits + np.uint64(slot)) * _SPREAD
        digest += (mixed ^ (mixed >> np.uint64(32))) * _SPREAD
    bucket = np.int64((digest >> np.uint64(64 - network.bucket_bits)) + steps)
    return head.first_bucket + (bucket & ((1 << network.bucket_bits) - 1))


@inlined
def find(state: State, bucket: int, key: np.ndarray) -> int:
    """The group with this key, or 0."""
    number = state.buckets[bucket]
    while number:
        stored, same = state.store[state.groups[number].key :], True
        for slot in range(len(key)):
            same &= stored[slot] == key[slot]
        if same:
            break
        number = state.groups[number].chain
    return number


@inlined
def create(state: State, head: Any, memory: Any, key: np.ndarray) -> int:
    """An empty group for this key, in no bucket."""
    counters = state.counters[0]
    number = counters.groups
    group = state.groups[number]
    group.top, group.mass = -np.inf, 0
    group.key, group.sums = counters.stored, counters.stored + head.slots
    group.older, memory.newest = memory.newest, number
    counters.groups, counters.stored = number + 1, group.sums + head.columns
    stored = state.store[group.key :]
    for slot in range(len(key)):
        stored[slot] = key[slot]
    return number
