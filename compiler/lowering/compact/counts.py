"""Functions of a count, from the 1 / (count + 1) that even attention gives.

A head that attends evenly to c positions and BOS gives BOS the share s = 1 / (c + 1). The unit
relu(1 - ks) is zero below the count k and (c + 1 - k) / (c + 1) from there on: a ramp, over c + 1.
So f(c) is a sum of these units wherever (c + 1) f(c) is a sum of ramps. For "two or more":

    c                   0   1   2   3   4
    f                   0   0   1   1   1
    (c + 1) f           0   0   3   4   5
    second differences      0   3  -2   0      f = 3 relu(1 - 2s) - 2 relu(1 - 3s)

The share is not exact in float32, so a whole result is then rounded.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from compiler.ir.claims import Given
from compiler.lowering.builder import Builder
from compiler.lowering.compact import piecewise
from compiler.lowering.compact.axes import Axis, ScalarAxis, runs
from compiler.lowering.forms import ROUNDING, Form, Inexact, are_whole, extremes
from compiler.support import limits

# The share is one divided by an integer, so this bounds its error relative to its own size.
SHARE_ERROR = 4 * ROUNDING
# Below one half, with room for the rounding that adds the large number.
_ROUNDING_SLACK = 0.4


@dataclass(eq=False)
class CountAxis(Axis):
    """Entry `c` is the count c. `share` is 1 / (c + 1)."""

    builder: Builder
    share: Form
    noisy = True

    def __post_init__(self) -> None:
        share = self.share
        self._unit = cache(lambda k: share * -k + 1)

    def _realize(self, function: np.ndarray, tolerance: float) -> Form:
        known = ~np.isnan(function)
        function = function[known][np.maximum(known.cumsum() - 1, 0)]
        error = _error(_weights(function, 0))
        if tolerance and error <= tolerance:
            near = self._near(function)
            if near.error <= tolerance:
                return near
        if are_whole(function) and error <= _ROUNDING_SLACK:
            return self._exact(function)
        # What rises by one at each change has small weights, and says where the function is.
        firsts = np.append(True, np.diff(function) != 0)
        remedy = "cap the count (ops.count) or use a shorter max_seq_len"
        limits.require(firsts.sum() - 1, limits.STEPS, "steps in one function", remedy)
        steps = ScalarAxis(
            self.builder, self._exact(firsts.cumsum() - 1.0), np.arange(firsts.sum())
        )
        return steps.realize(function[firsts], tolerance)

    def _near(self, function: np.ndarray, start: int = 0) -> Form:
        weights = _weights(function, start)
        pairs = enumerate(weights.tolist(), start + 1)
        units = [(self._unit(k), weight) for k, weight in pairs if weight]
        rise, error = function - function[0], _error(weights)
        near = self.builder.rectify(units, *extremes(rise), Given.LISTED, error)
        return self._tabulated(near + float(function[0]), function, start)

    def _exact(self, function: np.ndarray, start: int = 0) -> Form:
        """A function whose sum would be too noisy to round is the sum of its two halves.

        `function` begins at the count `start`, and is level on either side.
        """
        if _error(_weights(function, start)) <= _ROUNDING_SLACK:
            whole = piecewise.rounded(self.builder, self._near(function, start))
        else:
            changes = np.flatnonzero(np.diff(function))
            if len(changes) == 1:
                raise Inexact
            middle = int(changes[len(changes) // 2])
            # The later half is the noisier, and so the one to be refused if either is.
            late = self._exact(function[middle:] - function[middle], start + middle)
            whole = late + self._exact(np.append(function[: middle + 1], function[middle]), start)
        whole = self._tabulated(whole, function, start)
        return self.builder.narrowed(whole, *extremes(function), Given.LISTED)

    def _tabulated(self, form: Form, function: np.ndarray, start: int) -> Form:
        fewest, most, values = runs(start + np.arange(len(function)), function)
        fewest[0], most[-1] = 0, self.builder.length
        # The share falls as the count rises.
        stretches = (1 - SHARE_ERROR) / (most[::-1] + 1), (1 + SHARE_ERROR) / (fewest[::-1] + 1)
        return self.builder.tabulated(form, self.share, *stretches, values[::-1], noisy=False)


def _weights(function: np.ndarray, start: int) -> np.ndarray:
    """`w` such that f(c) = f(0) + the sum over k >= 1 of w[k - 1] * relu(1 - k / (c + 1)).

    Those of an integer function are integers. The first `start` of them are zero, and left out.
    """
    scaled = np.zeros(len(function) + 1)
    scaled[1:] = np.arange(start + 1, start + len(scaled)) * (function - function[0])
    return piecewise.rises(piecewise.rises(scaled))


def _error(weights: np.ndarray) -> float:
    """A unit lies in [0, 1], with the share's error and a few roundings. Each sum rounds again."""
    size = np.abs(weights).sum()
    return float(size * (SHARE_ERROR + (np.count_nonzero(weights) + 5) * ROUNDING))
