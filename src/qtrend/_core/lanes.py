"""A number type for kernels that holds one value for each of several problems.

Each operation is one vector instruction, so that a recursion which waits on its last step serves
all the problems in the time of one. All lanes round alike, and only `partner` and `leader` read
another.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.cgutils import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from qtrend._core.arrays import Floats

WIDTH = 4
"""Fills a 256-bit register. Eight were slower for each problem, and a lone one pays for all."""

Lanes = Any
"""A value in each lane. Arithmetic, `abs`, `min`, `max`, `math.sqrt` and `<` work lane by lane, and
a comparison gives 1 or 0."""
LaneArray = Any
"""An array of `Lanes`, from `as_lanes`."""


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES, _VECTOR = _LanesType(f"Lanes({WIDTH})"), ir.VectorType(ir.DoubleType(), WIDTH)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def empty(*shapes: tuple[int, ...]) -> list[Floats]:
    """Arrays with a last axis for the lanes, where no vector straddles two cache lines."""
    ends = list(accumulate(map(math.prod, shapes), initial=0))
    room = np.empty(WIDTH * (ends[-1] + 1))
    first = -room.ctypes.data // 8 % WIDTH
    parts = (room[first + WIDTH * a : first + WIDTH * b] for a, b in pairwise(ends))
    return [part.reshape(*shape, WIDTH) for part, shape in zip(parts, shapes, strict=True)]


def where(flag: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """`first` in the lanes where `flag` is not 0, and `second` in the rest."""
    return np.where(flag, first, second)


def partner(values: Lanes) -> Lanes:
    """Each lane gets the value of the other in its pair: 0 and 1, 2 and 3."""
    return values[np.arange(WIDTH) ^ 1]


def leader(values: Lanes) -> Lanes:
    """Both lanes of a pair get the value of the first."""
    return values[np.arange(WIDTH) & ~1]


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number, vector = context.cast(builder, value, kind, types.float64), _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _define(function: Callable[..., Any], count: int, generate: Callable[..., Any]) -> None:
    """For `count` arguments, of which all but one may be plain numbers."""

    def result(*kinds: Any) -> Any:
        return _LANES if _LANES in kinds else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each = zip(arguments, signature.args, strict=True)
        return generate(builder, *(_spread(context, builder, *pair) for pair in each))

    # Numba reads the typer's own signature.
    typers = lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)
    type_callable(function)(lambda _context: typers[count - 1])
    for first in range(count):
        kinds = [types.Number] * first + [_LanesType] + [types.Any] * (count - first - 1)
        lower_builtin(function, *kinds)(lower)


def _call(name: str, builder: Any, value: Any) -> Any:
    kind, full_name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{WIDTH}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])


def _flag(test: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(test, first, second), _VECTOR)


def _extreme(test: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(test, first, second), first, second)


def _shuffle(pattern: Callable[[Lanes], Lanes], builder: Any, values: Any) -> Any:
    sources = ir.VectorType(ir.IntType(32), WIDTH)(pattern(np.arange(WIDTH)).tolist())
    return builder.shuffle_vector(values, values, sources)


def _is_set(builder: Any, flags: Any) -> Any:
    return builder.fcmp_ordered("!=", flags, _VECTOR(None))


for _name in "add", "sub", "mul":
    for _prefix in "", "i":
        _define(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, "f" + _name))
_define(operator.truediv, 2, ir.IRBuilder.fdiv)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(operator.lt, 2, partial(_flag, "<"))
_define(operator.gt, 2, partial(_flag, ">"))
_define(min, 2, partial(_extreme, "<"))
_define(max, 2, partial(_extreme, ">"))
_define(abs, 1, partial(_call, "fabs"))
_define(math.sqrt, 1, partial(_call, "sqrt"))
_define(partner, 1, partial(_shuffle, partner))
_define(leader, 1, partial(_shuffle, leader))
_define(where, 3, lambda builder, flags, a, b: builder.select(_is_set(builder, flags), a, b))


def _as_lanes(_typing_context: Any, array: Any) -> Any:
    view_type = types.Array(_LANES, array.ndim - 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        given = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(view_type)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(given.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, given.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, given.strides)[:-1],
            itemsize=8 * WIDTH,
            meminfo=None,
        )
        return view._getvalue()

    return view_type(array), generate


def _any_lane(_typing_context: Any, flags: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(_is_set(builder, *arguments), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(flags), generate


def _zero(_typing_context: Any) -> Any:
    return _LANES(), lambda *_: _VECTOR(None)


as_lanes: Callable[[Floats], LaneArray] = intrinsic(_as_lanes)
"""A view of an array from `empty`, without its last axis."""
any_lane: Callable[[Lanes], bool] = intrinsic(_any_lane)
zeros: Callable[[], Lanes] = intrinsic(_zero)
