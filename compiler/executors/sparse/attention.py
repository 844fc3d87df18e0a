"""One head at one token.

A head's answer is a running softmax, which only has to absorb the new position while the query
stays the same. A new query rebuilds it from the groups: from a few if an index proves that the
rest get no attention, and otherwise from all.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse import equality, one_hot
from compiler.executors.sparse.groups import HARD_GAP, absorb, bucket_of, create, find
from compiler.executors.sparse.heads import Index
from compiler.executors.sparse.lanes import dot, inlined
from compiler.executors.sparse.network import Network
from compiler.executors.sparse.state import State


@inlined
def attend(network: Network, state: State, number: int, position: int) -> None:
    head, memory, answer = network.heads[number], state.heads[number], state.groups[1 + number]
    bias = np.float64(state.values[head.bias])
    value = state.values[head.value :][: head.columns]
    new_query = False
    if head.slots:
        query = state.values[head.query :][: head.slots]
        key = state.values[head.key :][: head.slots]
        new_query = _take_signal(state, head.signals)
        new_key = _take_signal(state, head.signals + 1) | (position <= 1)
        if new_key:
            _choose_group(network, state, head, memory, key, position)
        if new_key | new_query:
            memory.match = dot(query, key)
        group = state.groups[memory.current]
        absorb(state, group, bias, 1.0, value)
        if head.index == Index.ONE_HOT:
            one_hot.rank(network, state, head, memory.current, key, bias)
        elif head.index == Index.EQUALITY and position:
            equality.raise_ceiling(memory, bias + group.lift)
        if new_query:
            if _look_up(network, state, head, memory, answer, query):
                memory.lookups += 1
            else:
                memory.scans += 1
                _scan(state, head, memory, answer, query)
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
    if memory.current:
        return
    memory.current = create(state, head, memory, key)
    if not position:
        # The first token fits no pattern of keys, so it stays apart and is always considered.
        memory.first = memory.current
        return
    group = state.groups[memory.current]
    group.chain, state.buckets[bucket] = state.buckets[bucket], memory.current
    if head.index == Index.EQUALITY:
        group.lift = equality.admit(network, state, head, key)


@inlined
def _look_up(
    network: Network, state: State, head: Any, memory: Any, answer: Any, query: np.ndarray
) -> bool:
    """Answers from the likeliest groups, and returns whether the others are too far behind."""
    answer.top, answer.mass, others = -np.inf, 0, np.inf
    if head.index == Index.EQUALITY:
        others = memory.ceiling + equality.ask(network, state, head, query)
        number = state.buckets[bucket_of(network, head, state.wanted)]
        while number:
            _consider(state, head, answer, query, number)
            number = state.groups[number].chain
        _consider(state, head, answer, query, memory.first)
    elif head.index == Index.ONE_HOT:
        number, others = one_hot.ask(network, state, head, query)
        if number:
            _consider(state, head, answer, query, number)
    return answer.top - others >= HARD_GAP


@inlined
def _scan(state: State, head: Any, memory: Any, answer: Any, query: np.ndarray) -> None:
    answer.top, answer.mass, number = -np.inf, 0, memory.newest
    while number:
        _consider(state, head, answer, query, number)
        number = state.groups[number].older


@inlined
def _consider(state: State, head: Any, answer: Any, query: np.ndarray, number: int) -> None:
    group = state.groups[number]
    score = dot(query, state.store[group.key :]) + group.top
    absorb(state, answer, score, group.mass, state.store[group.sums :][: head.columns])
