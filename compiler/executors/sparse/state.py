"""Everything that the kernel remembers of one sequence."""

from typing import NamedTuple

import numpy as np

from compiler.executors.sparse.network import Network

# A softmax over some positions. Group 0 is none, group `1 + h` is head h's answer to its present
# query, and each of the others holds a head's positions of one key.
GROUP = np.dtype(
    [
        ("top", "f8"),  # The greatest score.
        ("mass", "f8"),  # The sum of exp(score - top).
        ("lift", "f8"),  # See `equality`.
        ("sums", "i8"),  # Where the store has the values, summed with the same weights.
        ("key", "i8"),  # Where the store has the key.
        ("older", "u4"),  # The next group of the head.
        ("chain", "u4"),  # The next group in the bucket.
    ]
)
HEAD_STATE = np.dtype(
    [
        ("ceiling", "f8"),  # The greatest bias plus lift at any token but the first.
        ("first", "u4"),  # The groups of the first token, of this one and of the newest key.
        ("current", "u4"),
        ("newest", "u4"),
        ("lookups", "u4"),  # New queries that the index answered, and those that took a scan.
        ("scans", "u4"),
        ("stands", "?"),  # Whether a pointer's answer holds until its query changes.
    ],
    align=True,
)
# Tokens consumed and the output after them, and how full the pools are.
COUNTERS = np.dtype([(name, "i8") for name in ("length", "prediction", "groups", "stored")])
# The pools start with room for this many tokens whose keys are all new.
_FIRST_TOKENS = 8
# Fresh pages cost far more than copying, so a pool under this size grows eightfold, not twofold.
_SMALL_POOL = 2**22


class State(NamedTuple):
    counters: np.ndarray
    sums: np.ndarray
    values: np.ndarray
    ceilings: np.ndarray  # Those of the network, from the second token on.
    heads: np.ndarray
    lowest: np.ndarray  # For `equality`, the range of each slot's keys.
    highest: np.ndarray
    best: np.ndarray  # For `one_hot`, each slot's two best scores, and the winner's group.
    second: np.ndarray
    leaders: np.ndarray
    buckets: np.ndarray
    groups: np.ndarray
    store: np.ndarray
    history: np.ndarray  # For `pointers`, a row for each position.


def empty_state(network: Network) -> State:
    heads, nodes, offsets = network.heads, len(network.terms.starts) - 1, network.slots.offset
    context = len(network.positions.starts) - 1
    answer_sizes = heads["columns"] * (heads["lag"] + 1)
    state = State(
        counters=np.zeros(1, COUNTERS),
        sums=np.zeros(nodes),
        values=np.zeros(nodes, np.float32),
        # At the first token, the two units of a step are equal: their constants are zero there.
        ceilings=np.where(np.isinf(network.ceilings), network.ceilings, 0),
        heads=np.zeros(len(heads), HEAD_STATE),
        lowest=offsets.copy(),
        highest=offsets.copy(),
        best=np.full_like(offsets, -np.inf),
        second=np.full_like(offsets, -np.inf),
        leaders=np.zeros_like(offsets),
        buckets=np.zeros(network.buckets, np.uint32),
        groups=np.zeros(1 + _FIRST_TOKENS * len(heads), GROUP),
        store=np.zeros(answer_sizes.sum() + _FIRST_TOKENS * network.room),
        history=np.empty(context * network.row_size, np.float32),
    )
    state.heads["ceiling"] = -np.inf
    answers = state.groups[1 : 1 + len(heads)]
    answers["top"] = -np.inf
    answers["key"] = answers["sums"] = np.cumsum(answer_sizes) - answer_sizes
    state.counters["groups"], state.counters["stored"] = 1 + len(heads), answer_sizes.sum()
    return state


def with_room(state: State, network: Network) -> State:
    """The same state, with each pool enlarged if another token might not fit in it."""

    def grown(pool: np.ndarray, needed: int) -> np.ndarray:
        factor = 8 if pool.nbytes < _SMALL_POOL else 2
        return pool if needed <= len(pool) else _copied(pool, factor * len(pool))

    counters = state.counters[0]
    return state._replace(
        groups=grown(state.groups, counters["groups"] + len(network.heads)),
        store=grown(state.store, counters["stored"] + network.room),
    )


def snapshot(state: State, network: Network) -> State:
    counters = state.counters[0]
    in_use = state._replace(
        groups=state.groups[: counters["groups"]],
        store=state.store[: counters["stored"]],
        history=state.history[: counters["length"] * network.row_size],
    )
    return State(*map(_copied, in_use, map(len, state)))


def _copied(array: np.ndarray, length: int) -> np.ndarray:
    copy = np.empty(length, array.dtype)
    # NumPy would copy records a field at a time.
    copy.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return copy
