"""Random well-typed programs over all of `tracr.rasp` and `compiler.ops`, as Python source."""

import re
from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.program_grammar import CONSTANTS, FRAGMENTS, RULES, UNIONS, VOCABULARIES
from compiler import Program

_PRELUDE = """\
import numpy as np
from tracr.rasp.rasp import *
from compiler import Program, ops
class Hour(int):
    __add__ = __radd__ = lambda x, y: (int(x) + y) % 3
    __lt__ = lambda x, y: int(x) > y
"""

_HOLE = re.compile(r"<([a-z]+)>")


@dataclass(frozen=True)
class RandomProgram:
    """`source` is a file that `raspc verify file.py:program` accepts."""

    source: str
    length: int

    def __repr__(self) -> str:
        return self.source

    def build(self) -> Program:
        defined: dict[str, Any] = {}
        exec(self.source, defined)
        return defined["program"]


def random_program(random: Random, long_share: float = 0) -> RandomProgram:
    """Hypothesis can drive and shrink this, through `strategies.randoms()`.

    Its length is at most 24, but for the `long_share` of programs that have from 40 to 300.
    """
    kind, vocabulary = random.choice(VOCABULARIES)
    causal = random.choice([False, True])
    length = random.choice([1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 8, 8, 12, 24])
    if random.random() < long_share:
        length = random.choice([40, 64, 65, 100, 130, 200, 300])
    writer = _Writer(random, kind, causal, length)
    kind = random.choice(["int", "int", "bool", "bool", "text", "real", "real", "mixed"])
    output = writer.define(kind, depth=random.randint(1, 4))
    if random.random() < {"real": 0.9, "int": 0.2, "bool": 0.2}.get(kind, 0):
        output = f"numerical({output})"
    last_line = f"program = Program({output}, {vocabulary}, {length}, causal={causal})\n"
    return RandomProgram(_PRELUDE + "".join(writer.lines) + last_line, length)


class _Writer:
    def __init__(self, random: Random, token_type: str, causal: bool, longest: int) -> None:
        self._random, self._causal, self._longest = random, causal, longest
        self.lines: list[str] = []
        self._defined = defaultdict[str, list[str]](list, int=["indices"])
        self._defined[token_type].append("tokens")

    def define(self, kind: str, depth: int) -> str:
        rules = [rule.strip() for rule in re.split("[;\n]", RULES[kind].strip())]
        if self._causal:  # No causal model can know the length, or check it.
            rules = [rule for rule in rules if "length" not in rule and "Constant" not in rule]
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
        return all(hole not in RULES or self._defined[hole] for hole in holes)

    def _fill(self, hole: str, depth: int) -> str:
        random = self._random
        if hole == "longest":
            return str(self._longest)
        if hole in CONSTANTS:
            return repr(random.choice(CONSTANTS[hole]))
        if hole in FRAGMENTS:
            return random.choice(FRAGMENTS[hole])
        kind = random.choice(UNIONS.get(hole, [hole]))
        if self._defined[kind] and (depth <= 0 or random.random() < 0.4):
            return random.choice(self._defined[kind])
        return self.define(kind, depth)
