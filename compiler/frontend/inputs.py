"""The inputs that a program is compiled for."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from compiler.frontend.values import is_hashable
from compiler.support import limits


@dataclass(frozen=True)
class Inputs:
    """The token `bos`, and then up to `length` of the `words`.

    A model with a `pad` token may be padded. One without is a language model: its outputs are its
    own tokens.
    """

    words: tuple[Any, ...]
    length: int
    causal: bool
    bos: str
    pad: str | None

    @property
    def tokens(self) -> list[Any]:
        """Token `i` has id `i`."""
        return [*self.words, self.bos, *([] if self.pad is None else [self.pad])]

    def require_dense_size(self, count: int, what: str = "parameters") -> None:
        """Limits the padded parameters, except of a language model, which runs sparse."""
        if self.pad is not None:
            remedy = "use a smaller vocabulary or max_seq_len"
            limits.require(count, limits.DENSE_PARAMETERS, what, remedy)


def checked_inputs(
    vocab: Collection[Any], length: int, causal: bool, bos: str, pad: str | None
) -> Inputs:
    words = _distinct_words(vocab)
    if bos == pad or bos in words or (pad is not None and pad in words):
        raise ValueError(f"{bos!r} and {pad!r} must differ from each other and from every token")
    if not isinstance(length, Integral) or length < 1:
        raise ValueError("the sequence length must be a whole number, at least 1")
    limits.require(length, limits.SEQUENCE_LENGTH, "positions", "use a shorter sequence")
    return Inputs(tuple(words), int(length), bool(causal), bos, pad)


def _distinct_words(vocab: Collection[Any]) -> list[Any]:
    limits.require(len(vocab), limits.VOCABULARY, "tokens", "use a smaller vocabulary")
    distinct: dict[Any, Any] = {}
    for word in vocab:
        if not is_hashable(word) or word != word:
            raise ValueError(f"{word!r} cannot be a token: it cannot be looked up")
        if (first := distinct.setdefault(word, word)) is not word and repr(first) != repr(word):
            raise ValueError(f"the tokens {first!r} and {word!r} are equal; keep one")
    words = list(distinct)
    if not words:
        raise ValueError("the vocabulary is empty")
    if isinstance(vocab, set | frozenset):
        # A set's order changes from run to run, and the weights must not.
        words.sort(key=lambda w: (0, w, "") if isinstance(w, int | float) else (1, 0, repr(w)))
    return words
