"""A Transformer-XL as the decoder's `Model`: a batch of conversations with a key-value cache."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from knn_lm.decoder import Prediction
from knn_lm.models.transformer_xl import Cache, Network

# Prompts are read in chunks of one size and replies a token at a time: two shapes to compile.
_CHUNK = 16
# With fewer rows than this, a step is no quicker: it waits for the weights.
_FEWEST_ROWS = 8


class CachedModel:
    """The batch is halved whenever half of it has nothing to read, and restored when it has.

    reading     rows in the cache     set aside
    0 1 2 3     0 1 2 3
    . 1 . 3     1 3                   0 1 2 3, as they were
    . . . 3     3                     that, and 1 3
    """

    def __init__(self, network: Network, params: hk.Params, rows: int) -> None:
        self._network, self._params = network, params
        self._cache, self._offsets = network.empty_cache(rows), _offsets(network, params)
        self._rows = list(range(rows))
        self._set_aside: tuple[tuple[list[int], Cache], ...] = ()

    def read(self, tokens: Sequence[Sequence[int]]) -> Prediction:
        network, longest = self._network, max(map(len, tokens))
        size = 1 if longest <= 1 else min(_CHUNK, network.settings.memory)
        widths = network.vocabulary, network.settings.width
        probabilities, keys = (np.zeros((len(tokens), width), np.float32) for width in widths)
        for start in range(0, longest, size):
            self._hold({row for row, unread in enumerate(tokens) if len(unread) > start})
            parts = [tokens[row][start : start + size] for row in self._rows]
            counts = np.array(list(map(len, parts)), np.int32)
            chunk = np.array([[*part, *[0] * (size - len(part))] for part in parts], np.int32)
            found, fresh = _predict(
                network, self._params, chunk, counts, self._cache, self._offsets
            )
            self._cache = _extended(self._cache, fresh)
            rows = np.array(self._rows)[counts > 0]
            probabilities[rows], keys[rows] = (np.asarray(array)[counts > 0] for array in found)
        return Prediction(probabilities, keys)

    def fork(self) -> "CachedModel":
        """An independent copy, to write a reply that this one should not remember."""
        forked = copy.copy(self)
        forked._cache = jax.tree.map(jnp.copy, self._cache)
        return forked

    def _hold(self, reading: set[int]) -> None:
        """Leaves these rows in the cache, and few others."""
        while not reading.issubset(self._rows):
            (rows, cache), self._set_aside = self._set_aside[-1], self._set_aside[:-1]
            self._cache = _replaced(cache, np.searchsorted(rows, self._rows), self._cache)
            self._rows = rows
        while (half := len(self._rows) // 2) >= max(len(reading), _FEWEST_ROWS):
            self._set_aside += ((self._rows, self._cache),)
            kept = sorted(sorted(self._rows, key=lambda row: row not in reading)[:half])
            self._cache = _taken(self._cache, np.searchsorted(self._rows, kept))
            self._rows = kept


@jax.jit
def _taken(cache: Cache, places: np.ndarray) -> Cache:
    return jax.tree.map(lambda array: array[places], cache)


@jax.jit
def _replaced(cache: Cache, places: np.ndarray, part: Cache) -> Cache:
    return jax.tree.map(lambda old, new: old.at[places].set(new), cache, part)


_offsets = jax.jit(Network.offsets, static_argnums=0)
# A program that both read the cache and wrote it would copy it, which takes half of a step.
_extended = jax.jit(Cache.extended, donate_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _predict(network: Network, params: hk.Params, *arguments: Any) -> tuple[Prediction, Cache]:
    output, fresh = network.chunk(params, *arguments)
    return Prediction(jax.nn.softmax(output.logits), output.keys), fresh
