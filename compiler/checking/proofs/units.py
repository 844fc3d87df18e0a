"""What a dimension holds that is a sum of ReLU units."""

from compiler.checking.proofs import solver
from compiler.checking.proofs.facts import (
    EXACT,
    ROUNDING,
    SECOND_ORDER,
    Facts,
    Known,
    product_error,
)
from compiler.checking.proofs.methods import Methods
from compiler.ir.blueprint import Rectified
from compiler.ir.claims import Holds
from compiler.ir.linear import ONE, Linear

# From 2**23 to 2**24 the only float32 values are the integers, and this is midway.
_MIDWAY, _ROUNDABLE = 3 * 2**22, 2**22


def rounded_form(facts: Facts, source: Rectified) -> Linear | None:
    """The term t, if the units are `relu(t + 3 * 2**22) - 3 * 2**22`: float32 then rounds t."""
    match source.units:
        case ((Linear((0, read), (const, weight)), 1), (Linear((0,), (1,)), back)):
            term = Linear((read,), (weight,))
            if const == -back == _MIDWAY and max(facts.reach(term)) + 1 < _ROUNDABLE:
                return term
    return None


def fraction_under(facts: Facts, source: Rectified) -> int | None:
    """Whole multiples of fractions over one count, like the blocks of a mean, sum to another."""
    terms = [term for form, _ in source.units for term in form.terms()]
    heads = {facts.known[dimension].fraction_under for dimension, _ in terms if dimension != ONE}
    if len(heads) != 1 or any(weight % 1 for _, weight in [*terms, *source.units]):
        return None
    return heads.pop()


def has_range(facts: Methods, source: Rectified, holds: Holds, known: Known) -> bool:
    if known.rounds is not None:
        (lo, hi), error = facts.interval(known.rounds, holds.guards), facts.error(known.rounds)
        return holds.lo - 0.5 < lo - error and hi + error < holds.hi + 0.5
    if holds.error:
        lo, hi = facts.sum_range(source.units, holds.guards)
        known.lo, known.hi = max(known.lo, lo), min(known.hi, hi)
    return facts.sum_is_within(
        source.units, holds.lo - holds.error, holds.hi + holds.error, holds.guards
    )


def is_whole(facts: Methods, source: Rectified, guards: int) -> bool:
    """Whether every unit is an exact integer, and no partial sum of them passes 2**24."""
    if not all(w % 1 == 0 and _is_exact(facts, form, guards) for form, w in source.units):
        return False
    for sign in 1, -1:
        side = [(form, weight * sign) for form, weight in source.units if weight * sign > 0]
        roughly = sum(weight * facts.reach(form)[0] for form, weight in side)
        if roughly > EXACT and not facts.sum_is_within(side, 0, EXACT, guards):
            return False
    return True


def _is_exact(facts: Methods, form: Linear, guards: int) -> bool:
    """A unit may also read a mean that is zero or else large enough to switch it off.

    Rounding is monotonic, so such a term lowers the sum at least as far as an exact -1 would.
    """
    switches = {d for d, weight in form.terms() if -weight * facts.known[d].least >= SECOND_ORDER}
    if not switches:
        return facts.exact(form)
    rest = [term for term in form.terms() if term[0] not in switches]
    others = Linear(*zip(*rest, strict=True))
    fits = facts.exact(others) and facts.reach(others)[1] + len(switches) <= EXACT
    return fits and facts.is_within(others, -EXACT, 1, guards)


def is_accurate(facts: Methods, source: Rectified, holds: Holds) -> bool:
    """Whether float32 is within the claimed error, with all units on or with those that can be."""
    noise = sum(abs(weight) * facts.noise(form) for form, weight in source.units)
    if noise + rounding(facts, source) <= holds.error:
        return True

    def statement(formula: solver.Formula) -> str:
        on, errors = [], []
        for form, weight in source.units:
            x, error = formula.value(form), facts.error(form, rectified=True)
            is_on, relative = f"(> {x} {solver.number(-error)})", product_error(weight) + ROUNDING
            own = solver.number(abs(weight) * error * SECOND_ORDER)
            scaled = f"(* {solver.number(abs(weight) * relative * SECOND_ORDER)} {x})"
            on.append(f"(ite {is_on} 1 0)")
            errors.append(f"(ite {is_on} (+ {own} {scaled}) 0)")
        few = solver.between(solver.total(on), 0, 2)
        return f"(and {few} (<= {solver.total(errors)} {solver.number(holds.error)}))"

    return facts.solves(holds.guards, statement)


def rounding(facts: Facts, source: Rectified) -> float:
    """The error that float32 adds to these units and to their sum, whichever are on."""
    error, sides = 0.0, [0.0, 0.0]
    for form, weight in source.units:
        own = facts.rounding(form, rectified=True)
        size = abs(weight) * max(facts.interval(form)[1] + facts.noise(form) + own, 0)
        error += abs(weight) * own + size * product_error(weight, form.dimensions == (ONE,))
        sides[weight < 0] += size
    return (error + (len(source.units) - 1) * ROUNDING * max(sides)) * SECOND_ORDER
