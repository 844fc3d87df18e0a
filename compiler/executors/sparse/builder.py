"""Numbers the nodes of a network, and follows which node holds each residual dimension."""

import numpy as np
from numpy.typing import ArrayLike

from compiler.backend.weights import Weights
from compiler.executors.sparse.forms import Forms
from compiler.executors.sparse.lanes import BLOCK

# The nodes of a stage read earlier stages only. Each is its sum or, in a stage of ReLU units, that
# kept between zero and its ceiling. A stage with heads, `first_head` to `end_head`, holds their
# inputs and outputs, and they settle it.
STAGE = np.dtype([(name, "u4") for name in ("start", "end", "is_relu", "first_head", "end_head")])
_MAX_NODES = 2**24
# Past so many numbers, `by_position` would take more memory than its shortcuts are worth.
_MOST_TABULATED = 2**22


class Builder:
    """Starts with the stage of the embeddings. Node 0 is zero for ever.

    For each dimension as it now stands, `nodes` is its node, `levels` its value if that is the
    same at every token but the first (else NaN), and `positional` whether position decides it.
    """

    def __init__(self, weights: Weights, bos: int) -> None:
        tokens, positions = weights.token_embedding, weights.position_embedding
        by_token = Forms.of(tokens)
        first, words = by_token.where(tokens.rows == bos), by_token.where(tokens.rows != bos)
        self.levels = np.zeros(weights.width)
        self.levels[words.targets] = words.weights
        self._at_first, self._at_others = first.totals(first.weights), self.levels.copy()
        self._positions, self.context = Forms.of(positions), weights.context
        agreeing = words.totals(words.weights == self.levels[words.targets])
        unused = words.totals(words.weights != 0) == 0
        self.positional = unused | (agreeing == tokens.shape[0] - 1)
        self.levels[~self.positional] = self.levels[positions.columns] = np.nan

        embedded = np.zeros(weights.width, bool)
        embedded[tokens.columns] = embedded[positions.columns] = True
        self.nodes = np.cumsum(embedded) * embedded
        self.size = 1 + int(embedded.sum())
        self.stages: list[tuple[int, int, bool, int, int]] = []
        self.ceilings: list[np.ndarray] = []
        self._forms = [Forms.zeros(0)]
        self.end_stage()

    @property
    def forms(self) -> Forms:
        """The sum of every node so far."""
        return Forms.added([*self._forms, Forms.zeros(self.size)])

    @property
    def constants(self) -> np.ndarray:
        """The `levels` of the dimensions that are zero at the first token, and 0 for the rest."""
        return np.where(self._at_first == 0, np.nan_to_num(self.levels), 0)

    def by_position(self, forms: Forms) -> np.ndarray | None:
        """The [forms, context] values, if the position decides them and they are not too many."""
        is_read = np.bincount(forms.sources, minlength=len(self.nodes)) > 0
        too_many = self.context * max(is_read.sum(), forms.count) > _MOST_TABULATED
        if too_many or not self.positional[is_read].all():
            return None
        embedded = self._positions.where(is_read[self._positions.targets]).chosen(is_read)
        at_first, at_others = self._at_first[is_read, None], self._at_others[is_read, None]
        stream = np.where(np.arange(self.context), at_others, at_first)
        stream[embedded.targets, embedded.sources] += embedded.weights
        matrix = np.zeros((forms.count, len(stream)))
        np.add.at(matrix, (forms.targets, is_read.cumsum()[forms.sources] - 1), forms.weights)
        return (matrix @ stream.astype(np.float32)).astype(np.float32).astype(float)

    def add(self, forms: Forms) -> int:
        """Makes a node of each form over nodes, and returns the first."""
        first = self.size
        self.size += forms.count
        if self.size > _MAX_NODES:
            raise ValueError(f"the model has more than {_MAX_NODES:,} units and dimensions")
        self._forms.append(Forms(self.size, forms.sources, forms.targets + first, forms.weights))
        return first

    def read(self, forms: Forms) -> int:
        """Makes a node of each form over dimensions, and returns the first."""
        return self.add(forms.reading(self.nodes))

    def write(self, update: Forms) -> None:
        """Adds a form over nodes to each dimension, as one stage."""
        written = update.totals(np.ones(len(update.targets))) > 0
        kept = np.flatnonzero(written & (self.nodes > 0))
        sums = Forms.added(
            [update, Forms(update.count, self.nodes[kept], kept, np.ones(len(kept)))]
        )
        # A dimension that only copies a node needs none of its own.
        copies = (np.bincount(sums.targets)[sums.targets] == 1) & (sums.weights == 1)
        self.nodes[sums.targets[copies]] = sums.sources[copies]
        self.levels[written], self.positional[written] = np.nan, False
        written[sums.targets[copies]] = False
        self.nodes[written] = self.add(sums.chosen(written)) + np.arange(written.sum())
        self.end_stage()

    def end_stage(self, heads: range = range(0), ceilings: ArrayLike = ()) -> None:
        """With `ceilings`, one for each node, it is a stage of ReLU units."""
        start = self.stages[-1][1] if self.stages else 0
        self.size += -self.size % BLOCK
        if self.size > start:
            self.stages.append((start, self.size, np.size(ceilings) > 0, heads.start, heads.stop))
            unclipped = np.full(self.size - start - np.size(ceilings), np.inf)
            self.ceilings.append(np.append(ceilings, unclipped))
