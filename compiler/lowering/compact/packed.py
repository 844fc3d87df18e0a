"""Many of Python's own numbers as arrays, which sort and move far faster than objects do.

values      0.5   1     True   -0.0
floats      0.5   1.0   1.0    -0.0
types       0     1     2      0
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

_TYPES = float, int, bool
_CODE_OF = {kind: code for code, kind in enumerate(_TYPES)}
# -0.0 equals 0.0, but a function can tell them apart, as if it had a type of its own.
_MINUS_ZERO = len(_TYPES)
_VARIANTS = _MINUS_ZERO + 1


class Packed(NamedTuple):
    floats: np.ndarray
    types: np.ndarray

    @staticmethod
    def of(values: Sequence[Any]) -> Packed | None:
        """None unless every value is a float, an int or a bool of less than 2**53 in size."""
        types = np.frombuffer(bytes(map(_CODE_OF.get, map(type, values), repeat(_VARIANTS))), "u1")
        if types.max() == _VARIANTS:
            return None
        try:
            floats = np.fromiter(values, float, len(values))
        except OverflowError:
            return None
        return Packed(floats, types) if np.abs(floats).max() < 2**53 else None

    @property
    def kinds(self) -> set[type]:
        return {kind for code, kind in enumerate(_TYPES) if code in self.types}

    def at(self, places: np.ndarray) -> Packed:
        return Packed(self.floats[places], self.types[places])

    def unpacked(self) -> list[Any]:
        values = self.floats.astype(object)
        for code, kind in enumerate(_TYPES[1:], 1):
            values[self.types == code] = self.floats[self.types == code].astype(kind)
        return values.tolist()

    def distinct(self) -> tuple[np.ndarray, Packed]:
        """Each one's place among the distinct ones, and those: ascending, and else as first met."""
        count, ranks = len(self.floats), np.unique(self.floats, return_inverse=True)[1]
        is_minus_zero = (self.floats == 0) & np.signbit(self.floats)
        codes = ranks * _VARIANTS + np.where(is_minus_zero, _MINUS_ZERO, self.types)
        first_of = np.full(codes.max() + 1, count)
        np.minimum.at(first_of, codes, np.arange(count))
        (met,) = (first_of < count).nonzero()
        met = met[(met // _VARIANTS * count + first_of[met]).argsort(kind="stable")]
        firsts, place_of = first_of[met], first_of
        place_of[met] = np.arange(len(met))
        return place_of[codes], self.at(firsts)
