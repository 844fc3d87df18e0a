"""The vector instructions give what the same lines give in NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from compiler.executors.sparse import kernel  # noqa: F401  It teaches Numba the vectors.
from compiler.executors.sparse.lanes import (
    BLOCK,
    LANES,
    bits,
    fraction,
    load,
    load_block,
    lowest_bit,
    rounded,
    store,
    total,
    where,
)

NUMBERS = st.sampled_from([0, -0.0, 1, -3, 0.1, -2.5, 2**24 + 1, np.inf, -np.inf, np.nan])


def everything(wide, narrow, start):
    a, b, results = load(wide, start), load(narrow, start), np.zeros(5 * LANES)
    store(results, 0, (a - b) / 3 + np.float64(2) * b * b)
    store(results, LANES, fraction(a))
    store(results, 2 * LANES, where(a < b, b, where(a > 0.5, np.inf, a)))
    store(results, 3 * LANES, rounded(a * 0.1))
    results[-1] = total(where(a > 0, 1.5, where(a < 0, 0.25, fraction(a))))
    store(narrow, 0, a)
    differing = bits(rounded(load_block(wide, start)) != load_block(narrow, 1))
    return results, narrow, differing, lowest_bit(differing | 2**BLOCK)


compiled = njit(everything)


@given(
    wide=arrays(np.float64, BLOCK + 3, elements=NUMBERS),
    narrow=arrays(np.float32, BLOCK + 3, elements=NUMBERS.map(np.float32)),
    start=st.integers(0, 3),
)
def test_compiled_vectors_equal_numpy(wide, narrow, start):
    with np.errstate(all="ignore"):
        expected = everything(wide, narrow.copy(), start)
    np.testing.assert_equal(compiled(wide, narrow.copy(), start), expected)
