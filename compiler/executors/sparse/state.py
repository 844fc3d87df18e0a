"""Everything that the kernel remembers of one sequence."""

from typing import NamedTuple

import numpy as np

from compiler.executors.sparse.heads import Index
from compiler.executors.sparse.network import Network

# A softmax over some positions, as its greatest score `top` and the sum of exp(score - top).
# The store has the values summed with those weights at `sums`, and any key at `key`.
# Group 0 is none, group `1 + h` is head h's answer, and the others hold positions of equal key.
# `older` links the groups of a head, and `chain` those of a bucket.
GROUP = np.dtype(
    [("top", "f8"), ("mass", "f8"), ("key", "i8"), ("sums", "i8"), ("older", "u4"), ("chain", "u4")]
)
HEAD_STATE = np.dtype(
    [
        ("match", "f8"),  # This token's query times its key.
        ("lift", "f8"),  # What this token's key adds to its bias in the equality bound.
        ("ceiling", "f8"),  # The greatest bias plus lift at any token but the first.
        ("first", "u4"),  # The groups of the first token, of this one and of the newest key.
        ("current", "u4"),
        ("newest", "u4"),
        ("lookups", "u4"),  # New queries that the index answered, and those that took a scan.
        ("scans", "u4"),
    ],
    align=True,
)
# The two greatest scores for the query that picks a slot, and the group of the greatest.
LEADER = np.dtype([("best", "f8"), ("second", "f8"), ("group", "i8")])
COUNTERS = np.dtype(
    [(name, "i8") for name in ("length", "prediction", "groups", "stored", "changes", "additions")]
)
# The pools start with room for this many tokens whose keys are all new.
_FIRST_TOKENS = 8


class State(NamedTuple):
    counters: np.ndarray
    sums: np.ndarray
    values: np.ndarray
    heads: np.ndarray
    leaders: np.ndarray
    wanted: np.ndarray  # Scratch space for the key that a query asks for.
    buckets: np.ndarray
    groups: np.ndarray
    store: np.ndarray


def empty_state(network: Network) -> State:
    heads, nodes = network.heads, len(network.terms.starts) - 1
    indexed = np.count_nonzero(heads["index"] != Index.CONSTANT)
    state = State(
        counters=np.zeros(1, COUNTERS),
        sums=np.zeros(nodes),
        values=np.zeros(nodes, np.float32),
        heads=np.zeros(len(heads), HEAD_STATE),
        leaders=np.zeros(len(network.slots), LEADER),
        wanted=np.zeros(heads["slots"].max(initial=0), np.float32),
        buckets=np.zeros(indexed << network.bucket_bits, np.uint32),
        groups=np.zeros(1 + _FIRST_TOKENS * len(heads), GROUP),
        store=np.zeros(_FIRST_TOKENS * network.room),
    )
    state.heads["ceiling"] = state.leaders["best"] = state.leaders["second"] = -np.inf
    answers = state.groups[1 : 1 + len(heads)]
    answers["top"], answers["sums"] = -np.inf, np.cumsum(heads["columns"]) - heads["columns"]
    state.counters["groups"], state.counters["stored"] = 1 + len(heads), heads["columns"].sum()
    return state


def with_room(state: State, network: Network) -> State:
    """The same state, with each pool doubled if another token might not fit in it."""

    def grown(pool: np.ndarray, needed: int) -> np.ndarray:
        if needed <= len(pool):
            return pool
        larger = np.empty(2 * len(pool), pool.dtype)
        larger.view(np.uint8)[: pool.nbytes] = pool.view(np.uint8)
        return larger

    counters = state.counters[0]
    return state._replace(
        groups=grown(state.groups, counters["groups"] + len(network.heads)),
        store=grown(state.store, counters["stored"] + network.room),
    )
