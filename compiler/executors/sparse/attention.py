"""One head at one token.

A head's answer is a running softmax, which only has to absorb the new position while the query
stays the same. A new query rebuilds it from the groups: from a few if an index proves that the
rest get no attention, and otherwise from all. `shifts` and `pointers` need no groups.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse import equality, one_hot
from compiler.executors.sparse.groups import (
    absorb,
    bucket_of,
    counts,
    create,
    find,
    match,
)
from compiler.executors.sparse.heads import HARD_GAP, Index
from compiler.executors.sparse.lanes import LANES, inlined, load
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.pointers import point
from compiler.executors.sparse.propagation import assign, present_sum, refresh
from compiler.executors.sparse.shifts import shift
from compiler.executors.sparse.state import State


@inlined
def attend(network: Network, state: State, number: int, position: int, wholly: bool) -> None:
    """Unless `wholly`, a head that only feeds the read-out keeps its last query."""
    head, memory = network.heads[number], state.heads[number]
    answer = state.groups[np.uint32(1 + number)]
    bias = np.float64(np.float32(present_sum(network, state, head.bias)))
    if head.index == Index.CONSTANT:
        moved = _enter(network, state, head, answer, bias)
    elif head.index == Index.SHIFT:
        shift(network, state, head, answer, position)
        moved = True
    elif head.index == Index.POINTER:
        moved = point(network, state, head, memory, answer, position, wholly or head.eager != 0)
    else:
        if refresh(network, state, head.key, head.slots) | (position <= 1):
            _choose_group(network, state, head, memory, position)
        group = state.groups[memory.current]
        moved = _enter(network, state, head, group, bias)
        if moved and head.index == Index.ONE_HOT:
            one_hot.rank(network, state, head, memory.current, bias)
        elif moved and head.index == Index.EQUALITY and position:
            equality.raise_ceiling(memory, bias + group.lift)
        if (wholly or head.eager) and refresh(network, state, head.query, head.slots):
            _answer_afresh(network, state, head, memory, answer)
            moved = True
        elif moved:
            score = match(state, head, group) + bias
            moved = absorb(state, head, answer, score, 1.0, state.values, head.value)
    if moved:
        share = 1 / answer.mass
        for column in range(0, head.columns, LANES):
            mean = load(state.store, answer.sums + column) * share
            assign(network, state, head.output + column, mean)


@inlined
def _enter(network: Network, state: State, head: Any, group: Any, bias: float) -> bool:
    """Adds this token to a group, and returns whether it counts. If not, its value is not read."""
    if not counts(group, bias):
        return False
    refresh(network, state, head.value, head.columns)
    return absorb(state, head, group, bias, 1.0, state.values, head.value)


@inlined
def _choose_group(network: Network, state: State, head: Any, memory: Any, position: int) -> None:
    bucket = bucket_of(network, head, equality.digest_of_key(network, state, head))
    memory.current = find(state, head, bucket)
    if memory.current:
        return
    memory.current = create(state, head, memory)
    if not position:
        # The first token fits no pattern of keys, so it stays apart and is always considered.
        memory.first = memory.current
        return
    group = state.groups[memory.current]
    group.chain, state.buckets[bucket] = state.buckets[bucket], memory.current
    if head.index == Index.EQUALITY:
        group.lift = equality.admit(network, state, head)


@inlined
def _answer_afresh(network: Network, state: State, head: Any, memory: Any, answer: Any) -> None:
    """From the likeliest groups if the others are too far behind, and otherwise from all."""
    answer.top, answer.mass, others = -np.inf, 0, np.inf
    if head.index == Index.EQUALITY:
        digest, reach = equality.ask(network, state, head)
        number, others = state.buckets[bucket_of(network, head, digest)], memory.ceiling + reach
        while number:
            _consider(state, head, answer, number)
            number = state.groups[number].chain
        _consider(state, head, answer, memory.first)
    elif head.index == Index.ONE_HOT:
        number, others = one_hot.ask(network, state, head)
        if number:
            _consider(state, head, answer, number)
    if answer.top - others >= HARD_GAP:
        memory.lookups += 1
        return
    memory.scans += 1
    answer.top, answer.mass, number = -np.inf, 0, memory.newest
    while number:
        _consider(state, head, answer, number)
        number = state.groups[number].older


@inlined
def _consider(state: State, head: Any, answer: Any, number: int) -> None:
    group = state.groups[number]
    score = match(state, head, group) + group.top
    absorb(state, head, answer, score, group.mass, state.store, group.sums)
