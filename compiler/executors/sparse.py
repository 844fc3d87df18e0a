"""The sparse executor: one cached Numba kernel that takes the weights as data."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numba import njit

from compiler.errors import InputError
from compiler.executors.executor import Executor
from compiler.weights import Weights

if TYPE_CHECKING:
    from compiler.model import Model

_PACKED: WeakKeyDictionary[Weights, tuple[np.ndarray, ...]] = WeakKeyDictionary()


class SparseExecutor(Executor):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        weights = model.weights
        if weights not in _PACKED:
            _PACKED[weights] = _packed(weights)
        self._packed = _PACKED[weights]
        heads = [head for layer in weights.layers for head in layer.heads]
        size = sum(head.key.shape[1] + head.value.shape[1] for head in heads)
        self._cache = np.empty((size, weights.context), np.float32)
        self._x = np.zeros(weights.width, np.float32)
        self._next = 0

    def _consume(self, ids: list[int], residuals: np.ndarray | None) -> None:
        self._run(ids, -1, 0, residuals)

    def _generate(self, ids: list[int], stop: int, limit: int) -> None:
        self._run(ids, stop, limit, None)

    def _run(self, ids: list[int], stop: int, limit: int, residuals: np.ndarray | None) -> None:
        tokens = np.array([*ids, *[0] * limit], np.int64)
        out = np.empty((0, 0), np.float32) if residuals is None else residuals
        count, following, guard = _run(
            *self._packed,
            self._cache,
            self._x,
            tokens,
            len(self.ids),
            len(ids),
            stop,
            self._next,
            out,
        )
        if guard >= 0:
            self._rewind()
            raise InputError(self.model.symbols.guards[guard])
        self.ids += tokens[:count].tolist()
        self._next = following

    def _rewind(self) -> None:
        if self.ids:
            self._run([self.ids.pop()], -1, 0, None)

    def _prediction(self) -> int:
        return self._next

    def _residual(self) -> np.ndarray:
        return self._x.copy()


def _packed(weights: Weights) -> tuple[np.ndarray, ...]:
    matrices = [weights.token_embedding, weights.position_embedding]
    matrices += [weights.readout, weights.probes]
    matrices += [matrix for layer in weights.layers for matrix in layer.matrices()]
    table = np.array([(*matrix.shape, 0) for matrix in matrices])
    table[1:, 2] = np.cumsum(table[:-1, 0])
    counts = [np.bincount(matrix.rows, minlength=matrix.shape[0]) for matrix in matrices]
    return (
        table,
        np.concatenate([[0], *counts]).cumsum(),
        np.concatenate([matrix.columns for matrix in matrices]),
        np.concatenate([matrix.values for matrix in matrices]),
        np.array([len(layer.heads) for layer in weights.layers]),
    )


@njit(cache=True)
def _run(table, starts, columns, values, heads, cache, x, tokens, start, given, stop, best, out):  # type: ignore[no-untyped-def]
    def times(inputs, matrix):  # type: ignore[no-untyped-def]
        result = np.zeros(table[matrix, 1], np.float32)
        for row in range(table[matrix, 0]):
            if inputs[row] != 0:
                at = table[matrix, 2] + row
                for entry in range(starts[at], starts[at + 1]):
                    result[columns[entry]] += inputs[row] * values[entry]
        return result

    for count in range(len(tokens)):
        if count >= given:
            tokens[count] = best
        position = start + count
        x[:] = 0
        for at in (tokens[count], table[1, 2] + position):
            for entry in range(starts[at], starts[at + 1]):
                x[columns[entry]] += values[entry]
        matrix, place = 4, 0
        for head_count in heads:
            before = x.copy()
            for _ in range(head_count):
                query, key = times(before, matrix), times(before, matrix + 1)
                value = times(before, matrix + 2)
                scores = np.zeros(position + 1, np.float32)
                for slot in range(len(key)):
                    cache[place + slot, position] = key[slot]
                    if query[slot] != 0:
                        for j in range(position + 1):
                            scores[j] += query[slot] * cache[place + slot, j]
                place += len(key)
                for column in range(len(value)):
                    cache[place + column, position] = value[column]
                top, total, mixed = scores.max(), 0.0, np.zeros(len(value))
                for j in range(position + 1):
                    if scores[j] - top > -104:
                        share = np.exp(scores[j] - top)
                        total += share
                        for column in range(len(value)):
                            mixed[column] += share * cache[place + column, j]
                place += len(value)
                x += times((mixed / total).astype(np.float32), matrix + 3)
                matrix += 4
            x += times(np.maximum(times(x, matrix), np.float32(0)), matrix + 1)
            matrix += 2
        probes = times(x, 3)
        for guard in range(1, len(probes)):
            if position and not probes[guard] <= 0.5:
                return count, best, guard - 1
        for dimension in range(len(x) if len(out) else 0):
            out[count, dimension] = x[dimension]
        if count >= given - 1:
            best = times(x, 2).argmax()
        if count >= given and tokens[count] == stop:
            return count + 1, best, -1
    return len(tokens), best, -1
