"""Transformer-XL (Dai et al., 2019) in Haiku, with layer norm before each sub-layer.

Every token attends to itself and to the `memory` tokens before it in its own dialog, wherever
the segment boundaries fall. So one long pass, segments with memory and cached decoding all
compute one function.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from knn_lm.models.settings import Settings

Memory = list[jax.Array]
"""Each layer's input at the last tokens of the previous segment: [lanes, memory, width]."""


class Cache(NamedTuple):
    """Decoding state. Position p of a row lives in slot p mod `memory`."""

    keys: list[jax.Array]
    """For each layer, [rows, heads, memory, head size]; `values` likewise."""
    values: list[jax.Array]
    lengths: jax.Array
    """The number of tokens that each row has read."""

    def extended(self, chunk: "Cache") -> "Cache":
        """With the first `lengths` of the keys and values of a `chunk` that follows."""
        rows, heads, span, _ = self.keys[0].shape
        places = jnp.arange(chunk.keys[0].shape[2])
        # Padding is sent past the last slot, where writes are dropped.
        slots = (self.lengths[:, None] + places) % span
        slots = jnp.where(places < chunk.lengths[:, None], slots, span)
        where = jnp.arange(rows)[:, None, None], jnp.arange(heads)[:, None], slots[:, None]
        keys, values = jax.tree.map(
            lambda old, new: old.at[where].set(new, mode="drop"), self[:2], chunk[:2]
        )
        return Cache(keys, values, self.lengths + chunk.lengths)


class Output(NamedTuple):
    logits: jax.Array
    keys: jax.Array
    """The datastore's keys: the input to the last feed-forward block."""


class Block(hk.Module):
    def __init__(self, settings: Settings, dropout: float, name: str) -> None:
        super().__init__(name)
        self.settings, self.dropout = settings, dropout
        linear = functools.partial(hk.Linear, w_init=_initializer(settings))
        self.query, self.key, self.value, self.relative, self.merge = (
            linear(settings.width, with_bias=False, name=name)
            for name in ("query", "key", "value", "relative", "merge")
        )
        self.expand = linear(settings.inner, name="expand")
        self.contract = linear(settings.width, name="contract")
        self.attention_norm = _layer_norm("attention_norm")
        self.feed_forward_norm = _layer_norm("feed_forward_norm")
        shape = [settings.heads, 1, settings.width // settings.heads]
        self.content_bias = hk.get_parameter("content_bias", shape, init=jnp.zeros)
        self.position_bias = hk.get_parameter("position_bias", shape, init=jnp.zeros)

    def over_memory(self, hidden: jax.Array, memory: jax.Array, visible: jax.Array) -> jax.Array:
        """Attention over [memory, segment], whose keys and values are projected afresh."""
        context = self.attention_norm(jnp.concatenate([memory, hidden], axis=1))
        for_content, by_distance = self._queries(context[:, memory.shape[1] :], self.offsets())
        scores = for_content @ self._heads(self.key(context)).mT + _shift(by_distance[..., ::-1])
        return self._merged(_weights(scores, visible) @ self._heads(self.value(context)))

    def over_cache(
        self,
        hidden: jax.Array,
        cached: tuple[jax.Array, jax.Array],
        offsets: jax.Array,
        distances: jax.Array,
        visible: jax.Array,
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Attention over [cache, chunk], and the chunk's keys and values."""
        normed = self.attention_norm(hidden)
        for_content, by_distance = self._queries(normed, offsets)
        keys, values = self._heads(self.key(normed)), self._heads(self.value(normed))
        scores = jnp.concatenate([for_content @ cached[0].mT, for_content @ keys.mT], axis=-1)
        scores += jnp.take_along_axis(by_distance, distances[:, None], axis=-1, mode="clip")
        on_cache, on_chunk = jnp.split(_weights(scores, visible), [self.settings.memory], axis=-1)
        return self._merged(on_cache @ cached[1] + on_chunk @ values), keys, values

    def feed_forward(self, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The next hidden states, and the feed-forward block's input."""
        normed = self.feed_forward_norm(hidden)
        change = self.contract(jax.nn.relu(self.expand(normed)))
        return hidden + _dropped(change, self.dropout), normed

    def offsets(self) -> jax.Array:
        """Each head's keys for the distances 0 to `memory`."""
        return self._heads(self.relative(_sinusoids(self.settings))[None])[0]

    def _queries(self, normed: jax.Array, offsets: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Queries for the keys, and each token's score for the distances 0 to `memory`."""
        queries = self._heads(self.query(normed))
        scale = queries.shape[-1] ** -0.5
        by_distance = jnp.einsum("bhtd,hrd->bhtr", (queries + self.position_bias) * scale, offsets)
        return (queries + self.content_bias) * scale, by_distance

    def _heads(self, states: jax.Array) -> jax.Array:
        return states.reshape(*states.shape[:2], self.settings.heads, -1).swapaxes(1, 2)

    def _merged(self, heads: jax.Array) -> jax.Array:
        rows, _, length, _ = heads.shape
        return _dropped(self.merge(heads.swapaxes(1, 2).reshape(rows, length, -1)), self.dropout)


class TransformerXL(hk.Module):
    def __init__(self, settings: Settings, vocabulary: int, dropout: float) -> None:
        super().__init__("model")
        self.settings, self.dropout = settings, dropout
        shape = [vocabulary, settings.width]
        self.embedding = hk.get_parameter("embedding", shape, init=_initializer(settings))
        self.output_bias = hk.get_parameter("output_bias", [vocabulary], init=jnp.zeros)
        self.blocks = [Block(settings, dropout, f"block_{n}") for n in range(settings.layers)]
        self.output_norm = _layer_norm("output_norm")

    def segment(
        self, tokens: jax.Array, positions: jax.Array, memory: Memory
    ) -> tuple[Output, Memory]:
        """Reads [lanes, length] tokens, given each one's position in its dialog."""
        span, length = self.settings.memory, tokens.shape[1]
        distances = span + jnp.arange(length)[:, None] - jnp.arange(span + length)
        # Looking back no further than the dialog's first token is what resets the memory.
        visible = (distances >= 0) & (distances <= jnp.clip(positions, 0, span)[..., None])
        hidden, next_memory = self._embedded(tokens), []
        for block, earlier in zip(self.blocks, memory, strict=True):
            remembered = jnp.concatenate([earlier, hidden], axis=1)[:, -span:]
            next_memory.append(jax.lax.stop_gradient(remembered))
            hidden, keys = block.feed_forward(hidden + block.over_memory(hidden, earlier, visible))
        return Output(self._logits(hidden), keys), next_memory

    def offsets(self) -> list[jax.Array]:
        return [block.offsets() for block in self.blocks]

    def chunk(
        self, tokens: jax.Array, counts: jax.Array, cache: Cache, offsets: list[jax.Array]
    ) -> tuple[Output, Cache]:
        """Reads the first `counts` of each row's tokens, at most `memory`, and predicts one.

        It returns their own keys and values, for `cache.extended`.
        """
        span, (rows, length) = self.settings.memory, tokens.shape
        positions = cache.lengths[:, None] + jnp.arange(length)
        newest = cache.lengths[:, None] - 1
        in_slots = newest - (newest - jnp.arange(span)) % span
        attended = jnp.concatenate([in_slots, positions], axis=1)[:, None]
        distances = positions[..., None] - attended
        visible = (attended >= 0) & (distances >= 0) & (distances <= span)
        hidden, fresh = self._embedded(tokens), Cache([], [], counts)
        for layer, block in enumerate(self.blocks):
            cached = cache.keys[layer], cache.values[layer]
            attention, own_keys, own_values = block.over_cache(
                hidden, cached, offsets[layer], distances, visible
            )
            fresh.keys.append(own_keys)
            fresh.values.append(own_values)
            hidden, keys = block.feed_forward(hidden + attention)
        last = jnp.arange(rows), counts - 1
        return Output(self._logits(hidden[last]), keys[last]), fresh

    def _embedded(self, tokens: jax.Array) -> jax.Array:
        return _dropped(self.embedding[tokens] * self.settings.width**0.5, self.dropout)

    def _logits(self, hidden: jax.Array) -> jax.Array:
        return self.output_norm(hidden) @ self.embedding.T + self.output_bias


class Network(NamedTuple):
    """`TransformerXL` as pure functions. Hashable, so that `jax.jit` can take it as static."""

    settings: Settings
    vocabulary: int

    def initial_params(self, key: jax.Array) -> hk.Params:
        token = jnp.zeros((1, 1), jnp.int32)
        return self._transformed("segment").init(key, token, token, self.empty_memory(1))

    def shapes(self) -> hk.Params:
        return jax.eval_shape(self.initial_params, jax.random.key(0))

    def size(self) -> int:
        """The number of weights."""
        return sum(leaf.size for leaf in jax.tree.leaves(self.shapes()))

    def empty_memory(self, lanes: int) -> Memory:
        shape = (lanes, self.settings.memory, self.settings.width)
        return [jnp.zeros(shape) for _ in range(self.settings.layers)]

    def empty_cache(self, rows: int) -> Cache:
        heads, layers = self.settings.heads, range(self.settings.layers)
        shape = (rows, heads, self.settings.memory, self.settings.width // heads)
        keys, values = ([jnp.zeros(shape) for _ in layers] for _ in range(2))
        return Cache(keys, values, jnp.zeros(rows, jnp.int32))

    def segment(
        self,
        params: hk.Params,
        tokens: jax.typing.ArrayLike,
        positions: jax.typing.ArrayLike,
        memory: Memory,
        dropout_key: jax.Array | None = None,
    ) -> tuple[Output, Memory]:
        dropout = 0.0 if dropout_key is None else self.settings.dropout
        apply = self._transformed("segment", dropout).apply
        return apply(params, dropout_key, tokens, positions, memory)

    def offsets(self, params: hk.Params) -> list[jax.Array]:
        return self._transformed("offsets").apply(params, None)

    def chunk(self, params: hk.Params, *arguments: Any) -> tuple[Output, Cache]:
        return self._transformed("chunk").apply(params, None, *arguments)

    def _transformed(self, method: str, dropout: float = 0.0) -> hk.Transformed:
        def call(*arguments: Any) -> Any:
            bound: Callable[..., Any] = getattr(TransformerXL(*self, dropout), method)
            return bound(*arguments)

        return hk.transform(call)


def _initializer(settings: Settings) -> hk.initializers.Initializer:
    # At the customary 0.02, narrow models are slow to learn to copy a name from the user's turn.
    return hk.initializers.TruncatedNormal(0.7 / settings.width**0.5)


def _layer_norm(name: str) -> hk.LayerNorm:
    return hk.LayerNorm(-1, create_scale=True, create_offset=True, name=name)


def _dropped(states: jax.Array, rate: float) -> jax.Array:
    return hk.dropout(hk.next_rng_key(), rate, states) if rate else states


def _weights(scores: jax.Array, visible: jax.Array) -> jax.Array:
    return jax.nn.softmax(jnp.where(visible[:, None], scores, -jnp.inf))


def _sinusoids(settings: Settings) -> jax.Array:
    frequencies = 10_000.0 ** (-np.arange(0, settings.width, 2) / settings.width)
    angles = np.outer(np.arange(settings.memory + 1), frequencies)
    return jnp.asarray(np.hstack([np.sin(angles), np.cos(angles)]), jnp.float32)


def _shift(scores: jax.Array) -> jax.Array:
    """Moves row t of [length, span + 1] right by t, into [length, span + length].

    Read back with rows one shorter than they were padded to, each row starts one place later.
    """
    *batch, length, distances = scores.shape
    padded = jnp.pad(scores, [(0, 0)] * (scores.ndim - 1) + [(0, length)])
    return padded.reshape(*batch, -1)[..., :-length].reshape(*batch, length, distances + length - 1)
