"""Treat denormal numbers as zero while a kernel runs: on many cores they are a hundred times slower.

mode = flush_denormals()
...
restore_denormals(mode)
"""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_ARM = platform.machine().lower() in ("aarch64", "arm64")
_FLUSH_BITS = 0x8040 if _X86 else 1 << 24  # FTZ and DAZ in MXCSR; FZ in FPCR
_WORD, _LONG, _VOID = ir.IntType(32), ir.IntType(64), ir.VoidType()


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


@intrinsic  # type: ignore[untyped-decorator]
def _read_mode(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        if _X86:
            slot = cgutils.alloca_once(builder, _WORD)
            _call(builder, "llvm.x86.sse.stmxcsr", _VOID, slot)
            return builder.zext(builder.load(slot), _LONG)
        return _call(builder, "llvm.aarch64.get.fpcr", _LONG) if _ARM else _LONG(0)

    return types.int64(), generate


@intrinsic  # type: ignore[untyped-decorator]
def restore_denormals(_: Any, mode: Any) -> Any:
    """Put back the mode that `flush_denormals` returned."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        if _X86:
            slot = cgutils.alloca_once_value(builder, builder.trunc(values[0], _WORD))
            _call(builder, "llvm.x86.sse.ldmxcsr", _VOID, slot)
        elif _ARM:
            _call(builder, "llvm.aarch64.set.fpcr", _VOID, values[0])

    return types.void(types.int64), generate


@inline
def flush_denormals() -> int:
    """Start flushing on this thread, and return the mode to restore."""
    mode: int = _read_mode()
    restore_denormals(mode | _FLUSH_BITS)
    return mode
