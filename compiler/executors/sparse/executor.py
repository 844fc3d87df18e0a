"""The Python side of the sparse executor."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from compiler.errors import InputError
from compiler.executors.executor import Executor, misplaced_bos
from compiler.executors.sparse import kernel
from compiler.executors.sparse.network import Network, analyse
from compiler.executors.sparse.state import empty_state, with_room
from compiler.weights import Weights

if TYPE_CHECKING:
    from compiler.model import Model

_NETWORKS: WeakKeyDictionary[Weights, Network] = WeakKeyDictionary()
_NO_RESIDUALS = np.zeros((0, 0), np.float32)


class SparseExecutor(Executor):
    """It keeps nothing for each position, so after `truncate` it replays the tokens that remain."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        weights, bos = model.weights, model.input_encoder.bos_encoding
        assert bos is not None
        if weights not in _NETWORKS or _NETWORKS[weights].bos != bos:
            _NETWORKS[weights] = analyse(weights, bos)
        self.network = _NETWORKS[weights]
        self.state = empty_state(self.network)
        self._tokens = np.empty(weights.context, np.uint32)

    def _consume(self, ids: list[int], residuals: np.ndarray | None) -> None:
        self._run(ids, -1, 0, _NO_RESIDUALS if residuals is None else residuals)

    def _generate(self, ids: list[int], stop: int, limit: int) -> None:
        self._run(ids, stop, limit, _NO_RESIDUALS)

    def _rewind(self) -> None:
        self.state = empty_state(self.network)

    def _prediction(self) -> int:
        return int(self.state.counters["prediction"][0])

    def _residual(self) -> np.ndarray:
        self._consume([], None)
        return self.state.values[self.network.residual]

    def _run(self, ids: list[int], stop: int, limit: int, residuals: np.ndarray) -> None:
        before, given = len(self.ids), len(self.ids) + len(ids)
        self._tokens[before:given] = ids
        arguments = self._tokens, given, given + limit, stop, residuals
        try:
            while (outcome := self._call(*arguments)) == kernel.NEEDS_ROOM:
                self.state = with_room(self.state, self.network)
            if outcome == kernel.WROTE_BOS:
                raise misplaced_bos(self.model)
            if outcome != kernel.DONE:
                raise InputError(self.model.symbols.guards[outcome])
            self.ids += self._tokens[before : self.state.counters["length"][0]].tolist()
        except BaseException:
            # Also after Ctrl-C, the state must not be ahead of `ids`.
            self._rewind()
            raise

    def _call(self, *arguments: object) -> int:
        try:
            return kernel.run(self.network, self.state, *arguments)
        except OSError:
            # The kernel was compiled, and only saving it failed.
            return kernel.run(self.network, self.state, *arguments)
