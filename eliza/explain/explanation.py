"""What there is to say about one turn. Positions are those of `chat.run`, which leave out BOS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from eliza.retrieval.chat import Neighbour


@dataclass(frozen=True)
class Word:
    """A token. `source` is the position that it was copied from, and `origin` where that began.

    It began as the input word at the position `typed`, or on the script's `line`, or both if the
    script substituted it. A retrieved word has `neighbours` instead.
    """

    position: int
    text: str
    origin: str
    source: int | None = None
    typed: int | None = None
    line: int | None = None
    neighbours: tuple[Neighbour, ...] = ()


@dataclass(frozen=True)
class Group:
    """One element of a pattern, and the words that it matched."""

    element: str
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Step:
    """One thing that the model did, decided at the token at `position`.

    A "match" or a "recall" uses `reassemblies[place]`, and a "store" queues the text for later.
    A "link" and an "excuse" are what follows when none of the key's patterns matches.
    """

    kind: Literal["match", "store", "recall", "link", "excuse"]
    position: int
    key: str
    summary: str
    groups: tuple[Group, ...] = ()
    reassemblies: tuple[str, ...] = ()
    place: int = 0
    line: int | None = None


@dataclass(frozen=True)
class Memory:
    """A text that waits in the queue, and the turn in which it was stored."""

    turn: int
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Explanation:
    """Turn `number`, from 1. `keystack` has its top first, and `queue` is as the turn left it."""

    number: int
    said: tuple[Word, ...]
    clause: tuple[Word, ...]
    keystack: tuple[Word, ...]
    steps: tuple[Step, ...]
    queue: tuple[Memory, ...]
    reply: tuple[Word, ...]
    tokens: tuple[str, ...]

    def __str__(self) -> str:
        from eliza.explain.terminal import as_text

        return as_text(self)
