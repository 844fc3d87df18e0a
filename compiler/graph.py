"""The first pass: a program as a graph, with a unique name for each expression.

Nodes are keyed by `id`. An SOp cannot be a key (its `==` builds a map), and tracr's labels collide.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import networkx as nx
from tracr.rasp import rasp

from compiler import limits
from compiler.ops import Shorthand
from compiler.sources import source_of

Children = Callable[[rasp.RASPExpr], Sequence[rasp.RASPExpr]]


@dataclass(frozen=True)
class Origin:
    """An expression as messages and inspection show it. Its mechanism is its file's name."""

    name: str
    named: bool = False
    mechanism: str = "program"
    source: str = ""

    def __str__(self) -> str:
        return f"`{self.name}` ({self.source})" if self.source else f"`{self.name}`"


def shorthand_of(expr: rasp.RASPExpr) -> Shorthand | None:
    return expr.annotations.get("shorthand")


def operands_of(expr: rasp.RASPExpr) -> Sequence[rasp.RASPExpr]:
    """What the programmer passed, which for a shorthand is not its expansion."""
    shorthand = shorthand_of(expr)
    return shorthand.operands if shorthand else expr.children


def in_order(root: rasp.RASPExpr, children: Children) -> list[rasp.RASPExpr]:
    """Every expression under `root`, once, after its children."""
    return _sorted(_walk([root], children))


class ProgramGraph:
    """The expressions that some roots depend on, with an edge from each to its operands."""

    def __init__(self, roots: Sequence[rasp.SOp]) -> None:
        self.output = roots[0]
        self._graph = _walk(roots, operands_of)
        self.expressions = _sorted(self._graph)
        self._origins: dict[int, Origin] = {}
        uses: Counter[str] = Counter()
        for expr in reversed(self.expressions):
            self._origins[id(expr)] = self._describe(expr, uses)
        self.names = {origin.name for origin in self._origins.values()}

    def origin(self, expr: rasp.RASPExpr) -> Origin | None:
        return self._origins.get(id(expr))

    def name(self, expr: rasp.RASPExpr) -> str:
        return self._origins[id(expr)].name

    def _describe(self, expr: rasp.RASPExpr, uses: Counter[str]) -> Origin:
        """An expression without a name is called after the named one that it helps to compute."""
        readers = self._graph.predecessors(id(expr))
        reader = next((self._origins[r] for r in readers), Origin(""))
        primitive = isinstance(expr, rasp.TokensType | rasp.IndicesType | rasp.LengthType)
        named = primitive or expr.name != rasp.default_name(expr)
        name = str(expr.name)
        if not named:
            shorthand = shorthand_of(expr)
            name = shorthand.operator if shorthand else name
            name = f"{reader.name.split('/')[0]}/{name}".removeprefix("/")
        uses[name] += 1
        if uses[name] > 1:
            name = f"{name}#{uses[name]}"
        if primitive:
            return Origin(name, named, "input")
        source = source_of(expr)
        if source is None:
            return Origin(name, named, reader.mechanism)
        # Only the last folder is kept, so that a model file says nothing of the machine.
        *folders, file = PurePath(source[0]).parts[-2:]
        place = f"{'/'.join([*folders, file])}:{source[1]}"
        return Origin(name, named, file.removesuffix(".py"), place)


def _walk(roots: Sequence[rasp.RASPExpr], children: Children) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from((id(root), {"expr": root}) for root in roots)
    pending = list(roots)
    while pending:
        expr = pending.pop()
        for child in children(expr):
            if id(child) not in graph:
                graph.add_node(id(child), expr=child)
                pending.append(child)
            graph.add_edge(id(expr), id(child))
        limits.require(len(graph), limits.EXPRESSIONS, "expressions", "shorten the program")
    return graph


def _sorted(graph: nx.DiGraph) -> list[rasp.RASPExpr]:
    return [graph.nodes[node]["expr"] for node in nx.dfs_postorder_nodes(graph)]
