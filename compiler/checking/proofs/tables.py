"""That a form is a table of its argument: at every listed point, and that there are no others.

The argument's range on each stretch is pushed through the dimensions that were built on it, with
room for each one's rounding. What comes out must be the table's value there.
"""

import math
from fractions import Fraction

import numpy as np

from compiler.checking.proofs import solver, units
from compiler.checking.proofs.curves import along
from compiler.checking.proofs.facts import FLOAT64, ROUNDING, Facts
from compiler.checking.proofs.methods import Methods
from compiler.ir.blueprint import Rectified
from compiler.ir.claims import Steps
from compiler.ir.linear import ONE, Linear

# Softmax divides once, or multiplies by a reciprocal.
SHARE_ERROR = 3 * ROUNDING
_MOST_POINTS, _MOST_STRETCHES = 2**20, 1024

Ranges = tuple[np.ndarray, np.ndarray]


class Departure(Exception):
    """The form is certainly not the table's value at a listed point."""

    def __init__(self, expected: str, actual: str) -> None:
        self.expected, self.actual = expected, actual


class _NotAFunction(Exception):
    """A form reads more than the argument."""


def misses_by(facts: Methods, claim: Steps) -> float | None:
    """How far from the table the form can be, before float32 rounds its own sum."""
    form = claim.form
    firsts, lasts, values = _stretches(facts, claim)
    try:
        least, most = _Image(facts, claim.argument, firsts, firsts).of(form)
        missed = np.maximum(least - values, values - most) - claim.error
        if (missed > FLOAT64 * np.abs(claim.values).max()).any():
            at = missed.argmax()
            raise Departure(f"{values[at]:g} at {firsts[at]:g}", f"{(least[at] + most[at]) / 2:g}")
        widest = _widest(_Image(facts, claim.argument, firsts, lasts).of(form), values)
        step = abs(along(claim.argument)[1]) or 1
        sizes = ((lasts - firsts) // step + 1).astype(int)
        if widest > claim.error and facts.exact(claim.argument) and sizes.sum() <= _MOST_POINTS:
            # Ranges that are pushed through several curves grow, and single points do not.
            points = np.concatenate([*map(np.arange, firsts, lasts + 1, [step] * len(sizes))])
            at_points = _Image(facts, claim.argument, points, points).of(form)
            widest = _widest(at_points, np.repeat(values, sizes))
    except _NotAFunction:
        return None
    return widest


def lists_every_point(facts: Methods, claim: Steps) -> bool:
    """Whether the argument is always in one of the stretches."""
    argument, whole = claim.argument, facts.exact(claim.argument)
    lo, hi = facts.interval(argument, claim.guards)
    noise = facts.noise(argument)
    room = claim.slack + FLOAT64 * max(abs(lo), abs(hi))
    firsts, lasts = claim.firsts - room + noise, claim.lasts + room - noise
    if argument.weights == (1,) and facts.known[argument.dimensions[0]].share:
        firsts, lasts = (
            (claim.firsts - room) / (1 - SHARE_ERROR),
            (claim.lasts + room) / (1 + SHARE_ERROR),
        )
    if whole:
        firsts, lasts = np.ceil(firsts), np.floor(lasts)
        apart = firsts[1:] > lasts[:-1] + 1
        firsts, lasts = firsts[np.append(True, apart)], lasts[np.append(apart, True)]
    if ((firsts <= lo) & (hi <= lasts)).any():
        return True
    covers_ends = len(firsts) > 1 and firsts[0] <= lo and hi <= lasts[-1]
    if covers_ends and _has_no_fraction_between(facts, argument, lasts[:-1], firsts[1:]):
        return True

    def statement(formula: solver.Formula) -> str:
        x = formula.value(argument)
        return solver.any_of(map(solver.between, [x] * len(firsts), firsts, lasts))

    if whole and len(firsts) <= _MOST_STRETCHES and facts.solves(claim.guards, statement):
        return True
    if (found := facts.cases([argument], claim.guards)) is None:
        return False
    points = found.values[:, 0]
    stretch = np.searchsorted(firsts, points, "right") - 1
    return bool(((stretch >= 0) & (points <= lasts[stretch])).all())


def _has_no_fraction_between(
    facts: Facts, form: Linear, lows: np.ndarray, highs: np.ndarray
) -> bool:
    """Whether it is a sum of means of integers that is never between a low and its high.

    Means under one head have one count n. So a - b / 2 is an integer over 2n, and at up to eight
    positions it is never between 0 and 1/16.
    """
    direction, a, b = along(form)
    heads = {facts.known[dimension].fraction_under for dimension in direction.dimensions}
    if len(heads) != 1 or None in heads or len(lows) * facts.length > _MOST_POINTS:
        return False
    ratios = [Fraction(weight).limit_denominator(facts.length) for weight in direction.weights]
    if not np.allclose(np.array(ratios, float), direction.weights, rtol=1e-13, atol=0):
        return False
    scale = math.lcm(*(ratio.denominator for ratio in ratios)) / a
    below, above = np.multiply.outer([lows - b, highs - b], np.arange(1, facts.length + 1) * scale)
    if a < 0:
        below, above = above, below
    return bool((np.floor(below) + 1 >= above).all())


def _stretches(facts: Facts, claim: Steps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the argument can be in float32, and the table's value there."""
    firsts, lasts = claim.firsts - claim.slack, claim.lasts + claim.slack
    (lo, hi), noise = facts.interval(claim.argument, claim.guards), facts.noise(claim.argument)
    firsts, lasts = np.maximum(firsts, lo - noise), np.minimum(lasts, hi + noise)
    direction, step, const = along(claim.argument)
    if facts.is_integer(direction):
        # 2x + 1 is only ever odd, and x + 1/4 is never whole.
        step, room = abs(step) or 1, FLOAT64 * max(abs(lo), abs(hi))
        firsts = np.ceil((firsts - room - const) / step) * step + const
        lasts = np.floor((lasts + room - const) / step) * step + const
    reached = firsts <= lasts
    return firsts[reached], lasts[reached], claim.values[reached]


def _widest(ranges: Ranges, values: np.ndarray) -> float:
    widest = np.maximum(ranges[1] - values, values - ranges[0]).max(initial=0)
    return max(float(widest - FLOAT64 * np.abs(values).max(initial=0)), 0)


class _Image:
    """The range of any form that rests on the argument alone, for each range of the argument."""

    def __init__(self, facts: Facts, argument: Linear, lo: np.ndarray, hi: np.ndarray) -> None:
        self._facts, self._of_dimension = facts, dict[int, Ranges]()
        direction, a, b = along(argument)
        self._argument = dict(direction.terms())
        ends = ((lo - b) / a, (hi - b) / a) if a else (lo, hi)
        self._lo, self._hi = np.minimum(*ends), np.maximum(*ends)

    def of(self, form: Linear) -> Ranges:
        terms, blur = self._unrounded(form)
        pivot = next(iter(self._argument), None)
        multiple = 0.0 if pivot is None else terms.get(pivot, 0) / self._argument[pivot]
        for dimension, weight in self._argument.items():
            if not np.isclose(terms.pop(dimension, 0), multiple * weight, rtol=1e-13, atol=0):
                raise _NotAFunction
        const = terms.pop(ONE, 0)
        parts = [
            (multiple, (self._lo, self._hi)),
            *((w, self._dimension(d)) for d, w in terms.items()),
        ]
        lo = (
            np.sum([w * (most if w < 0 else least) for w, (least, most) in parts], 0) + const - blur
        )
        hi = (
            np.sum([w * (least if w < 0 else most) for w, (least, most) in parts], 0) + const + blur
        )
        if self._facts.is_integer(form):
            return np.ceil(lo - 1e-6), np.floor(hi + 1e-6)
        return lo, hi

    def _unrounded(self, form: Linear) -> tuple[dict[int, float], float]:
        """An argument of several terms is rounded term by term, each by up to one half."""
        terms, blur = dict(form.terms()), 0.0
        for dimension, weight in form.terms():
            rounds = self._facts.known[dimension].rounds
            if (
                rounds
                and dimension not in self._argument
                and rounds.dimensions[0] in self._argument
            ):
                del terms[dimension]
                (read,), (scale,) = rounds.dimensions, rounds.weights
                terms[read] = terms.get(read, 0) + weight * scale
                blur += abs(weight) * (0.5 + self._facts.rounding(rounds))
        return terms, blur

    def _dimension(self, dimension: int) -> Ranges:
        if dimension not in self._of_dimension:
            self._of_dimension[dimension] = self._pushed_through(dimension)
        return self._of_dimension[dimension]

    def _pushed_through(self, dimension: int) -> Ranges:
        facts = self._facts
        source, known = facts.sources[dimension], facts.known[dimension]
        if not isinstance(source, Rectified):
            raise _NotAFunction
        if known.rounds is not None:
            (lo, hi), blur = self.of(known.rounds), 0.5 + facts.rounding(known.rounds)
            return np.ceil(lo - blur), np.floor(hi + blur)
        images = [
            curve.image(*self.of(direction), facts.is_integer(direction))
            for direction, curve in facts.curves(dimension).items()
        ]
        lo, hi = np.sum(images, axis=0)
        blur = units.rounding(facts, source) if known.error else 0
        return lo - blur, hi + blur
