"""Brings the nodes up to date by passing on only what changed since the previous token.

`sums` is float64 and `values` is float32, so a node rounds once. A change between two integers is
added to the sums that read it, which is exact. A change to a share, a fraction up to 1, is added
too, and rounds 2**29 times less than in float32. Any other, such as from a share to an integer, is
passed on as NaN. That spoils those sums, and they are made afresh from their terms.
"""

from typing import Any

import numpy as np

from compiler.executors.sparse.lanes import (
    BLOCK,
    LANES,
    bits,
    inlined,
    load,
    load_block,
    lowest_bit,
    rounded,
    store,
    where,
)
from compiler.executors.sparse.network import WHOLE_LIMIT, Network, Rows
from compiler.executors.sparse.state import State

# A smaller value would be lost in the rounding of its difference from a larger one.
_LEAST_SHARE = 2.0**-20
# A plain zero would widen what it is compared with to float64.
_ZERO = np.float32(0)


@inlined
def embed(network: Network, state: State, token: int, position: int) -> None:
    for node in range(network.stages[0].end):
        state.sums[node] = 0
    _add_row(network.tokens, token, 1.0, state.sums)
    _add_row(network.positions, position, 1.0, state.sums)


@inlined
def settle(network: Network, state: State, stage: Any, wholly: bool) -> None:
    """Unless `wholly`, nodes that only feed the read-out are left, and their sums go on growing."""
    for start in range(stage.start, stage.end, BLOCK):
        wanted = -1 if wholly else network.eager[np.uint32(start // BLOCK)]
        if wanted:
            new = rounded(load_block(state.sums, start))
            if stage.is_relu:
                tops = load_block(state.ceilings, start)
                new = where(new > tops, tops, new)
                new = where(new < _ZERO, _ZERO, new)
            pending = wanted & bits(new != load_block(state.values, start))
            while pending:
                _settle_node(network, state, np.uint32(start + lowest_bit(pending)), stage.is_relu)
                pending &= pending - 1


@inlined
def assign(network: Network, state: State, start: Any, vector: Any) -> None:
    """Settles a head's outputs, which are given and not summed."""
    store(state.sums, start, vector)
    pending = bits(rounded(vector) != load(state.values, start))
    while pending:
        node = np.uint32(start + lowest_bit(pending))
        _change(network, state, node, np.float32(state.sums[node]))
        pending &= pending - 1


@inlined
def refresh(network: Network, state: State, first: Any, count: Any) -> bool:
    """Settles a head's inputs, which no sum reads, and returns whether any has changed."""
    differing = 0
    for place in range(0, count, LANES):
        start = first + place
        new = rounded(load(state.sums, start))
        if bits(new != new):
            for node in range(start, start + LANES):
                present_sum(network, state, node)
            new = rounded(load(state.sums, start))
        differing |= bits(new != load(state.values, start))
        store(state.values, start, new)
    return differing != 0


@inlined
def present_sum(network: Network, state: State, node: Any) -> float:
    """A node's sum, made afresh if it is spoiled."""
    terms = network.terms
    # An embedding has no terms: if that is NaN, it really is.
    if np.isnan(state.sums[node]) and terms.starts[node] < terms.starts[node + 1]:
        total = 0.0
        for term in range(terms.starts[node], terms.starts[node + 1]):
            total += terms.weights[term] * state.values[terms.nodes[term]]
        state.sums[node] = total
    return state.sums[node]


@inlined
def _settle_node(network: Network, state: State, node: Any, is_relu: bool) -> None:
    new = np.float32(present_sum(network, state, node))
    if is_relu:
        new = state.ceilings[node] if new > state.ceilings[node] else new
        new = _ZERO if new < _ZERO else new
    if new != state.values[node]:
        _change(network, state, node, new)


@inlined
def _change(network: Network, state: State, node: Any, new: Any) -> None:
    """Gives a node a new value, and passes on the change."""
    old, state.values[node] = state.values[node], new
    change = np.float64(new) - np.float64(old) if _can_add(old, new) else np.nan
    _add_row(network.readers, node, change, state.sums)


@inlined
def _add_row(rows: Rows, row: Any, factor: float, sums: np.ndarray) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        sums[rows.nodes[entry]] += factor * rows.weights[entry]


@inlined
def _can_add(old: Any, new: Any) -> bool:
    size = max(abs(old), abs(new))
    if new == np.trunc(new):
        return old == np.trunc(old) and size <= WHOLE_LIMIT
    return abs(new) >= _LEAST_SHARE and size <= 1
