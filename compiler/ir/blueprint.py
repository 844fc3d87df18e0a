"""A program as dimensions of a residual stream, before any of them has a layer.

A dimension is a column of an embedding, a mean under a head, or a sum of ReLU units. It is defined
once, from dimensions of lower numbers. Every dimension but `bos` is zero at the first token (BOS),
so a head that selects nothing can fall back on BOS and read zeros.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from compiler.frontend.inputs import Inputs
from compiler.ir.claims import Claim, Holds
from compiler.ir.linear import Linear
from compiler.ir.variables import Variable

Encoding = Literal["compact", "one-hot"]
# Scores differ by 1 or more, and exp(-128) is zero in float32: softmax is then exactly hard.
HARD = 128


@dataclass(frozen=True)
class Marker:
    """`height` at the first token alone ("bos"), or at all the others ("one")."""

    of: Literal["one", "bos"]
    height: float = 1


@dataclass(frozen=True, eq=False)
class Embedded:
    """`values[i]` at the word, or the position after BOS, numbered `rows[i]`. Elsewhere zero."""

    of: Literal["token", "position"]
    rows: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Attended:
    """The mean of `value` over the positions that the blueprint's `attentions[head]` selects."""

    head: int
    value: Linear


@dataclass(frozen=True)
class Rectified:
    """The sum of `weight * relu(form)` over its units."""

    units: tuple[tuple[Linear, float], ...]


Source = Marker | Embedded | Attended | Rectified


@dataclass(frozen=True)
class Definition:
    """One dimension: the `variable` that it was built for, its source, and what it `holds`.

    In the one-hot encoding, a dimension that holds the variable itself has a `label` to follow its
    name: ":a" for a value, ".digit1:3" for a value of one digit, and "" for a number. Any other
    dimension is a helper.
    """

    variable: str
    source: Source
    holds: Holds
    label: str | None = None


@dataclass(frozen=True)
class Attention:
    """Selects the positions with the highest score: the sum of query times key over its slots.

    The highest score beats every other by at least 1. `variable` is the selector that it realises.
    Softmax is given the scores times `sharpness`.
    """

    variable: str
    slots: tuple[tuple[Linear, Linear], ...]
    sharpness: float = HARD


@dataclass(frozen=True)
class Guard:
    """An input is refused if `form` exceeds one half anywhere: the program has no value on it."""

    form: Linear
    message: str


@dataclass(frozen=True, eq=False)
class Readout:
    """Output `j` is the features dotted with `weights[:, j]`.

    With `classes`, the answer is the class of the greatest output. Without, it is the only
    output, to within `error`, or None where `missing` is 1.
    """

    features: tuple[Linear, ...]
    weights: np.ndarray
    classes: tuple[Any, ...] | None
    missing: Linear
    error: float = 0


@dataclass(frozen=True, eq=False)
class Blueprint:
    """Dimension `d` of the residual stream is `dimensions[d]`. Dimension 0 is the marker "one"."""

    inputs: Inputs
    dimensions: tuple[Definition, ...]
    attentions: tuple[Attention, ...]
    guards: tuple[Guard, ...]
    readout: Readout
    claims: tuple[Claim, ...]
    variables: tuple[Variable, ...]
    encoding: Encoding = "compact"
    # Set if some head was made less sharp than its claims need.
    softened_to: float | None = None

    def at_bos(self, form: Linear) -> float:
        """A form's value at the first token. For an attended value, that is its default."""
        sources = ((self.dimensions[dimension].source, w) for dimension, w in form.terms())
        return sum(w * s.height for s, w in sources if isinstance(s, Marker) and s.of == "bos")

    def softened(self, sharpness: float) -> Self:
        """The same blueprint, with no head sharper than this."""
        if self.encoding != "one-hot" or not sharpness >= 0:
            raise ValueError('sharpness must be 0 or more, and is for encoding="one-hot"')
        if all(attention.sharpness <= sharpness for attention in self.attentions):
            return self
        softer = (replace(a, sharpness=min(a.sharpness, sharpness)) for a in self.attentions)
        return replace(self, attentions=tuple(softer), softened_to=float(sharpness))

    def reads(self, *dimensions: int) -> frozenset[int]:
        """The dimensions from which these are computed."""
        forms: list[Linear] = []
        heads = set()
        for dimension in dimensions:
            source = self.dimensions[dimension].source
            if isinstance(source, Rectified):
                forms += [form for form, _ in source.units]
            elif isinstance(source, Attended):
                forms.append(source.value)
                heads.add(source.head)
        forms += [form for head in heads for slot in self.attentions[head].slots for form in slot]
        return frozenset().union(*[form.dimensions for form in forms])


# A *time* is a sublayer: 0 for the embeddings, 2n + 1 for the attention of layer n and 2n + 2 for
# its MLP.
def next_attention(time: int) -> int:
    return (time + 1) // 2 * 2 + 1


def next_mlp(time: int) -> int:
    return time // 2 * 2 + 2


def layers_until(time: int) -> int:
    return max(1, (time + 1) // 2)
