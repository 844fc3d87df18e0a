"""A model and a run as rows of text, for the terminal, the notebook and the page."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compiler.inspection.circuit import Circuit
    from compiler.model import Model

_HELPERS = "/…"


@dataclass(frozen=True)
class Row:
    """What one head or MLP does for one mechanism. `writes` maps named variables to sources."""

    mechanism: str
    writer: str
    layer: int
    units: int
    writes: dict[str, str]
    reads: list[str]


def sizes(model: Model) -> dict[str, int]:
    weights, circuit = model.weights, model.circuit
    return {
        "layers": len(weights.layers),
        "width": weights.width,
        "heads": len(circuit.heads),
        "ReLU units": len(circuit.units),
        "context": weights.context,
        "vocabulary": model.input_encoder.vocab_size,
        "non-zero layer weights": weights.layer_nonzeros,
        "dense parameters": weights.dense_parameters,
    }


def layer_rows(circuit: Circuit, only: Iterable[str] | None = None) -> list[Row]:
    """By layer, then by mechanism. `rank/…` stands for the unnamed variables that serve `rank`."""
    variables, dimensions = circuit.model.variables, circuit.dimensions
    wanted = set(variables if only is None else only)
    groups = defaultdict(list)
    for place, dimension in enumerate(dimensions):
        name = dimension.variable
        if dimension.layer is not None and wanted & {name, circuit.named_after(name)}:
            groups[dimension.layer, variables[name].mechanism, dimension.writer].append(place)
    writing = defaultdict(set)
    for unit in circuit.units:
        for place in unit.writes:
            writing[place].add(unit.index)

    def names(places: Iterable[int]) -> dict[str, str]:
        labels = dict(_label(circuit, p) for p in places if dimensions[p].variable in variables)
        return {
            label: source
            for label, source in labels.items()
            if not (label.endswith(_HELPERS) and label.removesuffix(_HELPERS) in labels)
        }

    rows = []
    for (layer, mechanism, writer), places in groups.items():
        reads = {read for p in places for some in dimensions[p].reads.values() for read in some}
        units = len(set().union(*(writing[place] for place in places)))
        rows.append(Row(mechanism, writer, layer, units, names(places), [*names(sorted(reads))]))
    order = list(circuit.mechanisms)
    return sorted(rows, key=lambda row: (row.layer, order.index(row.mechanism), row.writer))


def family(name: str) -> str:
    """`matches[…]` for `matches[YOU 3]`. Any other name is a family of one."""
    return re.sub(r"\[.*\](/…)?$", "[…]", name)


def abridged(names: Iterable[str]) -> dict[str, str]:
    """Labels that count a family's members in place of listing them, each with its first member."""
    listed = list(names)
    counts, labels = Counter(map(family, listed)), dict[str, str]()
    for name in listed:
        count = counts[family(name)]
        labels.setdefault(f"{family(name)} ×{count}" if count > 1 else name, name)
    return labels


def spelled(value: Any) -> str:
    # float32 holds about seven digits, and the rest would be noise.
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def as_json(data: Any, indent: int | None = None) -> str:
    """Strict JSON, in which infinities and values of other types are text."""
    return json.dumps(json.loads(json.dumps(data, default=repr), parse_constant=str), indent=indent)


def _label(circuit: Circuit, place: int) -> tuple[str, str]:
    """What to call a dimension, and the source line of the named variable behind it."""
    dimension = circuit.dimensions[place]
    variable = circuit.model.variables[dimension.variable]
    if dimension.layer is None and not (variable.named and variable.decoder):
        return dimension.writer, ""
    served = circuit.model.variables[circuit.named_after(variable.name)]
    return served.name + _HELPERS * (served is not variable), served.source
