"""The last pass: a scheduled blueprint becomes weight matrices, and symbols that name their parts.

Nothing is decided here. Each `Linear` of the blueprint becomes one column of a matrix.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from compiler.backend.schedule import Schedule, Stage
from compiler.backend.symbols import Symbols
from compiler.backend.weights import HeadWeights, Layer, Matrix, Weights
from compiler.ir.blueprint import Attended, Blueprint, Embedded, Marker, Rectified
from compiler.ir.linear import Linear

# Some rows of one column of an embedding, the column, and the values in those rows.
_Column = tuple[np.ndarray, int, np.ndarray]


def emit(blueprint: Blueprint, schedule: Schedule) -> Weights:
    probes = [blueprint.readout.missing, *(guard.form for guard in blueprint.guards)]
    return Weights(
        causal=blueprint.inputs.causal,
        key_size=schedule.key_size,
        token_embedding=_token_embedding(blueprint),
        position_embedding=_position_embedding(blueprint),
        layers=tuple(_layer(blueprint, stage) for stage in schedule.stages),
        readout=_readout(blueprint),
        probes=_reading(blueprint, probes),
    )


def symbols(blueprint: Blueprint, schedule: Schedule) -> Symbols:
    labels = tuple(None if d.label is None else d.variable + d.label for d in blueprint.dimensions)
    return Symbols(
        variables=blueprint.variables,
        dimensions=tuple(definition.variable for definition in blueprint.dimensions),
        heads=tuple(
            tuple(blueprint.attentions[head].variable for head, _ in stage.heads)
            for stage in schedule.stages
        ),
        guards=tuple(guard.message for guard in blueprint.guards),
        encoding=blueprint.encoding,
        labels=() if blueprint.encoding == "compact" else labels,
        sharpness=blueprint.softened_to,
    )


def _layer(blueprint: Blueprint, stage: Stage) -> Layer:
    units: dict[Linear, int] = {}
    writes: dict[tuple[int, int], float] = {}
    for dimension in stage.mlp:
        source = blueprint.dimensions[dimension].source
        assert isinstance(source, Rectified)
        for form, weight in source.units:
            entry = units.setdefault(form, len(units)), dimension
            writes[entry] = writes.get(entry, 0) + weight
    shape = len(units), len(blueprint.dimensions)
    rows, columns = np.fromiter(chain.from_iterable(writes), int).reshape(-1, 2).T
    return Layer(
        heads=tuple(_head(blueprint, head, written) for head, written in stage.heads),
        mlp_in=_reading(blueprint, list(units)),
        mlp_out=Matrix.of(shape, rows, columns, np.fromiter(writes.values(), float)),
    )


def _head(blueprint: Blueprint, head: int, written: Sequence[int]) -> HeadWeights:
    slots, sharpness = blueprint.attentions[head].slots, blueprint.attentions[head].sharpness
    sources = [blueprint.dimensions[dimension].source for dimension in written]
    count = len(written)
    writes = np.arange(count), np.array(written, int), np.ones(count)
    return HeadWeights(
        query=_reading(blueprint, [query for query, _ in slots], sharpness),
        key=_reading(blueprint, [key for _, key in slots]),
        value=_reading(blueprint, [s.value for s in sources if isinstance(s, Attended)]),
        output=Matrix.of((count, len(blueprint.dimensions)), *writes),
    )


def _readout(blueprint: Blueprint) -> Matrix:
    features = blueprint.readout.features
    used = sorted({dimension for feature in features for dimension in feature.dimensions})
    picked = _reading(blueprint, features).dense()[used].astype(float)
    logits = picked @ blueprint.readout.weights
    rows, columns = np.nonzero(logits)
    shape = len(blueprint.dimensions), logits.shape[1]
    return Matrix.of(shape, np.array(used, int)[rows], columns, logits[rows, columns])


def _token_embedding(blueprint: Blueprint) -> Matrix:
    words, tokens = len(blueprint.inputs.words), len(blueprint.inputs.tokens)
    bos_row = np.array([words])
    # Padding is masked. Embedding it as the first word keeps its own activations in range.
    (rows,) = (np.arange(tokens) != words).nonzero()
    columns: list[_Column] = []
    for dimension, definition in enumerate(blueprint.dimensions):
        source = definition.source
        if isinstance(source, Embedded) and source.of == "token":
            columns.append((source.rows, dimension, source.values))
            if tokens > words + 1 and len(source.rows) and source.rows[0] == 0:
                columns.append((rows[-1:], dimension, source.values[:1]))
        elif isinstance(source, Attended) and (default := blueprint.at_bos(source.value)):
            # A head writes its default at BOS, where the embedding must cancel it.
            columns.append((bos_row, dimension, np.array([-default])))
        elif isinstance(source, Marker):
            listed, height = (rows, 1) if source.of == "one" else (bos_row, source.height)
            columns.append((listed, dimension, np.full(len(listed), float(height))))
    return _embedding((tokens, len(blueprint.dimensions)), columns)


def _position_embedding(blueprint: Blueprint) -> Matrix:
    columns = [
        (source.rows + 1, dimension, source.values)
        for dimension, source in enumerate(d.source for d in blueprint.dimensions)
        if isinstance(source, Embedded) and source.of == "position"
    ]
    return _embedding((blueprint.inputs.length + 1, len(blueprint.dimensions)), columns)


def _reading(blueprint: Blueprint, forms: Sequence[Linear], scale: float = 1) -> Matrix:
    rows = np.fromiter(chain.from_iterable([form.dimensions for form in forms]), int)
    values = np.fromiter(chain.from_iterable([form.weights for form in forms]), float)
    columns = np.arange(len(forms)).repeat([len(form.weights) for form in forms])
    return Matrix.of((len(blueprint.dimensions), len(forms)), rows, columns, values * scale)


def _embedding(shape: tuple[int, int], columns: Sequence[_Column]) -> Matrix:
    rows, dimensions, values = zip((np.zeros(0), 0, np.zeros(0)), *columns, strict=True)
    repeated = np.repeat(dimensions, list(map(len, rows)))
    return Matrix.of(shape, np.concatenate(rows), repeated, np.concatenate(values))
