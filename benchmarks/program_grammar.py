"""What random programs are made of.

A rule is an expression with holes. A hole names a type, and takes a variable of that type, or
else a kind of constant. "Real" values rest on a mean or a fraction; "mixed" ones have any type.
"""

# A rule takes one line.
# ruff: noqa: E501

from typing import Any

import numpy as np
from tracr.rasp.rasp import Comparison

VOCABULARIES: list[tuple[str, list[Any]]] = [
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
    ("text", ["a"]),
    ("int", [7]),
    ("real", [0.1]),
    ("int", list(range(12))),
    ("int", [2**24 - 1, 2**24, 2**24 + 1]),
    ("int", [2**53 - 1, 2**53, 2**53 + 1, 2**53 + 2]),
    ("real", [-0.0, 1.0, 2.0**24, 2.0**53]),
    ("real", [np.float64(0.5), np.float64(1), 2.0]),
    ("mixed", [np.int64(2), np.float32(0.5), np.True_, 3]),
]

CONSTANTS: dict[str, list[Any]] = {
    "k": [-2, -1, 0, 0, 1, 1, 2, 3, 5],
    "n": [1, 2, 3, 4],
    "big": [1000, -4096, 10**6, 2**24 - 1, 2**24, 2**24 + 1, 2**53, 2**53 + 1, 10**20],
    "fraction": [0.5, -0.25, 1.5, 2.0, 0.1, -0.3, 0.001, 1000.5, 1 / 3, np.float64(0.5)],
    "word": ["a", "b", "c", "z"],
    "truth": [False, True],
    "default": [None, None, 0, 1, -1, 0.5, True, "none", np.float64(0.25)],
}
FRAGMENTS = {
    "op": ["<", "<=", "==", "!=", ">", ">="],
    "comparison": [str(Comparison.EQ)] * 2 + list(map(str, Comparison)),
    "end": ["ops.first", "ops.last"],
    "best": ["ops.maximum", "ops.minimum"],
    "place": ["ops.argmax", "ops.argmin"],
    "order": ["Comparison.LT", "Comparison.LEQ", "Comparison.GT", "Comparison.GEQ"],
    "never": ["(indices < 0)", "(indices > 10**6)", "Full(False)", "(Full(1) > 2)"],
    "numpy": ["np.float64", "np.float64", "np.float32", "np.int64", "np.tanh"],
}
UNIONS = {
    "number": ["int", "int", "bool", "real"],
    "any": ["int", "int", "bool", "text", "real", "mixed"],
    "discrete": ["int", "bool", "text"],
}

RULES = {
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
        ops.where(<never>, <int>, <k>); <int> * 0; Full(<k>) + <big>; <best>(<selector>, <int>, <k>)
        <place>(<selector>, <number>, <k>); SequenceMap(lambda x, y: <k> * x - y + <n>, <int>, <int>)
        SelectorWidth(<ranking>); SequenceMap(lambda i, n: (i + <k>) % n, indices, length)
        SequenceMap(lambda m, n: round(m * n), Aggregate(s := <selector>, <int>, 0), SelectorWidth(s))
        ConstantSOp(([2, 0, 1] * <longest>)[:<longest>])""",
    "bool": """
        <int> <op> <k>; <int> <op> <k>; <int> <op> <big>; <number> <op> <fraction>; <real> <op> <k>
        <text> <op> <word>; <any> == <k>; ~<bool>; ~<any>; sop_not(<number>); <bool> & <truth>
        <bool> & <bool>; <bool> & <bool>; <bool> | <bool>; <bool> | <bool>
        ops.equal(<int>, <int>); ops.less(<number>, <number>); ops.one_of(<discrete>, {1, 2, 'b'})
        SequenceMap(lambda x, y: x == y, <any>, <any>); Map(lambda x: type(x) is int, <any>)
        ops.exists(<selector>, <bool>); ops.exists(<selector>, <bool>)
        <end>(<selector>, <bool>, <truth>); ops.where(<bool>, <bool>, <bool>)
        <never>; <real> <op> <big>; SequenceMap(lambda x, y: x <op> y + <k>, <number>, <number>)
        Map(lambda x: type(x) is float, <number>); Map(lambda x: ~(x > 0.6) == -1, <real>)
        Aggregate(<selector>, <discrete> == <k>, <k>) <op> <fraction>
        Aggregate(s := <selector>, <bool>, 0) * <n> - Aggregate(s, <int>, <k>) <op> <k>
        SequenceMap(lambda x, y: x <op> y, Aggregate(s := <selector>, <bool>, 0), Aggregate(s, <bool>, 0))""",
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
        ops.where(<bool>, <real>, <fraction>); ops.mean(<selector>, <number>)
        Full(<fraction>); ops.where(<never>, <number>, <k>); ops.where(<never>, <real>, <fraction>)
        Aggregate(<selector>, Full(<fraction>), <fraction>); Aggregate(<selector>, <real>, 0)
        Aggregate(<selector>, ops.where(<never>, <number>, 0), 0); <real> + <big> - <big>
        Aggregate(s := <selector>, Aggregate(s, <number>, 0), 0); Map(np.float64, <number>)
        <best>(<selector>, <number>, <fraction>); Map(lambda x: x * <fraction> - <k>, <number>)
        Aggregate(Select(v := <int>, v, Comparison.EQ), SelectorWidth(Select(v, v, <comparison>)))
        Aggregate(Select(v := <number>, <int>, Comparison.EQ), v, <k>); Map(Hour, <int>)
        Aggregate(Select(SelectorWidth(<ranking>), indices, Comparison.EQ), <number>, 0)""",
    "mixed": """
        Aggregate(<selector>, <any>, <default>); <end>(<selector>, <any>, <default>)
        ops.lookup(<any>, <int>, <default>); ops.where(<any>, <any>, <default>); <any> & <any>
        Map(lambda x: x or None, <any>); SequenceMap(lambda x, y: (x, y), <discrete>, <discrete>)
        ops.table(<any>, {0: float('inf'), 1: float('nan'), 'a': [1]}, <default>)
        Map(<numpy>, <number>); Map(lambda x: (x,), <any>); ops.where(<never>, <any>, <default>)
        Aggregate(<selector>, ops.where(<never>, <int> * <fraction>, 0), 0)
        ops.count(<selector>, <default>)""",
    "ranking": """
        Select(indices, indices, <order>); Select(v := <any>, v, <order>)
        Select(v := SequenceMap(lambda x, i: (x, i), <discrete>, indices), v, <order>)
        Select(v := <int> * <longest> + indices, v, <order>)
        Select(v := <int>, v, <order>) | (Select(v, v, <comparison>) & Select(indices, indices, <order>))""",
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
        Select(same := <int>, same, <comparison>); <ranking>; <selector> & <ranking>
        Select(<int>, <int>, lambda k, q: <k> * k <op> q + <k>); ops.flagged(<never>)""",
}
