"""Ways to run a model in tests, and to hold its output to an expected one."""

import numpy as np
import pytest

from compiler.executors.plain import final_residual

BOS, PAD = "compiler_bos", "compiler_pad"


def run(model, tokens):
    """The outputs for tokens without BOS, from the executor that compiles nothing."""
    encoder = model.input_encoder
    ids = np.array([encoder.encode([encoder.bos_token, *tokens])])
    return model.decode(ids[0], final_residual(model.weights, ids, encoder.pad_encoding)[0])[1:]


def run_dense(model, tokens):
    return model.apply([BOS, *tokens]).decoded[1:]


def run_in_float64(model, tokens):
    ids = np.array(model.input_encoder.encode([BOS, *tokens]))
    return model.decode(ids, textbook_residual(model, ids, np.float64))[1:]


def textbook_residual(model, ids, dtype):
    """A textbook transformer on `model.params`. It shares no code with any executor."""
    params = {
        module: {name: np.asarray(array, dtype) for name, array in arrays.items()}
        for module, arrays in model.params.items()
    }
    config = model.model_config
    x = params["token_embed"]["embeddings"][ids] + params["pos_embed"]["embeddings"][: len(ids)]
    visible = np.tri(len(ids), dtype=bool) | (not config.causal)

    def linear(layer, name, inputs):
        module = params[f"transformer/layer_{layer}/{name}"]
        return inputs @ module["w"] + module["b"]

    for layer in range(config.num_layers):
        q, k, v = (
            linear(layer, f"attn/{name}", x).reshape(len(ids), config.num_heads, -1)
            for name in ("query", "key", "value")
        )
        scores = np.where(visible, np.einsum("qhd,khd->hqk", q, k), -np.inf) / config.key_size**0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = np.einsum("hqk,khd->qhd", shares / shares.sum(axis=2, keepdims=True), v)
        x = x + linear(layer, "attn/linear", mixed.reshape(len(ids), -1))
        x = x + linear(layer, "mlp/linear_2", np.maximum(linear(layer, "mlp/linear_1", x), 0))
    return x


def outputs_like(model, expected):
    """Compares exactly, or to within the error that the compiler proved of a numerical output."""
    if hasattr(model.output_encoder, "tokens"):
        return [pytest.approx(x, nan_ok=True) if x != x else x for x in expected]
    error = model.symbols.variables[-1].decoder.error + 1e-12
    return [x if x is None else pytest.approx(float(x), abs=error, rel=1e-12) for x in expected]
