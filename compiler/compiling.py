"""In place of `tracr.compiler.compiling`: one-hot models, laid out as tracr's are.

    from compiler import compiling

    model = compiling.compile_rasp_to_model(program, vocab={1, 2, 3}, max_seq_len=5)

The model is compiled like any other, and its dimensions, tokens and outputs are then put in
tracr's order, under tracr's labels.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tracr.craft.bases import BasisDirection
from tracr.rasp import rasp
from tracr.transformer import encoder as tracr_encoder

from compiler.backend import encoders
from compiler.backend.arranging import Arrangement
from compiler.backend.weights import Matrix
from compiler.driver import compiled
from compiler.frontend.graph import ProgramGraph, program_graph
from compiler.frontend.inputs import Inputs, checked_inputs
from compiler.ir.blueprint import Attended, Blueprint, Definition, Embedded, Marker
from compiler.ir.claims import Given, Holds
from compiler.lowering.one_hot.program import lower
from compiler.model import Model

COMPILER_BOS, COMPILER_PAD = "compiler_bos", "compiler_pad"


def compile_rasp_to_model(
    program: rasp.SOp,
    vocab: Collection[rasp.Value],
    max_seq_len: int,
    causal: bool = False,
    compiler_bos: str = COMPILER_BOS,
    compiler_pad: str = COMPILER_PAD,
    mlp_exactness: int = 100,
    *,
    pin: Collection[str] = (),
    sharpness: float | None = None,
) -> "TracrModel":
    """Compiles a program to a model that equals the evaluator, and that tracr's tools can read.

    The arguments are those of `compiler.compile_rasp_to_model`.
    """
    inputs = checked_inputs(vocab, max_seq_len, causal, compiler_bos, compiler_pad)
    model = compiled(program, (), pin, inputs, _lower, sharpness)
    graph, blueprint = program_graph(program, (), pin), model.blueprint
    assert blueprint
    places, labels = zip(*_directions(graph, blueprint), strict=True)
    arrangement = Arrangement(
        dimensions=places,
        tokens=_in_order(inputs.tokens),
        outputs=(0,) if model.classes is None else _in_order(model.classes),
    )
    # Padding is the last token, and has the last dimension.
    embedding = model.weights.token_embedding.dense()
    embedding[-1, 1:-1], embedding[-1, -1] = 0, 1
    weights = replace(model.weights, token_embedding=Matrix.sparse(embedding))
    arranged = TracrModel(
        arrangement.weights(weights),
        replace(arrangement.symbols(model.symbols), labels=labels),
        [inputs.tokens[token] for token in arrangement.tokens],
        compiler_bos,
        compiler_pad,
        model.classes and [model.classes[output] for output in arrangement.outputs],
    )
    arranged.emitted = model, arrangement
    return arranged


class CategoricalEncoder(encoders.CategoricalEncoder, tracr_encoder.CategoricalEncoder):
    """Our encoder, which also checks where BOS and padding stand, as an instance of tracr's."""

    # tracr's are read-only properties.
    bos_token = pad_token = bos_encoding = pad_encoding = None
    vocab_size = 0

    def __init__(self, ours: encoders.CategoricalEncoder, context: int | None = None) -> None:
        super().__init__(ours.tokens, ours.bos_token, ours.pad_token, context)
        self.enforce_bos, self._max_seq_len = ours.bos_token is not None, context


class TracrModel(Model):
    """A `Model` whose encoders are instances of tracr's."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.input_encoder = CategoricalEncoder(self.input_encoder, self.weights.context)
        if isinstance(self.output_encoder, encoders.CategoricalEncoder):
            self.output_encoder = CategoricalEncoder(self.output_encoder)
        else:
            self.output_encoder = tracr_encoder.NumericalEncoder()


def _lower(graph: ProgramGraph, inputs: Inputs) -> Blueprint:
    """The plain encoding, with tracr's dimension for the padding token, which nothing reads."""
    blueprint = lower(graph, inputs, plain=True)
    unused = Embedded("token", np.zeros(0, int), np.zeros(0))
    padding = Definition(
        "tokens", unused, Holds(0, 0, 0, Given.PARTS, 0), f":{blueprint.inputs.pad}"
    )
    return replace(blueprint, dimensions=(*blueprint.dimensions, padding))


def _directions(graph: ProgramGraph, blueprint: Blueprint) -> list[tuple[int, str]]:
    """Each dimension with its label, in tracr's order. Helpers that tracr lacks come last."""
    names, inputs = _tracr_names(graph), blueprint.inputs
    widths = {graph.name(e) for e in graph.expressions if isinstance(e, rasp.SelectorWidth)}
    values = {
        place: value
        for variable in blueprint.variables
        if variable.decoder and variable.decoder.digits
        for place, value in zip(variable.decoder.digits[0], variable.decoder.values, strict=True)
    }
    # The embeddings of `tokens` and `indices` themselves are drafted first, after the markers.
    primitives = range(2, 2 + len(inputs.words) + inputs.length)
    spaces: dict[str, list[tuple[int, str, Any]]] = defaultdict(list)
    helpers: list[tuple[int, str]] = []
    for place, definition in enumerate(blueprint.dimensions):
        name, label = names.get(definition.variable, definition.variable), definition.label
        match definition.source:
            case Marker("one"):
                spaces["one"].append((place, "", None))
            case Marker("bos"):
                spaces["tokens"].append((place, f":{inputs.bos}", inputs.bos))
            case Embedded("token", rows) if not len(rows) and label:
                spaces["tokens"].append((place, label, inputs.pad))
            case Embedded("token", rows) if place in primitives and label:
                spaces["tokens"].append((place, label, inputs.words[rows[0]]))
            case Embedded("position", rows) if place in primitives and label:
                spaces["indices"].append((place, label, rows[0]))
            case _ if label is not None:
                spaces[name].append((place, label, values.get(place)))
            case Attended() if definition.variable in widths:
                widths.remove(definition.variable)
                spaces[f"{name}_selector_width_attn_output"].append((place, "", None))
            case _:
                helpers.append((place, f"{name}%{len(helpers)}"))
    return [
        (space[n][0], name + space[n][1])
        for name, space in sorted(spaces.items())
        for n in _in_order([value for *_, value in space])
    ] + helpers


def _tracr_names(graph: ProgramGraph) -> dict[str, str]:
    """tracr's label for each variable. Where copies share one, they are told apart."""
    uses = Counter[str]()
    names = {}
    for expr in reversed(graph.expressions):
        name = label = expr.label
        if isinstance(expr, rasp.TokensType | rasp.IndicesType) or uses[label]:
            name = f"{expr.name}_{expr.unique_id}" + f"#{uses[label] + 1}" * bool(uses[label])
        uses[label] += 1
        names[graph.name(expr)] = name
    return names


def _in_order(values: Sequence[Any]) -> tuple[int, ...]:
    """Their places, sorted as tracr sorts a basis. None, which tracr lacks, comes last."""
    present = [n for n, value in enumerate(values) if value is not None]
    present.sort(key=lambda n: BasisDirection("", values[n]))
    return (*present, *(n for n, value in enumerate(values) if value is None))
