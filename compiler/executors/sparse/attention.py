"""One head at one token.

A head's answer is a running softmax, which only has to absorb the new position while the query
stays the same. A new query rebuilds it from the groups: from one or two if an index proves that
the rest get no attention, and otherwise from all.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.groups import HARD_GAP, absorb, bucket_of, create, find
from compiler.executors.sparse.heads import Index
from compiler.executors.sparse.lanes import inlined
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def attend(network: Network, state: State, number: int, position: int) -> None:
    head, memory, answer = network.heads[number], state.heads[number], state.groups[1 + number]
    bias = np.float64(state.values[head.bias])
    value = state.values[head.value :][: head.columns]
    new_query = False
    if head.slots:
        query, key = (
            state.values[head.query :][: head.slots],
            state.values[head.key :][: head.slots],
        )
        new_query = _take_signal(state, head.signals)
        new_key = _take_signal(state, head.signals + 1) | (position <= 1)
        if new_key:
            _choose_group(network, state, head, memory, key, position)
        if new_key | new_query:
            memory.match = _dot(query, key)
        absorb(state, state.groups[memory.current], bias, 1.0, value)
        if head.index == Index.ONE_HOT:
            _rank(network, state, head, memory.current, key, bias)
        elif position and not bias + memory.lift <= memory.ceiling:
            memory.ceiling = np.inf if np.isnan(bias) else bias + memory.lift
        if new_query:
            _answer_anew(network, state, head, memory, answer, query)
    if new_query or absorb(state, answer, memory.match + bias, 1.0, value):
        output, sums, mass = state.sums[head.output :], state.store[answer.sums :], answer.mass
        for column in range(head.columns):
            output[column] = sums[column] / mass


@inlined
def _take_signal(state: State, node: int) -> bool:
    raised = np.isnan(state.sums[node])
    state.sums[node] = 0
    return raised


@inlined
def _choose_group(
    network: Network, state: State, head: Any, memory: Any, key: np.ndarray, position: int
) -> None:
    bucket = bucket_of(network, head, key)
    memory.current = find(state, bucket, key)
    if not memory.current:
        memory.current = create(state, head, memory, key)
        # The first token fits no pattern of keys, so it stays apart and is always considered.
        if position:
            state.groups[memory.current].chain = state.buckets[bucket]
            state.buckets[bucket] = memory.current
        else:
            memory.first = memory.current
    if head.index == Index.EQUALITY:
        memory.lift = _lift(network.slots[head.first_slot :], key)


@inlined
def _answer_anew(
    network: Network, state: State, head: Any, memory: Any, answer: Any, query: np.ndarray
) -> None:
    # The first token, the likeliest group, and a bound on the score of every other position.
    first, likeliest, rest = 0, 0, np.inf
    if head.index == Index.EQUALITY:
        wanted = state.wanted[: head.slots]
        rest = memory.ceiling + _mismatch(network.slots[head.first_slot :], query, wanted)
        first = memory.first
        likeliest = find(state, bucket_of(network, head, wanted), wanted)
    elif head.index == Index.ONE_HOT:
        slot = _picked(network.slots[head.first_slot :], query)
        if slot >= 0:
            leader = state.leaders[head.first_slot + slot]
            likeliest, rest = leader.group, leader.second

    answer.top, answer.mass = -np.inf, 0
    for number in (np.int64(likeliest), np.int64(first)):
        if number:
            _consider(state, head, answer, query, number)
    if answer.top - rest >= HARD_GAP:
        memory.lookups += 1
        return

    memory.scans += 1
    answer.top, answer.mass = -np.inf, 0
    number = memory.newest
    while number:
        _consider(state, head, answer, query, number)
        number = state.groups[number].older


@inlined
def _consider(state: State, head: Any, answer: Any, query: np.ndarray, number: int) -> None:
    group = state.groups[number]
    score = _dot(query, state.store[group.key :]) + group.top
    absorb(state, answer, score, group.mass, state.store[group.sums :][: head.columns])


# Where a slot's key is `offset + step * m` and its query `unit * n`, with a = unit * step / 2,
#
#     query * key = a * m**2 + (a * n**2 + query * offset) - a * (m - n)**2.
#
# The first term is the key's lift. The second depends on the query alone. If m and n are integers,
# the third costs at least `a` unless they are equal.


@inlined
def _lift(slots: np.ndarray, key: np.ndarray) -> float:
    """Infinite for a key off the lattice, which leaves the head without a bound from then on."""
    lift = 0.0
    for place in range(len(key)):
        slot = slots[place]
        m = np.rint((key[place] - slot.offset) / slot.step) if slot.step else 0.0
        on_lattice = slot.offset + slot.step * m == key[place]
        lift += slot.unit * slot.step / 2 * m * m if on_lattice else np.inf
    return lift


@inlined
def _mismatch(slots: np.ndarray, query: np.ndarray, wanted: np.ndarray) -> float:
    """Fills in the key equal to the query. Any other scores at most this plus its bias and lift."""
    total, least = 0.0, np.inf
    for place in range(len(query)):
        slot = slots[place]
        n, a = np.rint(query[place] / slot.unit), slot.unit * slot.step / 2
        wanted[place] = slot.offset + slot.step * n
        total += a * n * n + query[place] * slot.offset if slot.unit * n == query[place] else np.inf
        least = min(least, a) if a else least
    return total - least


@inlined
def _rank(
    network: Network, state: State, head: Any, group: int, key: np.ndarray, bias: float
) -> None:
    slots, leaders = network.slots[head.first_slot :], state.leaders[head.first_slot :]
    for place in range(len(key)):
        leader, score = leaders[place], slots[place].unit * key[place] + bias
        if score > leader.best:
            leader.best, leader.second, leader.group = score, leader.best, group
        elif not score <= leader.second:
            leader.second = np.inf if np.isnan(score) else score


@inlined
def _picked(slots: np.ndarray, query: np.ndarray) -> int:
    """The only slot that the query asks about, or the last if there is none, or else -1."""
    picked = last = len(query) - 1
    for place in range(last):
        if query[place] != 0:
            if picked != last or query[place] != slots[place].unit:
                return -1
            picked = place
    return picked


@inlined
def _dot(query: np.ndarray, key: np.ndarray) -> float:
    total = 0.0
    for slot in range(len(query)):
        total += np.float64(query[slot]) * key[slot]
    return total
