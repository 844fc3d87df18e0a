"""The first pass: a program as a graph, with a unique name for each expression.

Nodes are keyed by `id`. An SOp cannot be a key (its `==` builds a map), and tracr's labels collide.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from pathlib import PurePath
from typing import NamedTuple

from tracr.rasp import rasp

from compiler.frontend.declarations import declaration_of, family_of
from compiler.frontend.operators import Function, unfused
from compiler.frontend.shorthand import annotation, operands_of, shorthand_of
from compiler.support import limits
from compiler.support.errors import CompileError

Children = Callable[[rasp.RASPExpr], Sequence[rasp.RASPExpr]]


class Origin(NamedTuple):
    """An expression as messages and inspection show it. `Variable` explains the fields."""

    name: str
    named: bool = False
    mechanism: str = "program"
    source: str = ""
    serves: str = ""
    family: str = ""
    label: str = ""

    def __str__(self) -> str:
        return f"`{self.name}` ({self.source})" if self.source else f"`{self.name}`"


_NO_READER = Origin("")
_PRIMITIVES = "tokens", "indices", "length"
_DEFAULT_NAMES: dict[type, str] = {}


def in_order(root: rasp.RASPExpr, children: Children) -> list[rasp.RASPExpr]:
    """Every expression under `root`, once, after its children."""
    return _Walk([root], children).in_order()


@dataclass(frozen=True, eq=False)
class ProgramGraph:
    """The `expressions` that the `output` and the `kept` ones need, each after its operands.

    `origins` has each one's name, by its `id`. The `pinned` names must get a dimension each.

    tracr fuses a map of a map, so `~opens` is a map of the tokens that has forgotten `opens`.
    `resumed` has, for such a map, the named one that it began with and the functions that follow.
    """

    output: rasp.SOp
    kept: tuple[rasp.SOp, ...]
    pinned: frozenset[str]
    expressions: tuple[rasp.RASPExpr, ...]
    origins: Mapping[int, Origin]
    resumed: Mapping[int, tuple[rasp.Map, list[Function]]]

    def name(self, expr: rasp.RASPExpr) -> str:
        return self.origins[id(expr)].name

    def is_literal(self, expr: rasp.RASPExpr) -> bool:
        """Whether it is a constant without a name, which no one looks for among the variables."""
        is_wanted = self.origins[id(expr)].named or expr is self.output
        return not is_wanted and isinstance(expr, rasp.Full)

    def operands(self, expr: rasp.RASPExpr) -> Sequence[rasp.RASPExpr]:
        """What the programmer wrote `expr` in terms of."""
        return [self.resumed[id(expr)][0]] if id(expr) in self.resumed else operands_of(expr)


def program_graph(
    output: rasp.SOp, keep: Sequence[rasp.SOp] = (), pin: Collection[str] = ()
) -> ProgramGraph:
    if not isinstance(output, rasp.SOp):
        raise CompileError(f"the program is a {type(output).__name__}; it must be an SOp")
    walk = _Walk([output, *keep], operands_of)
    resumed = _resumed(list(walk.expressions.values()))
    for fused, (begun, _) in resumed.items():
        walk.link(fused, id(begun))
    expressions = walk.in_order()
    origins: dict[int, Origin] = {}
    uses: Counter[str] = Counter()
    for expr in reversed(expressions):
        reader = origins.get(walk.first_readers.get(id(expr), 0), _NO_READER)
        origins[id(expr)] = _origin(expr, reader, uses)
    if unknown := set(pin) - {origin.name for origin in origins.values()}:
        raise ValueError(f"cannot pin {sorted(unknown)}: the program has no such variable")
    return ProgramGraph(output, tuple(keep), frozenset(pin), tuple(expressions), origins, resumed)


def _resumed(expressions: Sequence[rasp.RASPExpr]) -> dict[int, tuple[rasp.Map, list[Function]]]:
    maps = [(expr, unfused(expr.f)) for expr in expressions if isinstance(expr, rasp.Map)]
    named = {(id(m.inner), *map(id, steps)): m for m, steps in maps if _name(m) != _default_name(m)}
    lengths = sorted({len(key) - 1 for key in named})
    resumed = {}
    for fused, steps in maps:
        for done in (length for length in lengths if length < len(steps)):
            if (begun := named.get((id(fused.inner), *map(id, steps[:done])))) is not None:
                resumed[id(fused)] = begun, steps[done:]
    return resumed


def _origin(expr: rasp.RASPExpr, reader: Origin, uses: Counter[str]) -> Origin:
    """An expression without a name is called after the named one that it helps to compute."""
    kind = _default_name(expr)
    given, primitive = _name(expr), kind in _PRIMITIVES
    name, named, serves = str(given), primitive or given != kind, ""
    if not named:
        shorthand = shorthand_of(expr)
        serves = reader.serves or reader.name
        name = f"{serves}/" * bool(serves) + (shorthand.operator if shorthand else name)
    uses[name] = count = uses.get(name, 0) + 1
    if count > 1:
        name = f"{name}#{count}"
    if primitive:
        return Origin(name, named, "input")
    mechanism, place = reader.mechanism, ""
    if declaration := declaration_of(expr):
        mechanism = declaration.mechanism or _NO_READER.mechanism
        place = f"{_shortened(declaration.file)}:{declaration.line}"
    return Origin(name, named, mechanism, place, serves, *family_of(expr) or ())


def _name(expr: rasp.RASPExpr) -> str:
    """`expr.name`, without tracr's search for a default, unless a program has its own annotator."""
    if rasp.DEFAULT_ANNOTATORS["name"] is not rasp.default_name:
        return expr.name
    return annotation(expr, "name", _default_name(expr))


def _default_name(expr: rasp.RASPExpr) -> str:
    """The name of its class, which tracr finds by trying each class in turn."""
    if type(expr) not in _DEFAULT_NAMES:
        _DEFAULT_NAMES[type(expr)] = rasp.default_name(expr)
    return _DEFAULT_NAMES[type(expr)]


@cache
def _shortened(file: str) -> str:
    """Only the last folder is kept, so that a model file says nothing of the machine."""
    return "/".join(PurePath(file).parts[-2:])


class _Walk:
    """The `expressions` under some roots, and the first reader of each that it met, by `id`."""

    def __init__(self, roots: Sequence[rasp.RASPExpr], children: Children) -> None:
        self.expressions = {id(root): root for root in roots}
        self.first_readers: dict[int, int] = {}
        self._reads: dict[int, list[int]] = defaultdict(list)
        pending = list(roots)
        while pending:
            expr = pending.pop()
            for child in children(expr):
                if id(child) not in self.expressions:
                    self.expressions[id(child)] = child
                    pending.append(child)
                self.link(id(expr), id(child))
            count = len(self.expressions)
            limits.require(count, limits.EXPRESSIONS, "expressions", "shorten the program")

    def link(self, reader: int, read: int) -> None:
        self._reads[reader].append(read)
        self.first_readers.setdefault(read, reader)

    def in_order(self) -> list[rasp.RASPExpr]:
        """Depth first, with a stack of its own, since programs can be very deep."""
        ordered, seen = [], set[int]()
        stack = [(0, iter(self.expressions))]
        while stack:
            if (read := next(filterfalse(seen.__contains__, stack[-1][1]), None)) is not None:
                seen.add(read)
                stack.append((read, iter(self._reads[read])))
            else:
                ordered.append(stack.pop()[0])
        return [self.expressions[node] for node in ordered[:-1]]
