"""A chat in which each turn is answered by the stored dialogs or by the script, never by both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from compiler.executors import Executor
from eliza.chat import Chat
from knn_lm import Decoding, Prediction, generate

if TYPE_CHECKING:
    from eliza.retrieval.bot import RetrievalBot

# The squared distance within which the dialogs answer; see docs/retrieval.md for how it was set.
DEFAULT_REACH = 1.0
_NEIGHBOURS, _TEMPERATURE = 16, 0.2
# A longer reply has most likely fallen into a loop, and the script answers in its place.
_LONGEST_REPLY = 128
_NEIGHBOURS_SHOWN = 3


@dataclass(frozen=True)
class Neighbour:
    """A stored word whose key was near, and the dialog and the reply that it is from."""

    word: str
    distance: float
    dialog: str
    reply: str


@dataclass(frozen=True)
class RetrievedWord:
    text: str
    neighbours: tuple[Neighbour, ...]


class RetrievalChat(Chat):
    """`retrieved` has the words that the dialogs supplied, by their position in `ids`.

    A retrieved turn writes no scratch token, so the script's cycles and memories stay as they were.
    """

    def __init__(self, source: RetrievalBot, executor: Executor, reach: float | None) -> None:
        super().__init__(source.bot, executor)
        self.retrieved: dict[int, RetrievedWord] = {}
        self._source = source
        # The compiled distribution is one-hot, so lambda is 1 or 0 for a whole turn.
        self._decoding = Decoding(
            weight=1,
            temperature=_TEMPERATURE,
            neighbours=_NEIGHBOURS,
            reach=DEFAULT_REACH if reach is None else reach,
            max_tokens=_LONGEST_REPLY,
        )

    def read(self, tokens: Sequence[Sequence[int]]) -> Prediction:
        """The compiled model, as the kNN-LM decoder wants it: a batch of one row."""
        source, (values,) = self._source, tokens
        ids = [token for value in values for token in source.token_ids(value)]
        if len(self.executor.ids) + len(ids) >= self.bot.model.weights.context:
            raise self._overflow(0)
        probabilities = np.zeros((1, source.first_piece + len(source.pieces)), np.float32)
        probabilities[0, self.executor.feed(ids)] = 1
        return Prediction(probabilities, source.keys(self.executor.residual[None]))

    def _answer(self, prompt: list[int]) -> tuple[list[bool], str]:
        source, end = self._source, self.tokenizer.end
        start = position = len(self.executor.ids) + len(prompt)
        (reply,) = generate(self, [prompt], end, source.datastore, self._decoding)
        if not (reply.retrieved and reply.ended):
            self.executor.truncate(start)
            return super()._answer([])
        self.executor.feed([end])
        for value, found in zip(reply.tokens, reply.neighbours, strict=False):
            nearest = list(zip(found.distances, found.entries, strict=True))[:_NEIGHBOURS_SHOWN]
            neighbours = tuple(self._neighbour(*pair) for pair in nearest if pair[1] >= 0)
            self.retrieved[position] = RetrievedWord(source.text(value).strip(), neighbours)
            position += len(source.token_ids(value))
        return [False] * (position + 1 - start), "".join(map(source.text, reply.tokens)).strip()

    def _neighbour(self, distance: float, entry: int) -> Neighbour:
        dialog, values, at = self._source.datastore.source(entry)
        ends = [i for i, value in enumerate(values) if value == self.tokenizer.end]
        begin, stop = (
            max((i + 1 for i in ends if i < at), default=0),
            min(i for i in ends if i >= at),
        )
        reply = "".join(map(self._source.text, values[begin:stop])).strip()
        return Neighbour(self._source.text(values[at]).strip(), float(distance), dialog, reply)
