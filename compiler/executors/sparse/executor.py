"""The Python side of the sparse executor."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from compiler.backend.labelled import LabelledWeights
from compiler.backend.weights import Weights
from compiler.executors.executor import Executor, misplaced_bos
from compiler.executors.sparse import kernel
from compiler.executors.sparse.network import Network, analyse
from compiler.executors.sparse.state import State, empty_state, snapshot, with_room

_NETWORKS: WeakKeyDictionary[Weights, Network] = WeakKeyDictionary()
_KERNELS: WeakKeyDictionary[Weights, Callable[..., int]] = WeakKeyDictionary()
_NO_RESIDUALS = np.zeros((0, 0), np.float32)


class SparseExecutor(Executor):
    """It keeps nothing for each position, so to go back it replays tokens.

    Where a replay ends it takes a snapshot, from which the next one starts if it can.
    """

    def __init__(self, model: LabelledWeights) -> None:
        super().__init__(model)
        weights, bos = model.weights, model.input_encoder.bos_encoding
        assert bos is not None
        if weights not in _NETWORKS or _NETWORKS[weights].bos != bos:
            _NETWORKS[weights] = analyse(weights, bos)
        self.network = _NETWORKS[weights]
        self._tokens = np.empty(weights.context, np.uint32)
        self._state: State | None = empty_state(self.network)
        self._snapshot: State | None = None

    @property
    def state(self) -> State:
        """The kernel's state after `ids`."""
        if self._state is None:
            start = snapshot(self._snapshot) if self._snapshot else empty_state(self.network)
            self._state = self._advanced(start, len(self.ids), -1, 0, _NO_RESIDUALS)
            self._snapshot = snapshot(self._state)
        return self._state

    def _consume(self, ids: list[int], residuals: np.ndarray | None) -> None:
        self._run(ids, -1, 0, _NO_RESIDUALS if residuals is None else residuals)

    def _generate(self, ids: list[int], stop: int, limit: int) -> None:
        self._run(ids, stop, limit, _NO_RESIDUALS)

    def _rewind(self) -> None:
        self._state = None
        if self._snapshot and self._snapshot.counters["length"][0] > len(self.ids):
            self._snapshot = None

    def _prediction(self) -> int:
        return int(self.state.counters["prediction"][0])

    def _residual(self) -> np.ndarray:
        return self.state.values[self.network.residual]

    def _run(self, ids: list[int], stop: int, limit: int, residuals: np.ndarray) -> None:
        before, given = len(self.ids), len(self.ids) + len(ids)
        # After an error or Ctrl-C the state would be ahead of `ids`, so it is dropped.
        state, self._state = self.state, None
        self._tokens[before:given] = ids
        state = self._advanced(state, given, stop, limit, residuals)
        self.ids += self._tokens[before : state.counters["length"][0]].tolist()
        self._state = state

    def _advanced(
        self, state: State, given: int, stop: int, limit: int, residuals: np.ndarray
    ) -> State:
        weights, work = self.model.weights, (self._tokens, given, given + limit, stop, residuals)
        if not (run := _KERNELS.get(weights)):
            run = _KERNELS[weights] = kernel.typed(self.network, state, *work)
        while True:
            outcome = run(self.network, state, *work)
            if outcome == kernel.DONE:
                return state
            if outcome == kernel.WROTE_BOS:
                raise misplaced_bos(self.model)
            if outcome != kernel.NEEDS_ROOM:
                raise self.model.refusal(outcome)
            state = with_room(state, self.network)
