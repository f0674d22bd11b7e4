"""A hint for kernels that read a large array once, beside a vector that should stay in the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_AHEAD = 2048  # bytes
_LARGE = 500_000  # numbers, up to which the array is worth keeping too


def _stream(typing: Any, array: Any, index: Any) -> Any:
    """Fetch what lies some way past ``array[index]``, and mark it as not worth keeping.

    This is LLVM's prefetch, which changes no result and never faults, even past the array's end.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        given = context.make_array(array)(context, builder, arguments[0])
        with builder.if_then(builder.icmp_signed(">", given.nitems, given.nitems.type(_LARGE))):
            here = builder.bitcast(builder.gep(given.data, arguments[1:]), pointer)
            kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
            prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
            # To read, with no locality, as data.
            builder.call(prefetch, [builder.gep(here, [word(_AHEAD)]), word(0), word(0), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.uint64), generate


stream: Any = intrinsic(_stream)
