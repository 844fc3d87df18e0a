"""Random well-typed programs over all of `tracr.rasp` and `compiler.ops`, as Python source.

A rule is an expression with holes. A hole names a type, and takes a variable of that type, or
else a kind of constant. "Real" values rest on a mean or a fraction; "mixed" ones have any type.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Any

from tracr.rasp.rasp import Comparison

from compiler import Program

_PRELUDE = """\
from tracr.rasp.rasp import *
from compiler import Program, ops
"""

_VOCABULARIES: list[tuple[str, list[Any]]] = [
    ("text", ["a", "b"]),
    ("text", ["a", "b", "c"]),
    ("text", ["", "a", "ab", "c", "é"]),
    ("int", [0, 1]),
    ("int", [0, 1, 2, 3]),
    ("int", [-3, -1, 0, 2]),
    ("int", [1, 2, 5, 7, 10]),
    ("int", [-1000, 0, 999, 1000]),
    ("int", [3, 1_000_000, 1_000_001]),
    ("bool", [False, True]),
    ("real", [-1.5, 0.25, 2.0]),
    ("real", [0.001, 0.002, 0.1]),
    ("mixed", [2, 10, "15", "1"]),
    ("mixed", [None, "a", 0.5, 1]),
]

_CONSTANTS: dict[str, list[Any]] = {
    "k": [-2, -1, 0, 0, 1, 1, 2, 3, 5],
    "n": [1, 2, 3, 4],
    "big": [1000, -4096, 10**6, 2**24 + 1, 10**20],
    "fraction": [0.5, -0.25, 1.5, 2.0, 0.1, -0.3, 0.001, 1000.5],
    "word": ["a", "b", "c", "z"],
    "truth": [False, True],
    "default": [None, None, 0, 1, -1, 0.5, True, "none"],
}
_FRAGMENTS = {
    "op": ["<", "<=", "==", "!=", ">", ">="],
    "comparison": [str(Comparison.EQ)] * 2 + list(map(str, Comparison)),
    "end": ["ops.first", "ops.last"],
}
_UNIONS = {
    "number": ["int", "int", "bool", "real"],
    "any": ["int", "int", "bool", "text", "real", "mixed"],
    "discrete": ["int", "bool", "text"],
}

_RULES = {
    "int": """
        <int> + <k>; <k> - <int>; <int> * <k>; <int> * <big>; <int> + <big>; <bool> * <n>
        <int> + <int>; <int> - <int>; <int> * <int>; <int> + <bool>; <int> | <int>
        LinearSequenceMap(<int>, <int>, <k>, <k>); Full(<k>); length
        Map(lambda x: x % <n>, <int>); Map(abs, <int>); Map(lambda x: 6 // (x - 2), <int>)
        Map(lambda x: x * x, <int>, simplify=False); Map(len, <text>); Map(round, <real>)
        SequenceMap(max, <int>, <int>); SequenceMap(lambda x, y: x % (y - 3), <int>, <int>)
        SelectorWidth(<selector>); SelectorWidth(<selector>); ops.count(<selector>, <n>)
        ops.lookup(<int>, <int>, <k>); ops.lookup(<int>, indices - <n>, None)
        <end>(<selector>, <int>, <k>); <end>(<selector>, indices, <int>)
        ops.last(ops.flagged(<bool>), indices); ops.where(<bool>, <int>, <int>)
        ops.cases([(<bool>, <k>), (<bool>, <int>)], <int>); ops.choose(<int>, [<int>, <k>], <int>)
        ops.table(<discrete>, {0: <k>, 2: <big>, 'a': <k>}, <k>)
        ConstantSOp(([2, 0, 1] * 8)[:<longest>])""",
    "bool": """
        <int> <op> <k>; <int> <op> <k>; <int> <op> <big>; <number> <op> <fraction>; <real> <op> <k>
        <text> <op> <word>; <any> == <k>; ~<bool>; ~<any>; sop_not(<number>); <bool> & <truth>
        <bool> & <bool>; <bool> & <bool>; <bool> | <bool>; <bool> | <bool>
        ops.equal(<int>, <int>); ops.less(<number>, <number>); ops.one_of(<discrete>, {1, 2, 'b'})
        SequenceMap(lambda x, y: x == y, <any>, <any>); Map(lambda x: type(x) is int, <any>)
        ops.exists(<selector>, <bool>); ops.exists(<selector>, <bool>)
        <end>(<selector>, <bool>, <truth>); ops.where(<bool>, <bool>, <bool>)""",
    "text": """
        Map(str, <discrete>); Map(str.upper, <text>); Map(lambda x: 'abcz'[x % 5], <int>)
        Full(<word>); <text> + <text>; <end>(<selector>, <text>, <word>)
        ops.lookup(<text>, <int>, <word>)
        Aggregate(<selector>, <text>); Aggregate(Select(indices, <int>, Comparison.EQ), <text>)
        ops.where(<bool>, <text>, <word>); ops.choose(<int>, [<word>, <text>], <word>)""",
    "real": """
        Aggregate(<selector>, <int>, <k>); Aggregate(<selector>, <bool>, 0)
        Aggregate(<selector>, numerical(<number>), 0); Aggregate(<selector>, <number>)
        Aggregate(<selector>, <real>, <fraction>); <end>(<selector>, <real>, <fraction>)
        <number> * <fraction>; <number> + <fraction>; <number> / <n>; <k> / (<int> - 3)
        <real> * <k>; <real> + <number>; <number> - <real>; <real> * <number>
        LinearSequenceMap(<number>, <number>, <fraction>, <k>)
        Map(abs, <real>); Map(lambda x: x * x, <real>); Map(lambda x: max(x, 0), <real>)
        ops.where(<bool>, <real>, <fraction>); ops.mean(<selector>, <number>)""",
    "mixed": """
        Aggregate(<selector>, <any>, <default>); <end>(<selector>, <any>, <default>)
        ops.lookup(<any>, <int>, <default>); ops.where(<any>, <any>, <default>); <any> & <any>
        Map(lambda x: x or None, <any>); SequenceMap(lambda x, y: (x, y), <discrete>, <discrete>)
        ops.table(<any>, {0: float('inf'), 1: float('nan'), 'a': [1]}, <default>)""",
    "selector": """
        Select(indices, indices, <comparison>); Select(indices, <int>, <comparison>)
        Select(<int>, <int>, <comparison>); Select(<int>, <int>, <comparison>)
        Select(<text>, <text>, <comparison>); Select(<number>, <number>, <comparison>)
        Select(<any>, <any>, Comparison.EQ); Select(<mixed>, <any>, lambda k, q: k != q)
        Select(indices, indices, lambda k, q: k == q + <k>); Select(<int>, Full(<k>), <comparison>)
        Select(<int>, <int>, lambda k, q: (k + q) % <n> == 0)
        Select(<int>, <int>, lambda k, q: 5 // (k - q + <n>) > 0)
        <selector> & <selector>; <selector> & <selector>; <selector> | <selector>; ~<selector>
        SelectorNot(<selector>); SelectorOr(<selector>, <selector>)
        ops.flagged(<bool>); ops.flagged_by(<int>, [<bool>, <bool>])
        ConstantSelector([[k * q % 3 == 1 for k in range(<longest>)] for q in range(<longest>)])
        Select(same := <int>, same, <comparison>)""",
}
_HOLE = re.compile(r"<([a-z]+)>")


@dataclass(frozen=True)
class RandomProgram:
    """`source` is a file that `raspc verify file.py:program` accepts."""

    source: str

    def __repr__(self) -> str:
        return self.source

    def build(self) -> Program:
        defined: dict[str, Any] = {}
        exec(self.source, defined)
        return defined["program"]


def random_program(random: Random) -> RandomProgram:
    """Hypothesis can drive and shrink this, through `strategies.randoms()`."""
    kind, vocabulary = random.choice(_VOCABULARIES)
    causal = random.choice([False, True])
    length = random.choice([1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 8, 8, 12, 24])
    writer = _Writer(random, kind, causal, length)
    kind = random.choice(["int", "int", "bool", "bool", "text", "real", "real", "mixed"])
    output = writer.define(kind, depth=random.randint(1, 4))
    if random.random() < {"real": 0.9, "int": 0.2, "bool": 0.2}.get(kind, 0):
        output = f"numerical({output})"
    last_line = f"program = Program({output}, {vocabulary}, {length}, causal={causal})\n"
    return RandomProgram(_PRELUDE + "".join(writer.lines) + last_line)


class _Writer:
    def __init__(self, random: Random, token_type: str, causal: bool, longest: int) -> None:
        self._random, self._causal, self._longest = random, causal, longest
        self.lines: list[str] = []
        self._defined = defaultdict[str, list[str]](list, int=["indices"])
        self._defined[token_type].append("tokens")

    def define(self, kind: str, depth: int) -> str:
        rules = [rule.strip() for rule in re.split("[;\n]", _RULES[kind].strip())]
        if self._causal:  # No causal model can know the length, or check it.
            rules = [rule for rule in rules if not rule.startswith(("length", "Constant"))]
        if depth <= 0:
            rules = [rule for rule in rules if self._needs_nothing_new(rule)]
        rule = self._random.choice(rules)
        expression = _HOLE.sub(lambda hole: self._fill(hole[1], depth - 1), rule)
        name = f"{kind}{len(self.lines)}"
        self.lines.append(f"{name} = {expression}\n")
        self._defined[kind].append(name)
        return name

    def _needs_nothing_new(self, rule: str) -> bool:
        holes = _HOLE.findall(rule)
        return all(hole not in _RULES or self._defined[hole] for hole in holes)

    def _fill(self, hole: str, depth: int) -> str:
        random = self._random
        if hole == "longest":
            return str(self._longest)
        if hole in _CONSTANTS:
            return repr(random.choice(_CONSTANTS[hole]))
        if hole in _FRAGMENTS:
            return random.choice(_FRAGMENTS[hole])
        kind = random.choice(_UNIONS.get(hole, [hole]))
        if self._defined[kind] and (depth <= 0 or random.random() < 0.4):
            return random.choice(self._defined[kind])
        return self.define(kind, depth)
