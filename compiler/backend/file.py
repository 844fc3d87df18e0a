"""The model file: safetensors that hold every matrix's entries, and JSON for the rest.

Loading runs no code, and checks every index and shape before an executor can see it. Version 2
added a checksum of the whole file and the blueprint, and leaves out the symbols' fields that have
their defaults.
"""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from compiler.backend import stored_blueprint
from compiler.backend.labelled import LabelledWeights
from compiler.backend.migration import with_relations
from compiler.backend.symbols import Symbols
from compiler.backend.weights import HeadWeights, Layer, Matrix, Weights
from compiler.frontend.values import attempt
from compiler.ir.linear import Linear
from compiler.ir.variables import Decoder, Variable
from compiler.support import limits, stored
from compiler.support.files import StrPath, replacing

FORMAT, VERSION = "rasp-eliza-model", 2
_MAX_BYTES = 2**29
_MAX_LAYERS = 2**14
_TENSORS = "matrices", "rows", "columns", "values"

Labelled = TypeVar("Labelled", bound=LabelledWeights)


class _Header(msgspec.Struct):
    """The JSON, after its `format`, `version` and `checksum`."""

    causal: bool | int
    key_size: int
    tokens: list[Any]
    bos: str
    pad: Any
    classes: Annotated[list[Any], msgspec.Meta(min_length=1)] | None
    symbols: Symbols
    notes: dict[str, Any]


def save(model: LabelledWeights, path: StrPath) -> None:
    weights, encoder, classes = model.weights, model.input_encoder, model.classes
    for value in [*encoder.tokens, *(classes or [])]:
        if not _is_storable(value):
            raise ValueError(
                f"cannot save the value {value!r}: a model file holds None, and plain numbers, "
                "strings and tuples"
            )
    variables = tuple(map(_storable_variable, model.symbols.variables))
    matrices = [
        weights.token_embedding,
        weights.position_embedding,
        weights.readout,
        weights.probes,
    ]
    matrices += [matrix for layer in weights.layers for matrix in layer.matrices()]
    header = _Header(
        causal=weights.causal,
        key_size=weights.key_size,
        tokens=encoder.tokens,
        bos=encoder.bos_token or "",
        pad=encoder.pad_token,
        classes=classes,
        symbols=dataclasses.replace(model.symbols, variables=variables),
        notes=model.notes,
    )
    tensors = {
        "matrices": np.array([(*matrix.shape, len(matrix)) for matrix in matrices], np.int32),
        "rows": np.concatenate([matrix.rows for matrix in matrices]),
        "columns": np.concatenate([matrix.columns for matrix in matrices]),
        "values": np.concatenate([matrix.values for matrix in matrices]),
    }
    if blueprint := model.blueprint:
        tensors["blueprint"] = np.frombuffer(stored_blueprint.packed(blueprint), np.uint8)
    fields = {"format": FORMAT, "version": VERSION, "checksum": stored.BLANK_CHECKSUM}
    # Not msgspec's JSON, in which a token could not be infinite.
    text = json.dumps(
        fields | msgspec.structs.asdict(header), default=_plain, separators=(",", ":")
    )
    # One key, because safetensors writes several in an order that changes from run to run.
    content = stored.sealed(stored.tensor_bytes(path, tensors, {FORMAT: text}))
    if len(content) > _MAX_BYTES:
        raise ValueError(f"{path}: would be larger than the limit of {_MAX_BYTES:,} bytes")
    with replacing(path) as draft:
        draft.write_bytes(content)


def read(path: StrPath, kind: type[Labelled]) -> Labelled:
    """What `save` wrote, as an instance of `kind`."""
    with Path(path).open("rb") as file:
        if FORMAT.encode() not in file.read(256):
            raise ValueError(f"{path}: not a rasp-eliza model")
        if (size := file.seek(0, 2)) > _MAX_BYTES:
            raise ValueError(f"{path}: larger than the limit of {_MAX_BYTES:,} bytes")
        file.seek(0)
        content = file.read(size)
    try:
        is_sealed = stored.is_sealed(content)
        with safe_open(path, "numpy") as tensors:
            fields = json.loads(tensors.metadata()[FORMAT])
            if (version := fields["version"]) <= VERSION:
                _check(is_sealed or version == 1, "checksum")
                header = msgspec.convert(fields, _Header)
                if version == 1:
                    header.symbols = with_relations(header.symbols)
                matrices = _matrices(*map(tensors.get_tensor, _TENSORS))
                packed = [tensors.get_tensor(n) for n in {"blueprint"} & {*tensors.keys()}]
                return _model(kind, header, matrices, b"".join(packed))
    except (
        SafetensorError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path}: the model is truncated or damaged ({error})") from None
    raise ValueError(
        f"{path}: format version {version} is newer than {VERSION}; upgrade rasp-eliza"
    )


def _is_storable(value: Any) -> bool:
    """Whether it comes back from JSON equal to what it was, which a list does not.

    Nor may a subclass with an `==` of its own, since only the plain value is written.
    """
    if isinstance(value, tuple):
        return all(map(_is_storable, value)) and value == tuple(value)
    if type(value) in (NoneType, bool, int, float) or (type(value) is str and value.isascii()):
        return True
    if not isinstance(value, int | float | str | np.integer | np.floating | np.bool_):
        return False
    back = attempt(lambda: json.loads(json.dumps(value, default=_plain)))
    return bool(value == back or back != back)


def _storable_variable(variable: Variable) -> Variable:
    """The model runs as well without a way to read one of its variables."""
    if variable.decoder is None or _is_storable(variable.decoder.values):
        return variable
    return dataclasses.replace(variable, decoder=None, pinned=False)


def _plain(value: Any) -> Any:
    if isinstance(value, Symbols | Variable | Decoder | Linear):
        # A dataclass keeps each default as an attribute of the class.
        defaults = vars(type(value))
        return {k: v for k, v in vars(value).items() if k not in defaults or v != defaults[k]}
    if isinstance(value, np.generic):
        return value.item()
    raise ValueError(f"cannot save the note {value!r}: it is not JSON")


def _values(listed: Sequence[Any]) -> tuple[Any, ...]:
    """JSON has turned tuples into lists."""
    return tuple(_values(value) if isinstance(value, list) else value for value in listed)


def _check(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def _matrices(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> Iterator[Matrix]:
    _check(table.dtype == rows.dtype == columns.dtype == np.int32, "index type")
    _check(values.dtype == np.float32 and np.isfinite(values).all(), "weights")
    _check(table.min() >= 0 and table[:, :2].max() <= limits.UNITS, "matrix size")
    _check(rows.shape == columns.shape == values.shape == (table[:, 2].sum(),), "entry count")
    start = 0
    for height, width, count in table.tolist():
        own = slice(start, start + count)
        r, c = rows[own], columns[own]
        _check(((r >= 0) & (r < height) & (c >= 0) & (c < width)).all(), "index")
        _check((np.diff(r.astype(np.int64) * width + c) > 0).all(), "entry order")
        yield Matrix((height, width), r, c, values[own])
        start += count


def _model(
    kind: type[Labelled], header: _Header, matrices: Iterator[Matrix], packed: bytes
) -> Labelled:
    width, key_size = len(header.symbols.dimensions), header.key_size
    variables = tuple(_checked_variable(variable, width) for variable in header.symbols.variables)
    symbols = dataclasses.replace(header.symbols, variables=variables)
    tokens, classes = _values(header.tokens), _values(header.classes) if header.classes else None
    _check(0 < key_size <= limits.DIMENSIONS, "key size")
    _check(len(symbols.labels) in (0, width), "labels")
    _check(0 < width <= limits.DIMENSIONS and 0 < len(symbols.heads) <= _MAX_LAYERS, "size")

    def take(height: int | None, length: int | None) -> Matrix:
        matrix = next(matrices)
        _check(height in (None, matrix.shape[0]) and length in (None, matrix.shape[1]), "shape")
        return matrix

    def head() -> HeadWeights:
        query = take(width, None)
        key, value = take(width, query.shape[1]), take(width, None)
        _check(max(key.shape[1], value.shape[1]) <= key_size, "head size")
        return HeadWeights(query, key, value, take(value.shape[1], width))

    def layer(head_count: int) -> Layer:
        heads, mlp_in = tuple(head() for _ in range(head_count)), take(width, None)
        return Layer(heads, mlp_in, take(mlp_in.shape[1], width))

    weights = Weights(
        causal=bool(header.causal),
        key_size=key_size,
        token_embedding=take(len(tokens), width),
        position_embedding=take(None, width),
        readout=take(width, 1 if classes is None else len(classes)),
        probes=take(width, 1 + len(symbols.guards)),
        layers=tuple(layer(len(names)) for names in symbols.heads),
    )
    _check(next(matrices, None) is None, "matrix count")
    _check(1 < weights.context <= limits.SEQUENCE_LENGTH + 1, "context")
    unpack = partial(stored_blueprint.unpacked, packed, weights, tokens, classes, variables)
    blueprint = unpack if packed else None
    return kind(
        weights, symbols, tokens, header.bos, header.pad, classes, header.notes, blueprint=blueprint
    )


def _checked_variable(variable: Variable, width: int) -> Variable:
    if (decoder := variable.decoder) is None:
        return variable
    for form in decoder.form, decoder.missing:
        _check(len(form.dimensions) == len(form.weights), "decoder")
        _check(all(0 <= place < width for place in form.dimensions), "decoder")
    _check(set().union(*decoder.digits) <= set(decoder.form.dimensions), "decoder")
    _check(len(decoder.points) == len(decoder.values), "decoder")
    if decoder.kind != "table":
        return variable
    _check(decoder.points, "decoder")
    decoder = dataclasses.replace(decoder, values=_values(decoder.values))
    return dataclasses.replace(variable, decoder=decoder)
