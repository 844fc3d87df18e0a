"""Between tokens and ids, with the interface of tracr's encoders and without importing JAX."""

from collections.abc import Sequence
from typing import Any

from compiler.frontend.values import is_hashable
from compiler.support.errors import InputError


class CategoricalEncoder:
    """Token `i` of `tokens` has id `i`. With a `bos_token`, inputs are checked as a model's."""

    def __init__(
        self,
        tokens: Sequence[Any],
        bos_token: str | None = None,
        pad_token: str | None = None,
        context: int | None = None,
    ) -> None:
        self.tokens = list(tokens)
        # An output may be a list, which no input is.
        self.encoding_map = {t: number for number, t in enumerate(tokens) if is_hashable(t)}
        self.vocab_size = len(self.tokens)
        self.bos_token, self.pad_token = bos_token, pad_token
        self.bos_encoding = None if bos_token is None else self.encoding_map[bos_token]
        self.pad_encoding = None if pad_token is None else self.encoding_map[pad_token]
        self._context = context

    def encode(self, inputs: Sequence[Any]) -> list[int]:
        if self._context is not None and len(inputs) > self._context:
            raise InputError(
                f"the input has {len(inputs) - 1:,} tokens after the first, and the model takes "
                f"{self._context - 1:,}; compile it for a longer sequence"
            )
        try:
            ids = [self.encoding_map[token] for token in inputs]
        except KeyError as unknown:
            raise InputError(f"{unknown} is not in the model's vocabulary") from None
        except TypeError:
            raise InputError("the input must be a flat sequence of tokens") from None
        if self.bos_token is not None:
            if ids[:1] != [self.bos_encoding] or self.bos_encoding in ids[1:]:
                raise InputError(f"{self.bos_token!r} must come first, and only there")
            padding = sum(number == self.pad_encoding for number in ids)
            if self.pad_encoding in ids[: len(ids) - padding]:
                raise InputError(f"{self.pad_token!r} may only come at the end")
        return ids

    def decode(self, encodings: Sequence[int]) -> list[Any]:
        return [self.tokens[i] for i in encodings]


class NumericalEncoder:
    """Numbers stand for themselves."""

    bos_token = pad_token = bos_encoding = pad_encoding = None

    def encode(self, inputs: Sequence[float]) -> list[float]:
        return list(inputs)

    decode = encode
