"""Values that a head brings from one position.

Attention copies numbers, and not the values that they stand for. So a function of a fetched value
is computed where the value is, and fetched in its place:

    tokens               a  b  c
    is a vowel           1  0  0      a column of the embedding
    that, one back       0  1  0      "the previous token is a vowel", with no MLP
"""

from dataclasses import dataclass

import numpy as np

from compiler.ir.claims import Given
from compiler.lowering.builder import Builder
from compiler.lowering.compact.axes import Axis
from compiler.lowering.compact.values import Table
from compiler.lowering.forms import Form, HeadDraft


@dataclass(eq=False)
class FetchedAxis(Axis):
    """The values of `source` at the one position that a head selects, and last its default."""

    builder: Builder
    head: HeadDraft
    source: Table

    def __post_init__(self) -> None:
        self.free, self.noisy = self.source.axis.free, self.source.axis.noisy
        self.nesting = self.source.axis.nesting + 1

    def flag(self, holds: np.ndarray) -> Form:
        if np.count_nonzero(holds) in (0, len(holds)):
            return Form.constant(float(holds[0]))
        form = fetch(self.builder, self.head, self.source.realize(holds[:-1]), float(holds[-1]))
        return self._claimed(form, 0, 1, 0)

    def _realize(self, function: np.ndarray, tolerance: float) -> Form:
        # A value that no accepted input fetches may still stand at a position that is not fetched.
        if (unreached := np.isnan(function)).any():
            function = np.where(unreached, np.nanmin(function), function)
        value = self.source.realize(function[:-1], 0.8 * tolerance)
        return fetch(self.builder, self.head, value, float(function[-1]))


def fetch(builder: Builder, head: HeadDraft, value: Form, default: float) -> Form:
    """`value` at the one position that `head` selects. Hard attention adds no error."""
    # Leave the offset and the sign to the reader, so that related values share a dimension.
    offset = value.const
    sign = 1 if next(iter(value.terms.values()), 1) > 0 else -1
    varying, fallback = (value - offset) * sign, (default - offset) * sign
    error = varying.error + Form.constant(fallback).error
    return builder.attend(head, varying, fallback, Given.ONE_POSITION, error) * sign + offset
