"""float32 values side by side, as a numba type.

numba vectorises only the simplest loops; `Lanes` says it outright. Inside a kernel, lanes take + - * / abs,
and < <= > >= == != which give a `Mask` that takes & | ~. A number beside lanes is repeated in each.
Nothing checks bounds.

`load` and `repeat` give `LANES` values, one register of this processor. A kernel that needs a certain
width asks for it, as in `load8`. All else takes any width, but not two widths at once.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import lower_builtin, models, register_model, type_callable

from depthsr_ros.compute.registers import floats_a_register

LANES = floats_a_register()
MOST_LANES = 16
"""`LANES` on the widest processor. Memory is laid out for that, so that it is the same on all."""
LANE_NUMBERS = np.arange(MOST_LANES, dtype=np.float32)

Lanes = Any
Mask = Any
Float = Any
"""A single float32 in a kernel, which mypy would not take for a float."""
intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.

_F32, _I32, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)


class _Vector(types.Type):
    element: Any

    def __init__(self, width: int) -> None:
        super().__init__(f"{type(self).__name__.strip('_')}{width}")
        self.width = width


class _Lanes(_Vector):
    element = _F32


class _Mask(_Vector):
    element = _BIT


for _kind in _Lanes, _Mask:
    register_model(_kind)(
        lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(kind.element, kind.width))
    )


def _width(*kinds: Any) -> int:
    """The one width of the lanes and masks among `kinds`."""
    widths = {kind.width for kind in kinds if isinstance(kind, _Vector)} or {LANES}
    if len(widths) > 1:
        raise TypingError(f"lanes of different widths do not mix: {kinds}")
    return widths.pop()


def _like(value: Any, element: Any) -> Any:
    return ir.VectorType(element, value.type.count)


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any, width: int) -> Any:
    if not isinstance(kind, types.Number):
        return value
    empty, number = (
        ir.VectorType(_F32, width)(ir.Undefined),
        context.cast(builder, value, kind, types.float32),
    )
    return builder.shuffle_vector(
        builder.insert_element(empty, number, _I32(0)), empty, _like(empty, _I32)(None)
    )


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `build(builder, *operands)`, with numbers turned into lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, width = (
            zip(signature.args, arguments, strict=True),
            _width(signature.return_type, *signature.args),
        )
        return build(builder, *(_as_lanes(context, builder, *pair, width) for pair in pairs))

    return generate


def _lanewise(build: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an intrinsic that gives lanes as wide as its operands."""
    return _Lanes(_width(*kinds))(*kinds), _lowering(build)


def _operator(function: Any, result: Any, build: Callable[..., Any], *signatures: tuple[Any, ...]) -> None:
    def typer(*kinds: Any) -> Any:
        fits = any(len(kinds) == len(wanted) and all(map(isinstance, kinds, wanted)) for wanted in signatures)
        return result(_width(*kinds)) if fits else None

    type_callable(function)(
        lambda _: (lambda a: typer(a)) if len(signatures[0]) == 1 else lambda a, b: typer(a, b)
    )
    for wanted in signatures:
        lower_builtin(function, *wanted)(_lowering(build))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        kind, full_name = ir.FunctionType(value.type, [value.type]), f"llvm.{name}.v{value.type.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])

    return build


def _define_operators() -> None:
    pairs = (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)
    for name, code in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        for function in getattr(operator, name), getattr(operator, "i" + name):
            _operator(
                function, _Lanes, lambda b, x, y, c=code: getattr(b, c)(x, y, flags=["contract"]), *pairs
            )
    for name, sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="):
        _operator(getattr(operator, name), _Mask, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y), *pairs)
    _operator(operator.ne, _Mask, lambda b, x, y: b.fcmp_unordered("!=", x, y), *pairs)
    _operator(operator.neg, _Lanes, lambda b, x: b.fsub(x.type([-0.0] * x.type.count), x), (_Lanes,))
    _operator(abs, _Lanes, _llvm("fabs"), (_Lanes,))
    _operator(operator.invert, _Mask, lambda b, x: b.xor(x, x.type([1] * x.type.count)), (_Mask,))
    for function in operator.and_, operator.iand:
        _operator(function, _Mask, lambda b, x, y: b.and_(x, y), (_Mask, _Mask))
    for function in operator.or_, operator.ior:
        _operator(function, _Mask, lambda b, x, y: b.or_(x, y), (_Mask, _Mask))


_define_operators()


def _check_access(array: Any, index: Any) -> None:
    """Refuse what would be misread: strides, a signed or wider type, an index that is not whole."""
    readable = types.float32, types.uint8, types.uint16
    if not (isinstance(array, types.Array) and array.layout == "C" and array.dtype in readable):
        raise TypingError(f"lanes need a C-contiguous array of float32, uint8 or uint16, not {array}")
    if not isinstance(index, types.Integer):
        raise TypingError(f"lanes need a whole number as the index, not {index}")


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int = 0) -> Any:
    """A pointer to the element at a flat index of an array, or to the `width` elements from there on."""
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, values[0]).data
    start = builder.gep(data, [context.cast(builder, values[1], index, types.intp)])
    vector = ir.VectorType(context.get_data_type(array.dtype), width)
    return builder.bitcast(start, vector.as_pointer()) if width else start


def _as_floats(builder: Any, values: Any) -> Any:
    return values if values.type.element == _F32 else builder.uitofp(values, _like(values, _F32))


def _of_width(width: int) -> tuple[Any, Any]:
    def load(_: Any, array: Any, index: Any) -> Any:
        """The lanes from flat `index` on."""
        _check_access(array, index)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, width)
            return _as_floats(builder, builder.load(address, align=1))

        return _Lanes(width)(array, index), generate

    def repeat(_: Any, number: Any) -> Any:
        """`number` in every lane."""
        return _Lanes(width)(number), _lowering(lambda _, value: value)

    return intrinsic(load), intrinsic(repeat)


load, repeat = _of_width(LANES)
load4, repeat4 = _of_width(4)
load8, repeat8 = _of_width(8)
load16, repeat16 = _of_width(16)
load32, repeat32 = _of_width(32)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`. For an unsigned array, values must be in range, and are truncated."""
    _check_access(array, index)
    if not array.mutable:
        raise TypingError("lanes cannot be stored in a read-only array")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _as_lanes(context, builder, lanes, values[2], _width(lanes))
        if array.dtype != types.float32:
            whole = builder.fptosi(value, _like(value, _I32))
            value = builder.trunc(whole, _like(value, context.get_data_type(array.dtype)))
        builder.store(value, _address(context, builder, signature, values, _width(lanes)), align=1)

    return types.void(array, index, lanes), generate


def _lane_by_lane(builder: Any, positions: Any, element: Any, fetch: Callable[[Any], Any]) -> Any:
    """`fetch(position)` in each lane. LLVM makes one shuffle of this where it can."""
    result, positions = (
        _like(positions, element)(ir.Undefined),
        builder.fptosi(positions, _like(positions, _I32)),
    )
    for lane in map(_I32, range(positions.type.count)):
        result = builder.insert_element(result, fetch(builder.extract_element(positions, lane)), lane)
    return result


@intrinsic
def gather(_: Any, array: Any, start: Any, offsets: Any) -> Any:
    """`array.flat[start + offsets]`, for lanes of whole `offsets`. float32 holds those up to ±2²⁴."""
    _check_access(array, start)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Single loads: SSE and NEON have no gather instruction, and AVX2's is slower on many processors.
        first, element = _address(context, builder, signature, values), context.get_data_type(array.dtype)
        found = _lane_by_lane(builder, values[2], element, lambda at: builder.load(builder.gep(first, [at])))
        return _as_floats(builder, found)

    return _Lanes(_width(offsets))(array, start, offsets), generate


@intrinsic
def pick(_: Any, lanes: Any, positions: Any) -> Any:
    """`lanes[positions]`, for whole `positions` below the width."""

    def build(builder: Any, source: Any, wanted: Any) -> Any:
        return _lane_by_lane(builder, wanted, _F32, lambda at: builder.extract_element(source, at))

    return _lanewise(build, lanes, positions)


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _lanewise(lambda builder, *operands: builder.select(*operands), mask, chosen, otherwise)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane; `second` where either is NaN."""
    return _lanewise(_lesser, first, second)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane; `second` where either is NaN."""
    return _lanewise(_greater, first, second)


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _lanewise(_llvm("sqrt"), lanes)


@intrinsic
def floor(_: Any, lanes: Any) -> Any:
    return _lanewise(_llvm("floor"), lanes)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """The mask as an integer, lane 0 in the lowest bit."""
    word = ir.IntType(_width(mask))
    return types.int64(mask), _lowering(lambda b, value: b.zext(b.bitcast(value, word), ir.IntType(64)))


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(values[0], _BIT(0))


def _folding(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Code that combines the two halves of lanes, again and again, down to one number."""

    def build(builder: Any, value: Any) -> Any:
        while half := value.type.count // 2:
            places = (ir.VectorType(_I32, half)(list(range(first, first + half))) for first in (0, half))
            value = combine(builder, *[builder.shuffle_vector(value, value, place) for place in places])
        return builder.extract_element(value, _I32(0))

    return _lowering(build)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _folding(lambda builder, first, second: builder.fadd(first, second))


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _folding(_greater)


@intrinsic
def first_three(_: Any, lanes: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        return cgutils.pack_array(builder, [builder.extract_element(value, _I32(lane)) for lane in range(3)])

    return types.UniTuple(types.float32, 3)(lanes), _lowering(build)
