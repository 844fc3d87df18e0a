"""A conversation kept in a file, to be taken up again later.

The file holds the turns as text. Replies are deterministic, so replaying the inputs restores the
cycles and the memories on any engine and any release, and the stored replies prove that it did.
"""

import json
from pathlib import Path
from typing import Protocol

from compiler.files import StrPath, read_text, replacing
from eliza.transcripts import MAX_TRANSCRIPT_BYTES, Exchange, read_transcripts

FORMAT, VERSION = "rasp-eliza-chat", 1


class Talker(Protocol):
    """A `Chat` or an `Interpreter`."""

    def reply(self, text: str) -> str: ...


class SavedChat:
    """Makes a fresh `chat` resume the conversation in `path`, and saves it after every turn."""

    def __init__(self, chat: Talker, path: StrPath) -> None:
        self._chat, self._path = chat, Path(path)
        self.turns = list(_read(self._path)) if self._path.exists() else []
        for number, turn in enumerate(self.turns, 1):
            try:
                reply = chat.reply(turn.user)
            except ValueError as error:
                raise ValueError(f"{path}: cannot resume turn {number}: {error}") from None
            if reply != turn.eliza:
                raise ValueError(
                    f"{path}: turn {number} was answered {turn.eliza!r} and is now answered "
                    f"{reply!r}; resume it with the script and the options that it was saved with"
                )

    def reply(self, text: str) -> str:
        reply = self._chat.reply(text)
        self.turns.append(Exchange(text, reply))
        record = {"format": FORMAT, "version": VERSION, "turns": [t._asdict() for t in self.turns]}
        with replacing(self._path) as draft:
            draft.write_text(json.dumps(record) + "\n")
        return reply


def _read(path: Path) -> tuple[Exchange, ...]:
    text = read_text(path, MAX_TRANSCRIPT_BYTES)
    if FORMAT not in text[:64]:
        raise ValueError(f"{path}: not a saved chat; name another file")
    try:
        version = int(json.loads(text)["version"])
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
        raise ValueError(f"{path}: the saved chat is truncated or damaged") from None
    if version > VERSION:
        raise ValueError(f"{path}: format version {version} is newer; upgrade rasp-eliza")
    # It is a transcript too, which `eliza verify` can replay.
    return read_transcripts(path)[0].turns
