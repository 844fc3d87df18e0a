import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compiler.lowering.compact.piecewise import _SMOOTH_KNOTS, _fewest_corners


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=_SMOOTH_KNOTS), st.integers(2, 3000))
def test_a_function_that_an_outline_fits_is_not_ruled_out(heights, count):
    random = np.random.default_rng(count)
    points = np.sort(random.random(count))
    line = np.interp(points, np.linspace(0, 1, len(heights)), heights)
    assert _fewest_corners(points, line + random.uniform(-1e-3, 1e-3, count), 1e-3) <= len(heights)


def test_a_curve_is_ruled_out():
    points = np.linspace(0, 1, 100_000)
    assert _fewest_corners(points, points**2, 1e-7) > _SMOOTH_KNOTS
