"""The vectors that the kernel computes with, and the options that it is compiled with.

A vector is a few neighbouring numbers of an array, in a register. It adds, multiplies and compares
as a NumPy array does, except that a plain number counts as float64:

    bits(load(left, 8) != 2 * load(right, 0))  # Bit i is set unless left[8 + i] == 2 * right[i].

Most heads have a few slots and columns, and a plain loop over them takes longer to start than to
run. The functions here run as they stand under `NUMBA_DISABLE_JIT`. Otherwise `instructions` gives
Numba the vector instructions for them.
"""

from typing import Any

import numpy as np
from numba import njit

LANES, BLOCK = 4, 16

# The kernel allocates nothing, so it can do without Numba's reference counts.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inlined = njit(**_INLINED)


def load(array: np.ndarray, start: Any) -> Any:
    return array[start:][:LANES].copy()


def load_block(array: np.ndarray, start: Any) -> Any:
    return array[start:][:BLOCK].copy()


def store(array: np.ndarray, start: Any, vector: Any) -> None:
    array[start:][:LANES] = vector


def rounded(vector: Any) -> Any:
    return vector.astype(np.float32)


def fraction(vector: Any) -> Any:
    """Zero in the lanes that hold integers."""
    return vector - np.floor(vector)


def where(flags: Any, chosen: Any, other: Any) -> Any:
    return np.where(flags, chosen, other)


def total(vector: Any) -> Any:
    """Always summed in the same order, so equal vectors have equal totals."""
    return vector.sum()


def bits(flags: Any) -> int:
    return sum(1 << lane for lane in np.flatnonzero(flags).tolist())


def lowest_bit(mask: int) -> int:
    """The place of the lowest bit that is set. There must be one."""
    return int(mask & -mask).bit_length() - 1
