"""Numbers a function's results, so that those which no function can tell apart share a number.

results     1   1.0   "a"   1   True
numbers     0   1     2     0   3
"""

import sys
from collections.abc import Hashable, Iterable
from contextlib import suppress
from itertools import count
from types import NoneType
from typing import Any

import numpy as np

from compiler.frontend.values import identity
from compiler.support import limits

# Past so many values, NumPy is quicker than a loop.
FEW = 32


def interned(results: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each result's number among the distinct results, and those."""
    results = results if isinstance(results, list) else list(results)
    if len(results) <= FEW:
        return _by_identity(results)
    objects, places = np.fromiter(results, object, len(results)), np.arange(len(results))
    if len(kinds := [*set(map(type, results))]) == 1:
        codes = _codes(objects, *kinds)
    else:
        codes = np.zeros_like(places)
        kind_of = np.fromiter(map(kinds.index, map(type, results)), int, len(results))
        for number, kind in enumerate(kinds):
            own = kind_of == number
            codes[own] = _codes(objects[own], kind) + codes.max() + 1
    first_of = np.full(codes.max() + 1, len(results))
    np.minimum.at(first_of, codes, places)
    firsts = first_of[codes]
    is_first = firsts == places
    return is_first.cumsum()[firsts] - 1, objects[is_first].tolist()


def first_equals(keys: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """For each key, the place of the first that equals it; and those places, each once."""
    seen: dict[Hashable, int] = {}
    firsts = np.fromiter(map(seen.setdefault, keys, count()), int)
    return firsts, np.fromiter(seen.values(), int)


def _codes(objects: np.ndarray, kind: type) -> np.ndarray:
    """Small numbers that are equal where the objects' `identity` is. They are all of one type."""
    if kind in (float, np.float32, np.float64):
        # Their bits tell 0.0 from -0.0.
        return np.unique(objects.astype(float).view(np.int64), return_inverse=True)[1]
    if kind in (bool, int, np.bool_, np.int64):
        with suppress(OverflowError):
            numbers = objects.astype(np.int64)
            if int(numbers.max()) - int(least := numbers.min()) < 2 * len(numbers):
                return numbers - least
            return np.unique(numbers, return_inverse=True)[1]
        with suppress(OverflowError):
            # Larger integers mostly differ as floats too, and those sort faster than they hash.
            _, firsts, codes = np.unique(objects.astype(float), True, True)
            others = objects != objects[firsts[codes]]
            codes[others] = len(firsts) + first_equals(objects[others])[0]
            return codes
    if kind in (int, str, NoneType):
        codes, distinct = first_equals(objects)
        _require_small(max(objects[distinct], key=sys.getsizeof))
        return codes
    return _by_identity(objects)[0]


def _by_identity(results: Iterable[Any]) -> tuple[np.ndarray, list[Any]]:
    numbers: dict[Any, int] = {}
    values: list[Any] = []
    index = []
    for result in results:
        index.append(numbers.setdefault(identity(result), len(values)))
        if len(numbers) > len(values):
            _require_small(result)
            values.append(result)
    return np.array(index, int), values


def _require_small(value: Any) -> None:
    limits.require(_bytes(value), limits.VALUE_BYTES, "bytes in one value", "keep values small")


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) + 8 if isinstance(value, tuple | list) else sys.getsizeof(value)
