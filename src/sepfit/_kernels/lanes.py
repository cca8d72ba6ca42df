"""A Numba type that holds one number for each of ``WIDTH`` points.

LLVM keeps such a value in vector registers on any processor. A plain loop over the points would go
through memory after every multiply-add.

Numba's disk cache does not see changes to this file: touch the kernels' files after editing it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="sepfit_lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments, **options)


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Read the ``row``-th group of ``WIDTH`` numbers of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=8)

    return _LANES(array, row), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write the ``row``-th group of ``WIDTH`` numbers of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=8)

    return types.void(array, row, value), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Put one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _LANES(types.float64), emit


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


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        return lambda left, right: _LANES if left == right == _LANES else None

    @lower_builtin(operation, _LANES, _LANES)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
