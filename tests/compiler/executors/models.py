"""Small causal models: one for each kind of head, and some made straight from matrices."""

from dataclasses import replace
from functools import cache

import numpy as np
from hypothesis import strategies as st
from tracr.rasp import rasp
from tracr.rasp.rasp import Comparison, Map, Select, SelectorAnd, indices, tokens

import compiler
from compiler import ops
from compiler.backend.symbols import Symbols
from compiler.backend.weights import HeadWeights, Layer, Matrix, Weights
from compiler.executors.sparse.heads import Index
from compiler.model import Model

WORDS, CONTEXT = 6, 120
BOS = WORDS

_zeros = ops.flagged(tokens == 0)
_start = ops.last(_zeros, indices)
_same_segment = Select(_start, _start, Comparison.EQ)
_same_word = Select(tokens, tokens, Comparison.EQ)
_next_word = Select(tokens, tokens + 2, Comparison.EQ)
_back_two = Select(
    Map(lambda i: i % 4, indices), Map(lambda i: (i - 2) % 4, indices), Comparison.EQ
)
_flags = [ops.one_of(tokens, members) for members in ({1}, {2, 3}, {0, 3, 5})]
_phase = Map(lambda i: i % 5, indices)

# For each program, the index that its last head must get.
PROGRAMS = {
    "last flag": (ops.last(_zeros, indices), Index.CONSTANT),
    "first flag": (ops.first(_zeros, indices, 7), Index.CONSTANT),
    "count of a flag": (ops.count(_zeros, 30), Index.CONSTANT),
    "seen in this segment": (ops.exists(_same_segment, tokens == 3), Index.CONSTANT),
    "shift": (ops.last(_back_two, tokens), Index.SHIFT),
    "first of a phase": (ops.first(_back_two, tokens), Index.EQUALITY),
    "last equal, often absent": (ops.last(_next_word, indices, 3), Index.EQUALITY),
    "first equal and flagged": (
        ops.first(SelectorAnd(_next_word, ops.flagged(_phase == 1)), indices),
        Index.EQUALITY,
    ),
    "count of equals": (ops.count(_same_word, 30), Index.EQUALITY),
    "equal and ordered": (
        ops.last(SelectorAnd(_next_word, Select(_phase, _phase, Comparison.LT)), indices),
        Index.EQUALITY,
    ),
    "pointer": (ops.lookup(tokens, _start + tokens - 2, 9), Index.POINTER),
    "pointer of bits": (ops.lookup(tokens, indices - 3, 9), Index.POINTER),
    "chosen flag": (ops.last(ops.flagged_by(tokens, _flags), indices), Index.ONE_HOT),
    "last smaller": (ops.last(Select(tokens, tokens, Comparison.LT), indices), Index.ONE_HOT),
}
MEAN_OF_SMALLER = rasp.numerical(
    rasp.Aggregate(
        Select(tokens, tokens, Comparison.LT),
        rasp.numerical(Map(lambda word: word / 3, tokens)),
        default=0,
    )
)

sequences = st.builds(
    lambda seed, words: random_ids(seed, CONTEXT, words),
    st.integers(0, 2**32),
    st.integers(2, WORDS),
)


def random_ids(seed, length, words=WORDS):
    return [BOS, *np.random.default_rng(seed).integers(words, size=length - 1).tolist()]


def causal_model(program, context=CONTEXT):
    return compiler.compile_rasp_to_model(program, range(WORDS), context - 1, causal=True)


@cache
def compiled(name):
    return causal_model(PROGRAMS[name][0])


@cache
def fibonacci(context=CONTEXT):
    """A language model that writes the sum of the last two words, modulo their number."""
    total = tokens + ops.lookup(tokens, indices - 1)
    program = Map(lambda value: value % WORDS, total)
    return compiler.compile_language_model(program, range(WORDS), context, "bos")


@cache
def guarded():
    """A language model that counts down, and has no value on the word 0."""
    program = Map(lambda word: word - 1 + 0 // word, tokens)
    return compiler.compile_language_model(program, range(WORDS), CONTEXT, "bos")


def matrix(array):
    array = np.asarray(array, float)
    rows, columns = np.nonzero(array)
    return Matrix.of(array.shape, rows, columns, array[rows, columns])


def model_of(token_embedding, position_embedding, layers, readout=None):
    """A model from arrays. A layer is its heads' four arrays each, and its MLP's two."""
    count, width = np.shape(token_embedding)
    readout = np.eye(width) if readout is None else readout
    weights = Weights(
        causal=True,
        key_size=4,
        token_embedding=matrix(token_embedding),
        position_embedding=matrix(position_embedding),
        layers=tuple(
            Layer(tuple(HeadWeights(*map(matrix, head)) for head in heads), *map(matrix, mlp))
            for heads, *mlp in layers
        ),
        readout=matrix(readout),
        probes=matrix(np.zeros((width, 1))),
    )
    symbols = Symbols((), ("x",) * width, tuple(("head",) * len(h) for h, *_ in layers), ())
    vocabulary = [*range(count - 1), "bos"]
    return Model(weights, symbols, vocabulary, "bos", None, range(np.shape(readout)[1]))


def with_matrices(model, edit):
    """The model with `edit` applied to its embeddings and to every matrix of its layers."""
    weights, encoder = model.weights, model.input_encoder
    layers = tuple(
        Layer(
            tuple(HeadWeights(*map(edit, vars(head).values())) for head in layer.heads),
            edit(layer.mlp_in),
            edit(layer.mlp_out),
        )
        for layer in weights.layers
    )
    weights = replace(
        weights,
        token_embedding=edit(weights.token_embedding),
        position_embedding=edit(weights.position_embedding),
        layers=layers,
    )
    classes = getattr(model.output_encoder, "tokens", None)
    return Model(
        weights, model.symbols, encoder.tokens, encoder.bos_token, encoder.pad_token, classes
    )
