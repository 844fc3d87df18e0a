"""Recorded conversations, in JSON Lines.

Each line is `{"script": "doctor.txt", "turns": [{"user": "...", "eliza": "..."}, ...]}`.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from compiler.support.files import StrPath, read_text

MAX_TRANSCRIPT_BYTES = 50_000_000


class Exchange(NamedTuple):
    """An input and the reply that it should get."""

    user: str
    eliza: str


@dataclass(frozen=True)
class Transcript:
    """One conversation from its start. `script` is None where the line names none."""

    script: str | None
    inputs: list[str]
    replies: list[str]
    line: int

    @property
    def turns(self) -> list[Exchange]:
        return list(map(Exchange, self.inputs, self.replies))


def read_transcripts(path: StrPath) -> list[Transcript]:
    """The conversations of a file. Blank lines and unknown fields are passed over."""
    transcripts = []
    for line, text in enumerate(read_text(path, MAX_TRANSCRIPT_BYTES).split("\n"), 1):
        if not text.strip():
            continue
        try:
            transcripts.append(parse_transcript(text, line))
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from None
    if not transcripts:
        raise ValueError(f"{path}: holds no conversations")
    return transcripts


def parse_transcript(text: str, line: int) -> Transcript:
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON at column {error.colno} ({error.msg}); each line is a whole conversation"
        ) from None
    except RecursionError:
        raise ValueError("brackets nest too deeply") from None
    if not isinstance(record, dict) or not isinstance(record.get("turns"), list):
        raise ValueError('expected an object with a list of "turns"')
    if not record["turns"]:
        raise ValueError("the conversation has no turns")
    script = record.get("script")
    if not isinstance(script, str | None):
        raise ValueError('"script" must be the name of a script, in quotes')
    inputs, replies = (_said(record["turns"], speaker) for speaker in Exchange._fields)
    if {*map(type, inputs), *map(type, replies)} != {str}:
        for number, texts in enumerate(zip(inputs, replies, strict=True), 1):
            for speaker, said in zip(Exchange._fields, texts, strict=True):
                if not isinstance(said, str):
                    raise ValueError(f'turn {number} has no text under "{speaker}"')
    return Transcript(script, inputs, replies, line)


def _said(turns: list[Any], speaker: str) -> list[Any]:
    return [turn.get(speaker) if isinstance(turn, dict) else None for turn in turns]
