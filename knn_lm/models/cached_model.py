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


class CachedModel:
    def __init__(self, network: Network, params: hk.Params, rows: int) -> None:
        self._network, self._params = network, params
        self._cache, self._offsets = network.empty_cache(rows), _offsets(network, params)

    def read(self, tokens: Sequence[Sequence[int]]) -> Prediction:
        longest = max(1, *map(len, tokens))
        size = 1 if longest == 1 else min(_CHUNK, self._network.settings.memory)
        # Chunks are counted from each row's end, so that the last one predicts for every row.
        for after in reversed(range(0, longest, size)):
            chunk, counts = np.zeros((len(tokens), size), np.int32), np.zeros(len(tokens), np.int32)
            for row, unread in enumerate(tokens):
                stop = max(0, len(unread) - after)
                counts[row] = min(size, stop)
                chunk[row, : counts[row]] = unread[stop - counts[row] : stop]
            prediction, fresh = _predict(
                self._network, self._params, chunk, counts, self._cache, self._offsets
            )
            self._cache = _extended(self._cache, fresh)
        return prediction

    def fork(self) -> "CachedModel":
        """An independent copy, to write a reply that this one should not remember."""
        forked = copy.copy(self)
        forked._cache = jax.tree.map(jnp.copy, self._cache)
        return forked


_offsets = jax.jit(Network.offsets, static_argnums=0)
# A program that both read the cache and wrote it would copy it, which takes half of a step.
_extended = jax.jit(Cache.extended, donate_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _predict(network: Network, params: hk.Params, *arguments: Any) -> tuple[Prediction, Cache]:
    output, fresh = network.chunk(params, *arguments)
    return Prediction(jax.nn.softmax(output.logits), output.keys), fresh
