"""The weights as one network of nodes, each a weighted sum of earlier ones.

There is a node for each embedded dimension, query, key, value, head output, ReLU unit and guard,
and one for a dimension each time that a sublayer adds to it.
"""

from typing import NamedTuple

import numpy as np

from compiler.backend.weights import Layer, Matrix, Weights
from compiler.executors.sparse.builder import STAGE, Builder
from compiler.executors.sparse.clipping import clipped
from compiler.executors.sparse.forms import Forms
from compiler.executors.sparse.heads import HEAD, Index, Slots, split_head
from compiler.executors.sparse.lanes import BLOCK, LANES
from compiler.executors.sparse.readout import parabolas

# Integers up to this size are passed on as differences.
WHOLE_LIMIT = 2**24
_MAX_BUCKETS = 2**24


class Rows(NamedTuple):
    """Row `i` is `nodes` and `weights` from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray


class Network(NamedTuple):
    """All that the kernel knows of a model. It is shared, and never written to."""

    tokens: Rows
    positions: Rows
    terms: Rows  # What each node sums.
    readers: Rows  # The transpose, with NaN where adding a difference might round.
    stages: np.ndarray
    ceilings: np.ndarray  # The most that each node can be, after the first token.
    eager: np.ndarray  # For each block of nodes, the bits of the nodes that every token settles.
    heads: np.ndarray
    slots: Slots
    residual: np.ndarray  # The node of each dimension after the last layer.
    runs: np.ndarray
    first_run: int  # Three nodes for each run of outputs, in no stage: only their sums are read.
    first_guard: int
    guards: int
    bos: int
    buckets: int
    bucket_bits: int  # Each head with groups has 2**bucket_bits of the buckets.
    row_size: int  # The numbers that each token adds to the history.
    room: int  # The most numbers that one token can add to the store.


@np.errstate(over="ignore", invalid="ignore")
def analyse(weights: Weights, bos: int) -> Network:
    builder = Builder(weights, bos)
    tokens = _embedding(weights.token_embedding, builder.nodes)
    positions = _embedding(weights.position_embedding, builder.nodes)
    heads = np.zeros(sum(len(layer.heads) for layer in weights.layers), HEAD)
    slots: list[Slots] = []
    for layer in weights.layers:
        _add_attention(builder, layer, heads, slots)
        _add_mlp(builder, layer)
    first_probe = builder.read(Forms.of(weights.probes))
    builder.end_stage()

    runs, logits = parabolas(weights.readout)
    first_run = builder.read(logits)
    terms = builder.forms
    edges = _reversible(terms)

    pointing = heads["index"] == Index.POINTER
    row_sizes = (heads["slots"] + LANES + heads["columns"]) * pointing
    heads["row_start"] = np.cumsum(row_sizes) - row_sizes
    indexed = (heads["slots"] > 0) & ~pointing
    buckets = min(2 * weights.context, _MAX_BUCKETS // max(1, int(indexed.sum())))
    bucket_bits = max(1, buckets.bit_length() - 1)
    heads["first_bucket"][indexed] = np.arange(indexed.sum()) << bucket_bits
    heads["first_slot"] = np.cumsum(heads["slots"]) - heads["slots"]
    return Network(
        tokens=tokens,
        positions=positions,
        terms=_rows(builder.size, terms.targets, terms.sources, terms.weights),
        readers=_rows(builder.size, edges.sources, edges.targets, edges.weights.astype(np.float32)),
        stages=np.array(builder.stages, STAGE),
        ceilings=np.concatenate(builder.ceilings, dtype=np.float32),
        eager=_eager(builder, heads, guards=first_probe + np.arange(1, weights.probes.shape[1])),
        heads=heads,
        slots=Slots(*np.hstack([np.zeros((len(Slots._fields), 0)), *slots])),
        residual=builder.nodes.astype(np.uint32),
        runs=runs.astype(np.uint32),
        first_run=first_run,
        first_guard=first_probe + 1,
        guards=weights.probes.shape[1] - 1,
        bos=bos,
        bucket_bits=bucket_bits,
        buckets=int(indexed.sum()) << bucket_bits,
        row_size=int(row_sizes.sum()),
        room=int(heads["slots"].sum() + heads["columns"].sum()),
    )


def _add_attention(builder: Builder, layer: Layer, table: np.ndarray, slots: list[Slots]) -> None:
    """Fills the layer's rows of `table`, and appends each head's slots to `slots`."""
    numbers = range(len(slots), len(slots) + len(layer.heads))
    for number, head in zip(numbers, layer.heads, strict=True):
        split, row = split_head(head, builder), table[number]
        cost = split.slots.cost
        row["index"], row["least_cost"] = split.index, cost[cost > 0].min(initial=np.inf)
        row["slots"], row["columns"], row["lag"] = split.key.count, split.value.count, split.lag
        row["origin"], row["ceiling"] = split.origin, split.ceiling
        for part in "query", "key", "bias", "value":
            row[part] = builder.read(getattr(split, part))
        slots.append(split.slots)

    writes = [Forms.zeros(len(builder.nodes))]
    for number, head in zip(numbers, layer.heads, strict=True):
        table[number]["output"] = first = builder.add(Forms.zeros(int(table[number]["columns"])))
        writes.append(Forms.of(head.output).reading(np.arange(first, builder.size)))
    builder.end_stage(heads=numbers)
    builder.write(Forms.added(writes))


def _add_mlp(builder: Builder, layer: Layer) -> None:
    units = Forms.of(layer.mlp_in)
    writes = Forms.of(layer.mlp_out).transposed(units.count)
    kept, ceilings = clipped(units, writes, builder.constants)
    first = builder.read(units.chosen(kept))
    builder.end_stage(ceilings=ceilings[kept])
    by_dimension = writes.chosen(kept).transposed(len(builder.nodes))
    builder.write(by_dimension.reading(first + np.arange(kept.sum())))


def _eager(builder: Builder, heads: np.ndarray, guards: np.ndarray) -> np.ndarray:
    """What keys, values and guards rest on. The rest only feeds the read-out, and can wait.

    A head is marked `eager` if they rest on its output.
    """
    needed, terms = np.zeros(builder.size, bool), builder.forms
    needed[guards] = True
    for start, end, _, first_head, end_head in reversed(builder.stages):
        for head in heads[first_head:end_head]:
            # A head's nodes are its query, key, bias and value, in that order.
            head["eager"] = is_read = needed[head["output"] :][: head["columns"]].any()
            needed[head["query" if is_read else "key"] : head["value"] + head["columns"]] = True
        here = (start <= terms.targets) & (terms.targets < end)
        needed[terms.sources[here & needed[terms.targets]]] = True
    return needed[: builder.stages[-1][1]].reshape(-1, BLOCK) @ (1 << np.arange(BLOCK))


def _reversible(forms: Forms) -> Forms:
    """The forms, with NaN for any whose sum of integers might round, or whose weights would."""
    # No partial sum reaches 2**exponent, so all multiples of 2**(exponent - 53) are held exactly.
    exponents = np.frexp(forms.totals(np.abs(forms.weights)) * 2 * WHOLE_LIMIT)[1]
    rounds = np.ldexp(forms.weights, 53 - exponents[forms.targets]) % 1 != 0
    rounds |= forms.weights != forms.weights.astype(np.float32)
    weights = np.where(forms.totals(rounds)[forms.targets] > 0, np.nan, forms.weights)
    return Forms(forms.count, forms.sources, forms.targets, weights)


def _embedding(matrix: Matrix, nodes: np.ndarray) -> Rows:
    return _rows(matrix.shape[0], matrix.rows, nodes[matrix.columns], matrix.values)


def _rows(count: int, rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> Rows:
    order = np.argsort(rows, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=count)))
    return Rows(starts.astype(np.uint32), nodes[order].astype(np.uint32), weights[order])
