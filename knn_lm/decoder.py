"""The kNN-LM decoder: p = lambda * p_kNN + (1 - lambda) * p_model, for any `Model`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from knn_lm.store.datastore import MAX_NEIGHBOURS, Datastore, Neighbours


class Prediction(NamedTuple):
    probabilities: np.ndarray | jax.Array
    """[rows, vocabulary], for each row's next token."""
    keys: np.ndarray | jax.Array
    """[rows, width], to search the datastore with."""


class Model(Protocol):
    """A batch of conversations in progress, which remembers what it has read."""

    def read(self, tokens: Sequence[Sequence[int]]) -> Prediction:
        """Appends tokens to each row. A row given none stays as it is, and its result is unused."""


@dataclass(frozen=True)
class Decoding:
    """How `generate` mixes the model with the neighbours, and chooses a token."""

    weight: float = 0.5
    """Lambda: the neighbours' share of the mixture."""
    temperature: float = 1.0
    """Divides the squared distances."""
    neighbours: int = 16
    """How many to retrieve for each token."""
    reach: float = math.inf
    """If a reply's first key has no neighbour this near, lambda is 0 for the whole reply."""
    sampling: float = 0.0
    """The temperature at which to sample from the mixture; 0 is greedy."""
    max_tokens: int = 128
    """The longest reply that is written token by token."""
    falloff: float = math.inf
    """Lambda is `weight` times exp(-d / falloff), where the nearest neighbour is at distance d."""

    def __post_init__(self) -> None:
        for holds, rule in [
            (0 <= self.weight <= 1, "lambda must be from 0 to 1"),
            (1e-6 <= self.temperature <= 1e12, "the temperature must be from 1e-6 to 1e12"),
            (1 <= self.neighbours <= MAX_NEIGHBOURS, f"k must be from 1 to {MAX_NEIGHBOURS:,}"),
            (self.reach >= 0, "the reach must not be negative"),
            (self.falloff >= 1e-6, "the falloff must be from 1e-6 up"),
            (0 <= self.sampling <= 1e6, "the sampling temperature must be from 0 to 1e6"),
        ]:
            if not holds:
                raise ValueError(rule)


@dataclass
class Reply:
    tokens: list[int] = field(default_factory=list)
    """Without the end token."""
    ended: bool = False
    """False if `max_tokens` cut the reply short."""
    retrieved: bool = False
    """Whether lambda was above 0 for this reply."""
    neighbours: list[Neighbours] = field(default_factory=list)
    """Arrays of [k] for each token, the end token too; out of reach, for the first alone."""
    key: np.ndarray | None = None
    """The key before its first token, if that was searched for."""


def generate(
    model: Model,
    prompts: Sequence[Sequence[int]],
    end: int,
    datastore: Datastore | None,
    decoding: Decoding,
    generator: np.random.Generator | None = None,
) -> list[Reply]:
    """Reads each row's prompt and writes its reply. A row with an empty prompt sits out.

    Afterwards the model has read each reply's `tokens`: its next prompt starts with `end`.

    Args:
        model: The conversations, one a row.
        prompts: For each row, the tokens that it has not yet read.
        end: The token that ends a reply.
        datastore: Where to find neighbours, or None for the model alone.
        decoding: How to mix and choose.
        generator: The source of randomness, if `decoding` samples.
    """
    generator = generator or np.random.default_rng()
    replies = [Reply() for _ in prompts]
    writing = np.array([len(prompt) > 0 for prompt in prompts])
    weights = np.where(writing, decoding.weight if datastore else 0, 0).astype(np.float32)
    prediction = model.read(prompts)
    for step in range(decoding.max_tokens):
        probabilities = prediction.probabilities
        if datastore and len(rows := np.flatnonzero(writing & (weights > 0))):
            found = _search(datastore, prediction, rows, decoding.neighbours)
            if step == 0:
                weights[found.distances[:, 0] > decoding.reach] = 0
                for row, key in zip(rows, np.asarray(prediction.keys)[rows], strict=True):
                    replies[row].key = key
            for row in rows:
                replies[row].retrieved = bool(weights[row] > 0)
                replies[row].neighbours.append(Neighbours(*(array[row].copy() for array in found)))
            nearer = weights * nearness(found.distances, decoding.falloff)
            probabilities = mix(
                probabilities, found.distances, found.values, nearer, decoding.temperature
            )
        if decoding.sampling:
            tokens = _sample(probabilities, decoding.sampling, generator.integers(2**31)).tolist()
        else:  # On a CPU, NumPy's argmax is ten times as fast as JAX's.
            tokens = np.asarray(probabilities).argmax(axis=-1).tolist()
        for row in np.flatnonzero(writing):
            if tokens[row] == end:
                replies[row].ended, writing[row] = True, False
            else:
                replies[row].tokens.append(tokens[row])
        if not writing.any():
            break
        prediction = model.read([[t] if on else [] for t, on in zip(tokens, writing, strict=True)])
    return replies


def recite(
    model: Model, prompt: Sequence[int], tokens: Sequence[int], datastore: Datastore, k: int
) -> Reply:
    """Has a model of one row read a given reply, and finds `k` neighbours as `generate` would."""
    keys = np.vstack([model.read([unread]).keys for unread in [prompt, *([t] for t in tokens)]])
    neighbours = list(map(Neighbours, *datastore.search(keys.astype(np.float32), k)))
    return Reply(list(tokens), ended=True, retrieved=True, neighbours=neighbours, key=keys[0])


def nearness(distances: np.ndarray, falloff: float) -> np.ndarray:
    """For each row, the share of lambda that its nearest neighbour earns."""
    return np.exp(-np.nan_to_num(distances[:, 0], posinf=0).clip(0) / falloff)


@jax.jit
def neighbour_shares(distances: ArrayLike, temperature: float) -> jax.Array:
    """Softmax over negative distances. Unfilled places get 0."""
    scores = -jnp.asarray(distances) / temperature
    return jax.nn.softmax(scores, where=jnp.isfinite(distances))


@jax.jit
def mix(
    probabilities: ArrayLike,
    distances: ArrayLike,
    values: ArrayLike,
    weights: ArrayLike,
    temperature: float,
) -> jax.Array:
    """Each row's mixture, with its own lambda. A row without neighbours is the model's alone."""
    shares = neighbour_shares(distances, temperature)
    rows = jnp.arange(len(shares))[:, None]
    by_token = jnp.zeros_like(probabilities, jnp.float32).at[rows, values].add(shares)
    weight = jnp.where(shares.any(axis=1), weights, 0)[:, None]
    return weight * by_token + (1 - weight) * probabilities


@jax.jit
def _sample(probabilities: ArrayLike, temperature: float, seed: int) -> jax.Array:
    return jax.random.categorical(jax.random.key(seed), jnp.log(probabilities) / temperature)


def _search(datastore: Datastore, prediction: Prediction, rows: np.ndarray, k: int) -> Neighbours:
    """Searches for some rows only, but keeps the batch's shape, so that `mix` compiles once."""
    found = datastore.search(np.asarray(prediction.keys, np.float32)[rows], k)
    batch, vocabulary = prediction.probabilities.shape
    if found.values.max() >= vocabulary or found.values.min() < 0:
        raise ValueError(f"{datastore.folder}: holds tokens outside the model's {vocabulary:,}")
    spread = []
    for array, unfilled in zip(found, [np.inf, 0, -1], strict=True):
        spread.append(np.full((batch, array.shape[1]), unfilled, array.dtype))
        spread[-1][rows] = array
    return Neighbours(*spread)
