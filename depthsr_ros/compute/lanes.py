"""Sixteen float32 values side by side, as a numba type.

numba vectorises only the simplest loops. `Lanes` says it outright, and LLVM maps it to whatever the
processor has (AVX-512, AVX2, NEON). Inside a kernel, lanes take + - * / abs, and < <= > >= == != which
give a `Mask` that takes & | ~. A number beside lanes is repeated in each. Nothing checks bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

Lanes = Any
Mask = Any
intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.

_I32 = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_lanes, _mask = _LanesType("lanes"), _MaskType("lane_mask")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Number):
        return value
    first = builder.insert_element(
        _FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), _I32(0)
    )
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `build(builder, *operands)`, with numbers turned into lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        return build(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return generate


def _operator(function: Any, result: Any, build: Callable[..., Any], *signatures: tuple[Any, ...]) -> None:
    def typer(*kinds: Any) -> Any:
        fits = any(len(kinds) == len(wanted) and all(map(isinstance, kinds, wanted)) for wanted in signatures)
        return result if fits else None

    type_callable(function)(
        lambda _: (lambda a: typer(a)) if len(signatures[0]) == 1 else lambda a, b: typer(a, b)
    )
    for wanted in signatures:
        lower_builtin(function, *wanted)(_lowering(build))


def _call(builder: Any, name: str, value: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v16f32"), [value]
    )


def _define_operators() -> None:
    pairs = (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)
    for name, code in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        for function in getattr(operator, name), getattr(operator, "i" + name):
            _operator(
                function,
                _lanes,
                lambda b, x, y, code=code: getattr(b, code)(x, y, flags=["contract"]),
                *pairs,
            )
    for name, sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="):
        _operator(
            getattr(operator, name), _mask, lambda b, x, y, sign=sign: b.fcmp_ordered(sign, x, y), *pairs
        )
    _operator(operator.ne, _mask, lambda b, x, y: b.fcmp_unordered("!=", x, y), *pairs)
    _operator(operator.neg, _lanes, lambda b, x: b.fsub(_FLOATS([-0.0] * LANES), x), (_LanesType,))
    _operator(abs, _lanes, lambda b, x: _call(b, "fabs", x), (_LanesType,))
    _operator(operator.invert, _mask, lambda b, x: b.xor(x, _BITS([1] * LANES)), (_MaskType,))
    for function in operator.and_, operator.iand:
        _operator(function, _mask, lambda b, x, y: b.and_(x, y), (_MaskType, _MaskType))
    for function in operator.or_, operator.ior:
        _operator(function, _mask, lambda b, x, y: b.or_(x, y), (_MaskType, _MaskType))


_define_operators()


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """A pointer to the 16 elements that start at a flat index of a contiguous array."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    start = builder.gep(data, [context.cast(builder, values[1], kinds[1], types.intp)])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(kinds[0].dtype), LANES).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes from flat `index` on, of a contiguous float32 or unsigned array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature.args, values), align=1)
        return loaded if array.dtype == types.float32 else builder.uitofp(loaded, _FLOATS)

    return _lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`. For an unsigned array, values must be in range, and are truncated."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _as_lanes(context, builder, lanes, values[2])
        if array.dtype != types.float32:
            narrow = ir.VectorType(context.get_data_type(array.dtype), LANES)
            value = builder.trunc(builder.fptosi(value, _INTEGERS), narrow)
        builder.store(value, _address(context, builder, signature.args, values), align=1)

    return types.void(array, index, lanes), generate


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    return _lanes(number), _lowering(lambda _, value: value)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _lanes(mask, chosen, otherwise), _lowering(lambda b, m, x, y: b.select(m, x, y))


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane; `second` where either is NaN."""
    return _lanes(first, second), _lowering(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane; `second` where either is NaN."""
    return _lanes(first, second), _lowering(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def pick(_: Any, lanes: Any, positions: Any) -> Any:
    """`lanes[positions]`, for whole `positions` from 0 to 15."""

    def build(builder: Any, source: Any, indices: Any) -> Any:
        result, indices = _FLOATS(ir.Undefined), builder.fptosi(indices, _INTEGERS)
        for lane in map(_I32, range(LANES)):
            value = builder.extract_element(source, builder.extract_element(indices, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return _lanes(lanes, positions), _lowering(build)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """The mask as an integer, lane 0 in the lowest bit."""
    return types.int64(mask), _lowering(lambda b, m: b.zext(b.bitcast(m, ir.IntType(LANES)), ir.IntType(64)))


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


def _folding(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        for step in 8, 4, 2, 1:
            partner = builder.shuffle_vector(value, value, _INTEGERS([lane ^ step for lane in range(LANES)]))
            value = combine(builder, value, partner)
        return builder.extract_element(value, _I32(0))

    return _lowering(build)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _folding(lambda b, x, y: b.fadd(x, y))


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _folding(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _lanes(lanes), _lowering(lambda builder, value: _call(builder, "sqrt", value))


@intrinsic
def first_three(_: Any, lanes: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        return cgutils.pack_array(builder, [builder.extract_element(value, _I32(lane)) for lane in range(3)])

    return types.UniTuple(types.float32, 3)(lanes), _lowering(build)
