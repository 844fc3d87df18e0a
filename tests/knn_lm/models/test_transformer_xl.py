from dataclasses import replace

import jax
import numpy as np
import pytest

from knn_lm.models import cached_model
from knn_lm.models.cached_model import CachedModel
from knn_lm.models.scoring import score
from knn_lm.models.settings import PRESETS
from knn_lm.models.tokenizer import EncodedDialog
from knn_lm.models.transformer_xl import Network

# Several times the memory and the segment.
LENGTH = 70
TOKENS = np.random.default_rng(0).integers(4, 400, (3, LENGTH), np.int32)


def one_pass(run, tokens):
    """Log-probabilities and keys, with no memory, segments or cache."""
    positions = np.broadcast_to(np.arange(LENGTH), tokens.shape)
    memory = run.network.empty_memory(len(tokens))
    output, _ = jax.jit(Network.segment, static_argnums=0)(
        run.network, run.params, tokens, positions, memory
    )
    return np.asarray(jax.nn.log_softmax(output.logits)), np.asarray(output.keys)


def by_formula(run, tokens):
    """Section 3.3 of Dai et al. in NumPy, one query at a time; returns the last layer's keys."""
    settings, params = run.network.settings, jax.device_get(run.params)
    size = settings.width // settings.heads
    hidden = params["model"]["embedding"][tokens] * settings.width**0.5
    frequencies = 1 / 10_000 ** (np.arange(0, settings.width, 2) / settings.width)

    def normed(x, weights):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * weights["scale"] + weights["offset"]

    for layer in range(settings.layers):
        name = f"model/~/block_{layer}"
        part = {key.rpartition("/")[2]: p for key, p in params.items() if key.startswith(name)}
        x, attended = normed(hidden, part["attention_norm"]), np.zeros_like(hidden)
        q, k, v = (x @ part[projection]["w"] for projection in ("query", "key", "value"))
        for i, head in np.ndindex(len(tokens), settings.heads):
            j, h = (
                np.arange(max(0, i - settings.memory), i + 1),
                slice(head * size, (head + 1) * size),
            )
            angles = np.outer(i - j, frequencies)
            r = np.hstack([np.sin(angles), np.cos(angles)]) @ part["relative"]["w"]
            u, w = (params[name][bias][head, 0] for bias in ("content_bias", "position_bias"))
            weights = np.exp((k[j, h] @ (q[i, h] + u) + r[:, h] @ (q[i, h] + w)) / size**0.5)
            attended[i, h] = weights @ v[j, h] / weights.sum()
        hidden = hidden + attended @ part["merge"]["w"]
        keys = normed(hidden, part["feed_forward_norm"])
        inner = np.maximum(0, keys @ part["expand"]["w"] + part["expand"]["b"])
        hidden = hidden + inner @ part["contract"]["w"] + part["contract"]["b"]
    return keys


def scored(run, rows):
    dialogs = [EncodedDialog(str(n), row, np.ones(len(row), bool)) for n, row in enumerate(rows)]
    return sorted(score(run.network, run.params, dialogs), key=lambda dialog: int(dialog.id))


def test_keys_are_the_input_to_the_last_feed_forward_block(run):
    np.testing.assert_allclose(one_pass(run, TOKENS)[1][0], by_formula(run, TOKENS[0]), atol=1e-4)


def test_segments_with_memory_equal_one_long_pass(run):
    log_probabilities, keys = one_pass(run, TOKENS)
    for row, dialog in enumerate(scored(run, TOKENS)):
        expected = log_probabilities[row, np.arange(LENGTH - 1), TOKENS[row, 1:]]
        np.testing.assert_allclose(dialog.log_probabilities, expected, atol=1e-4)
        np.testing.assert_allclose(dialog.keys, keys[row, :-1], atol=1e-4)


def test_nothing_leaks_between_dialogs(run):
    generator = np.random.default_rng(1)
    earlier = [generator.integers(4, 400, generator.integers(2, 40)) for _ in range(30)]
    others = [generator.integers(4, 400, len(row)) for row in earlier]
    after_some, after_others = (scored(run, [*rows, TOKENS[0]])[-1] for rows in (earlier, others))
    np.testing.assert_array_equal(after_some.keys, after_others.keys)
    np.testing.assert_allclose(after_some.keys, scored(run, TOKENS[:1])[0].keys, atol=1e-4)


def test_cached_reading_equals_uncached(run):
    log_probabilities, keys = one_pass(run, TOKENS)
    model, read = CachedModel(run.network, run.params, rows=3), np.zeros(3, int)
    for counts in [(5, 33, 0), (1, 1, 1), (0, 1, 1), (40, 2, 16), (1, 0, 1), (23, 33, 51)]:
        model.fork().read([[7, 8], [9], [10]])
        prediction = model.read([TOKENS[r, read[r] : read[r] + counts[r]] for r in range(3)])
        read += counts
        for row in np.flatnonzero(counts):
            expected = np.exp(log_probabilities[row, read[row] - 1])
            np.testing.assert_allclose(prediction.probabilities[row], expected, atol=1e-5)
            np.testing.assert_allclose(prediction.keys[row], keys[row, read[row] - 1], atol=1e-4)


def test_rows_that_were_set_aside_go_on_where_they_stopped(run, monkeypatch):
    monkeypatch.setattr(cached_model, "_FEWEST_ROWS", 1)
    _, keys = one_pass(run, TOKENS)
    model, read = CachedModel(run.network, run.params, rows=4), np.zeros(4, int)
    steps = ["1111", "0101", "0001", "0100", "1000", "0000", "1011", "0010", "0110", "1111"]
    for counts in np.array([list(step) for step in steps], int):
        model.fork().read([[7], [8], [9], [10]])
        model.fork().read([[], [], [], [10]])
        prediction = model.read([TOKENS[r % 3, read[r] :][: counts[r]] for r in range(4)])
        read += counts
        for row in np.flatnonzero(counts):
            expected = keys[row % 3, read[row] - 1]
            np.testing.assert_allclose(prediction.keys[row], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "millions"), [({}, 49), ({"width": 768, "inner": 3072, "pieces": 32_000}, 116)]
)
def test_the_papers_sizes(changes, millions):
    settings = replace(PRESETS["paper"], **changes)
    assert Network(settings, settings.pieces).size() // 10**6 == millions
