"""The one linear map from the final residual stream to the output."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from compiler.errors import CompileError
from compiler.ir import ZERO, Form, Inexact
from compiler.lowering.piecewise import DIGIT, digits, own_dimension
from compiler.lowering.values import Table, Value

# What a numerical output promises, relative to the span of its values and zero.
NUMERICAL_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Readout:
    """Output `j` is `weights[:, j]` dotted with the features, where the last feature is 1.

    With `classes`, the answer is the class of the greatest output. Without, it is the only
    output, or None where `missing` is 1.
    """

    features: list[Form]
    weights: np.ndarray
    classes: list[Any] | None
    missing: Form = ZERO


def numerical_readout(value: Value) -> Readout:
    number = value.number
    form = number.form
    if form.error > NUMERICAL_TOLERANCE * (max(form.hi, 0) - min(form.lo, 0)):
        raise Inexact(f"float32 could be off by {form.error:.2g}, over 1e-5 of its range")
    return Readout([form], np.array([[1.0], [0.0]]), None, number.missing)


def categorical_readout(table: Table, vocabulary: Sequence[Any] | None) -> Readout:
    """For a class number y, the logit 2ty - t**2 of class t is greatest at t = y, by 1 or more."""
    classes, numbers = _classes(table, vocabulary)
    count = len(classes)
    if count <= DIGIT:
        # The greatest logit is right even if y is not whole, which saves rounding a count.
        y = table.realize(numbers, tolerance=0.125)
        worst = y * (2.0 * count) - float(count) ** 2
        if y.exact or 2 * y.error + 2 * (worst.error - 2 * count * y.error) < 0.9:
            places = [y if worst.exact or not y.exact else own_dimension(table.circuit, y)]
        else:
            places = [own_dimension(table.circuit, table.realize(numbers))]
    else:
        places = digits(table.circuit, own_dimension(table.circuit, table.realize(numbers)), count)
        # The low digit is a difference of large terms, which must cancel before they are scaled.
        places[0] = own_dimension(table.circuit, places[0].within(0, DIGIT - 1))
    t = np.array(np.divmod(np.arange(count), DIGIT), float)[::-1][: len(places)]
    largest = Form.sum(
        y * (2 * row.max()) - row.max() ** 2 for y, row in zip(places, t, strict=True)
    )
    if all(y.exact for y in places) and not largest.exact:
        raise Inexact
    return Readout(places, np.vstack([2 * t, -(t**2).sum(axis=0)]), classes)


def _classes(table: Table, vocabulary: Sequence[Any] | None) -> tuple[list[Any], list[int]]:
    """The outputs, and each value's place among them. Equal values, like 2 and 2.0, share one."""
    if vocabulary is not None:
        places = {token: place for place, token in enumerate(vocabulary)}
        if strangers := [value for value in table.values if value not in places]:
            raise CompileError(f"it can give {strangers[0]!r}; add that to the vocabulary")
        return list(vocabulary), [places[value] for value in table.values]
    classes: list[Any] = []
    numbers, seen = [], {}
    for value in table.values:
        key = value if isinstance(value, Hashable) else id(value)
        if key not in seen:
            seen[key] = len(classes)
            classes.append(value)
        elif isinstance(classes[seen[key]], float):
            classes[seen[key]] = value
        numbers.append(seen[key])
    return classes, numbers
