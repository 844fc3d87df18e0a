"""Text to token ids and back. Besides a word's MEMORY hash, nothing here knows any ELIZA."""

from collections.abc import Sequence
from typing import Protocol

from compiler.backend.encoders import CategoricalEncoder
from compiler.support.errors import InputError
from eliza.language.text import memory_hash, split_words
from eliza.synthetic import script as synthetic
from rasp_programs.analysis import scratch


class Tokenizer(Protocol):
    """One conversation's words. A turn is `opening`, the input, `closing`, and then the model's."""

    opening: list[int]
    closing: list[int]
    end: int

    def encode(self, text: str, limit: int) -> list[int]:
        """The ids of an input of at most `limit` words."""

    def forget_since(self, ids: Sequence[int]) -> None:
        """Frees whatever was set aside for words that `ids`, the conversation so far, lacks."""

    def reply(self, written: Sequence[int]) -> str:
        """The reply in the tokens that the model wrote, the last of which is `end`."""

    def spell(self, token_id: int) -> str: ...


class KeywordTokenizer:
    """For 1966 scripts. A word outside the script takes a spare token for the conversation."""

    def __init__(self, encoder: CategoricalEncoder) -> None:
        self._ids, self._tokens = encoder.encoding_map, encoder.tokens
        self.opening, self.closing = [self._ids[scratch.USER]], [self._ids[scratch.ELIZA]]
        self.end = self._ids[scratch.END]
        self._borrowed: dict[str, int] = {}
        self._borrowers: dict[int, str] = {}
        self._used = [0] * scratch.HASH_CLASSES

    def encode(self, text: str, limit: int) -> list[int]:
        known, borrowed = self._ids, self._borrowed
        return [
            known[word] if word in known else borrowed.get(word) or self._borrow(word)
            for word in _at_most(limit, split_words(text))
        ]

    def forget_since(self, ids: Sequence[int]) -> None:
        for spare in self._borrowers.keys() - ids:
            word = self._borrowers.pop(spare)
            del self._borrowed[word]
            self._used[memory_hash(word)] -= 1

    def reply(self, written: Sequence[int]) -> str:
        words = []
        for token_id in written[-2::-1]:
            word = self._borrowers.get(token_id) or self._tokens[token_id]
            if word[0] == "<":
                if not scratch.is_word(self._tokens[token_id]):
                    break
                word = self.spell(token_id)
            words.append(word)
        return " ".join(words[::-1])

    def spell(self, token_id: int) -> str:
        return self._borrowers.get(token_id) or scratch.spelling(self._tokens[token_id])

    def _borrow(self, word: str) -> int:
        hash_class = memory_hash(word)
        spare = self._ids.get(scratch.spare(hash_class, self._used[hash_class]))
        if spare is None:
            raise InputError(
                f"no spare token is left for the new word {word[:40]!r}; use words already said, "
                "start a new chat, or compile with more spare words"
            )
        self._used[hash_class] += 1
        self._borrowed[word], self._borrowers[spare] = spare, word
        return spare


class SyntheticTokenizer:
    """For the paper's scripts, whose words are all known."""

    def __init__(self, encoder: CategoricalEncoder, script: synthetic.SyntheticScript) -> None:
        self._ids, self._tokens, self._script = encoder.encoding_map, encoder.tokens, script
        self.end = self._ids[synthetic.END]
        self.opening = [self._ids[synthetic.USER]]
        self.closing = [self.end, self._ids[synthetic.ELIZA]]

    def encode(self, text: str, limit: int) -> list[int]:
        return [self._ids[word] for word in _at_most(limit, self._script.split_words(text))]

    def forget_since(self, ids: Sequence[int]) -> None:
        pass

    def reply(self, written: Sequence[int]) -> str:
        return " ".join(map(self.spell, written[:-1]))

    def spell(self, token_id: int) -> str:
        return self._tokens[token_id]


def _at_most(limit: int, words: list[str]) -> list[str]:
    if len(words) > limit:
        raise InputError(
            f"the input has {len(words):,} words and the limit is {limit:,}; shorten it, or "
            "compile for longer inputs"
        )
    return words
