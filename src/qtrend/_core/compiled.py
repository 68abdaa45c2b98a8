"""How kernels are compiled: cached on disk, without the GIL, specialised on small integers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

Size = tuple[int, ...]
"""An integer carried as a tuple's length, so that loops over it unroll at compile time."""

at: Any = np.uint64
"""An unsigned index needs no test for counting from the end."""
signed: Any = np.int64

_ANY_ORDER = {"contract", "reassoc", "nnan", "nsz"}
_INLINE = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}


def size(count: int) -> Size:
    return (0,) * count


class _Announcer(event.Listener):  # type: ignore[misc]
    """Reports the pause. Numba raises this event only when its cache has nothing to load."""

    def on_start(self, started: event.Event) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("qtrend."):
            progress.report(progress.COMPILING)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function)
    # Numba would compile a kernel again for each constant that another passes to it.
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: typed([*map(_general, given)], named)
    return cast(Function, dispatcher)


def _general(kind: Any) -> Any:
    if isinstance(kind, types.Tuple):
        return types.BaseTuple.from_types([types.unliteral(each) for each in kind])
    return types.unliteral(kind)


def kernel(function: Function) -> Function:
    """Compile with IEEE arithmetic, apart from fused multiply-add."""
    return _compile(function, fastmath={"contract"})


def exact_kernel(function: Function) -> Function:
    """Compile without fused multiply-add, so that a dual on its limit leaves no gap at all."""
    return _compile(function, fastmath={"nsz"}, forceinline=True)


def bare_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, so that its array views count no references."""
    return _compile(function, fastmath={"contract"}, _nrt=False)


def vector_kernel(function: Function) -> Function:
    """Compile a loop over finite numbers whose sums and maxima may be taken in any order."""
    return _compile(function, fastmath=_ANY_ORDER)


def inlined(function: Function) -> Function:
    """Compile a helper that allocates nothing into the kernels that call it."""
    return _compile(function, fastmath={"contract"}, **_INLINE)


def vector_inlined(function: Function) -> Function:
    """An `inlined` helper with the arithmetic of a `vector_kernel`."""
    return _compile(function, fastmath=_ANY_ORDER, **_INLINE)


def _stack_square(_typing_context: Any, order: Any, like: Any = None) -> Any:
    array_type = types.Array(getattr(like, "dtype", types.float64), 2, "C")

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        number = context.get_data_type(array_type.dtype)
        itemsize = context.get_abi_sizeof(number)
        side, item, row = (
            context.get_constant(types.intp, value)
            for value in (order.count, itemsize, itemsize * order.count)
        )
        data = cgutils.alloca_once(builder, number, size=order.count**2)
        cgutils.memset(builder, data, builder.mul(side, row), 0)
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array, data=data, shape=[side, side], strides=[row, item], itemsize=item, meminfo=None
        )
        return array._getvalue()

    return array_type(order, like or types.none), generate


stack_square = cast(Callable[..., Floats], intrinsic(_stack_square))
"""A zeroed square matrix on a kernel's stack, of floats or of what a second array holds.

Unlike a heap array, it can live in registers.
"""


def _larger(_typing_context: Any, _first: Any, _second: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        number = arguments[0].type
        binary = cgutils.ir.FunctionType(number, [number, number])
        maxnum = builder.module.declare_intrinsic("llvm.maxnum", [number], binary)
        return builder.call(maxnum, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate


larger = cast(Callable[[float, float], float], intrinsic(_larger))
"""The larger of two numbers. Unlike `max`, it lets a running maximum use vector instructions."""
