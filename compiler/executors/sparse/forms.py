"""Batches of sparse linear forms, in which the analysis of the weights is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from compiler.backend.weights import Matrix


@dataclass(frozen=True)
class Forms:
    """`count` sums. Term `i` adds `weights[i]` times input `sources[i]` to sum `targets[i]`."""

    count: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(matrix: Matrix) -> Forms:
        """The columns of a matrix."""
        indices = matrix.rows.astype(np.int64), matrix.columns.astype(np.int64)
        return Forms(matrix.shape[1], *indices, matrix.values.astype(float))

    @staticmethod
    def zeros(count: int) -> Forms:
        return Forms(count, np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    @staticmethod
    def added(parts: Sequence[Forms]) -> Forms:
        """The elementwise sum. Shorter batches count as ending in zeros."""
        return Forms(
            max(part.count for part in parts),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.targets for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def __mul__(self, factors: np.ndarray | float) -> Forms:
        """Each form times its own factor, or all times one."""
        scale = np.broadcast_to(factors, self.count)[self.targets]
        return Forms(self.count, self.sources, self.targets, self.weights * scale).where(scale != 0)

    def where(self, kept: np.ndarray) -> Forms:
        """Only some of the terms."""
        return Forms(self.count, self.sources[kept], self.targets[kept], self.weights[kept])

    def moved(self, places: np.ndarray, count: int) -> Forms:
        """Form `i` added to place `places[i]` of a new batch, or dropped if there is none."""
        targets = places[self.targets]
        inside = (targets >= 0) & (targets < count)
        return Forms(count, self.sources, targets, self.weights).where(inside)

    def chosen(self, kept: np.ndarray) -> Forms:
        """Only some of the forms."""
        return self.moved(np.where(kept, np.cumsum(kept) - 1, -1), int(kept.sum()))

    def reading(self, inputs: np.ndarray) -> Forms:
        """The same forms, with input `i` renamed `inputs[i]`."""
        return Forms(self.count, inputs[self.sources], self.targets, self.weights)

    def transposed(self, inputs: int) -> Forms:
        """For each of so many inputs, its weights in these forms."""
        return Forms(inputs, self.targets, self.sources, self.weights)

    def spelled(self) -> list[bytes]:
        """Each form as bytes, which are equal only for equal forms."""
        terms = np.column_stack([self.sources, self.weights])
        spelling = terms[np.lexsort((self.sources, self.targets))].tobytes()
        ends = np.bincount(self.targets, minlength=self.count).cumsum() * terms.strides[0]
        return [spelling[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def collected(self) -> Forms:
        """With one term for each input of a form, and none that is zero."""
        pairs, places = np.unique(self.sources * self.count + self.targets, return_inverse=True)
        sources, targets = np.divmod(pairs, self.count)
        weights = np.bincount(places, self.weights)
        return Forms(self.count, sources, targets, weights).where(weights != 0)

    def totals(self, terms: np.ndarray) -> np.ndarray:
        """For each form, the sum of a number given for each of its terms."""
        return np.bincount(self.targets, terms, self.count)

    def at(self, inputs: np.ndarray) -> np.ndarray:
        return self.totals(self.weights * inputs[self.sources])
