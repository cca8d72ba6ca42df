"""A Numba type that holds one number for each of ``WIDTH`` points.

LLVM keeps such a value in vector registers on any processor. A plain loop over the points would go
through memory after every multiply-add.

Numba's disk cache does not see changes to this file: touch the kernels' files after editing it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"sepfit_lanes_{width}")
        self.vector = ir.VectorType(_DOUBLE, width)


_LANES = _LanesType(WIDTH)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: _LanesType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, kind.vector.as_pointer()), [row])


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments, **options)


def _makers(kind: _LanesType) -> tuple[Any, Any]:
    @intrinsic
    def load(_: Any, array: Any, row: Any) -> Any:
        """Read the ``row``-th group of lanes of a contiguous array."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_row_pointer(context, builder, signature, arguments, kind), align=8)

        return kind(array, row), emit

    @intrinsic
    def spread(_: Any, number: Any) -> Any:
        """Put one number in every lane."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.insert_element(kind.vector(ir.Undefined), arguments[0], _INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, kind.vector.count)(None))

        return kind(types.float64), emit

    return load, spread


load, spread = _makers(_LANES)
# Two sums at once fit in the registers of AVX-512. Other processors take the lanes in two parts.
PARTS = 1 if binding.get_host_cpu_features().get("avx512f") else 2
load_part, spread_part = _makers(_LanesType(WIDTH // PARTS))


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write the ``row``-th group of lanes of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments, value), align=8)

    return types.void(array, row, value), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [_DOUBLE(-0.0), arguments[0]]
        return _call(builder, "vector.reduce.fadd", _DOUBLE, terms, fastmath=("reassoc", "contract"))

    return types.float64(value), emit


@intrinsic
def clip(_: Any, value: Any) -> Any:
    """Limit every lane to [-1, 1]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = arguments[0]
        for comparison, edge in ((">", 1.0), ("<", -1.0)):
            edges = _VECTOR([edge] * WIDTH)
            result = builder.select(builder.fcmp_ordered(comparison, result, edges), edges, result)
        return result

    return _LANES(value), emit


@intrinsic
def at_least(_: Any, value: Any, bound: Any) -> Any:
    """Put 1 in the lanes that reach a bound, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", *arguments), _VECTOR([1.0] * WIDTH), _VECTOR([0.0] * WIDTH))

    return _LANES(value, bound), emit


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """Return the exponential of lanes that are not positive, as a power of two times a Taylor series."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def times_plus(first: Any, second: Any, third: Any) -> Any:
            operands = [_VECTOR([item] * WIDTH) if isinstance(item, float) else item for item in (first, second, third)]
            return _call(builder, "fmuladd", _VECTOR, operands)

        least, whole = _VECTOR([-700.0] * WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
        x = builder.select(builder.fcmp_ordered("<", arguments[0], least), least, arguments[0])
        # Adding this rounds to a whole number, and leaves it in the low bits with the exponent's bias.
        shift = 1.5 * 2.0**52 + 1023
        shifted = times_plus(x, 1 / math.log(2), shift)
        powers = times_plus(shifted, 1.0, -shift)
        rest = times_plus(
            powers, -1.9082149292705877e-10, times_plus(powers, -0.6931471803691238, x)
        )  # log 2, in two parts
        series = 1 / math.factorial(13)
        for order in range(12, -1, -1):
            series = times_plus(series, rest, 1 / math.factorial(order))
        return builder.fmul(
            series, builder.bitcast(builder.shl(builder.bitcast(shifted, whole), whole([52] * WIDTH)), _VECTOR)
        )

    return _LANES(value), emit


@intrinsic
def add_product(_: Any, base: Any, first: Any, second: Any) -> Any:
    """Return ``base + first * second`` for plain numbers, rounded as it is for lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:], flags=("contract",)), flags=("contract",))

    return types.float64(types.float64, types.float64, types.float64), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, _LanesType) and left == right else None

    @lower_builtin(operation, _LanesType, _LanesType)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
