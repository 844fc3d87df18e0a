"""Teaches Numba the vectors of `lanes`: the type of each result, and LLVM's instructions for it."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from compiler.executors.sparse import lanes
from compiler.executors.sparse.lanes import BLOCK, LANES

_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector({dtype}, {count})")


class _Register(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


class _Call:
    """One call in the kernel: its `arguments`, their `kinds`, and the kind of its `result`."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder, self.arguments = context, builder, arguments
        self.kinds, self.result = signature.args, signature.return_type

    def cast(self, place: int, kind: _Vector) -> Any:
        """An argument as this kind of vector. A number fills every lane."""
        builder, value, given = self.builder, self.arguments[place], self.kinds[place]
        wanted = self.context.get_value_type(kind)
        if isinstance(given, _Vector):
            return (builder.fpext if kind.dtype == types.float64 else builder.fptrunc)(
                value, wanted
            )
        number = self.context.cast(builder, value, given, kind.dtype)
        return self.shuffled(builder.insert_element(wanted(None), number, _INDEX(0)), lambda _: 0)

    def shuffled(self, vector: Any, source_of: Callable[[int], int]) -> Any:
        sources = [source_of(lane) for lane in range(vector.type.count)]
        order = ir.VectorType(_INDEX, len(sources))(sources)
        return self.builder.shuffle_vector(vector, vector, order)

    def operands(self) -> list[Any]:
        """The last two arguments, as vectors of one kind."""
        return [self.cast(place, _common(*self.kinds[-2:])) for place in (-2, -1)]

    def address(self, kind: _Vector) -> Any:
        """Of the vector in the first argument that starts at the second."""
        context, builder = self.context, self.builder
        array = context.make_array(self.kinds[0])(context, builder, self.arguments[0])
        start = context.cast(builder, self.arguments[1], self.kinds[1], types.intp)
        pointer = context.get_value_type(kind).as_pointer()
        return builder.bitcast(builder.gep(array.data, [start]), pointer)


def _common(left: Any, right: Any) -> Any:
    """The kind that both operands are brought to, or None unless one of them is a vector."""
    counts = [kind.count for kind in (left, right) if isinstance(kind, _Vector)]
    narrow = all(getattr(kind, "dtype", kind) == types.float32 for kind in (left, right))
    return _Vector(types.float32 if narrow else types.float64, counts[0]) if counts else None


def _flags(left: Any, right: Any) -> Any:
    kind = _common(left, right)
    return kind and _Vector(types.boolean, kind.count)


def _load(call: _Call) -> Any:
    return call.builder.load(call.address(call.result), align=4)


def _store(call: _Call) -> Any:
    kind = _Vector(call.kinds[0].dtype, LANES)
    call.builder.store(call.cast(2, kind), call.address(kind), align=4)
    return call.context.get_dummy_value()


def _fraction(call: _Call) -> Any:
    vector = call.cast(0, call.result)
    kind = ir.FunctionType(vector.type, [vector.type])
    floor = get_or_insert_function(call.builder.module, kind, f"llvm.floor.v{LANES}f64")
    return call.builder.fsub(vector, call.builder.call(floor, [vector]))


def _total(call: _Call) -> Any:
    sums, half = call.cast(0, _Vector(types.float64, LANES)), LANES
    while half := half // 2:
        sums = call.builder.fadd(sums, call.shuffled(sums, half.__xor__))
    return call.builder.extract_element(sums, _INDEX(0))


def _bits(call: _Call) -> Any:
    packed = call.builder.bitcast(call.arguments[0], ir.IntType(call.kinds[0].count))
    return call.builder.zext(packed, ir.IntType(64))


def _teach(function: Any, result: Any, write: Callable[[_Call], Any], *patterns: Any) -> None:
    type_callable(function)(lambda _context: result)
    for pattern in patterns or [[types.VarArg(types.Any)]]:
        lower_builtin(function, *pattern)(lambda *call: write(_Call(*call)))


def _teach_operator(function: Any, result: Any, instruction: str, *test: str) -> None:
    def write(call: _Call) -> Any:
        return getattr(call.builder, instruction)(*test, *call.operands())

    pairs = (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)
    _teach(function, result, write, *pairs)


def teach_numba() -> None:
    register_model(_Vector)(_Register)
    _teach(lanes.load, lambda array, _: _Vector(array.dtype, LANES), _load)
    _teach(lanes.load_block, lambda array, _: _Vector(array.dtype, BLOCK), _load)
    _teach(lanes.store, lambda _array, _start, _vector: types.none, _store)
    _teach(lanes.rounded, lambda v: _Vector(types.float32, v.count), lambda c: c.cast(0, c.result))
    _teach(lanes.fraction, lambda _: _Vector(types.float64, LANES), _fraction)
    _teach(
        lanes.where,
        lambda _, chosen, other: _common(chosen, other),
        lambda call: call.builder.select(call.arguments[0], *call.operands()),
    )
    _teach(lanes.total, lambda _: types.float64, _total)
    _teach(lanes.bits, lambda _: types.int64, _bits)
    _teach(
        lanes.lowest_bit,
        lambda _: types.int64,
        lambda call: call.builder.cttz(call.arguments[0], ir.IntType(1)(1)),
    )
    _teach_operator(operator.add, _common, "fadd")
    _teach_operator(operator.sub, _common, "fsub")
    _teach_operator(operator.mul, _common, "fmul")
    _teach_operator(operator.truediv, _common, "fdiv")
    _teach_operator(operator.ne, _flags, "fcmp_unordered", "!=")
    _teach_operator(operator.lt, _flags, "fcmp_ordered", "<")
    _teach_operator(operator.gt, _flags, "fcmp_ordered", ">")
