"""How every kernel is compiled and cached, on numba's public interface.

On the releases of numba in `TESTED`, the speed-ups in `shortcuts` take over. ADAPTIVE_PUBLIC_NUMBA=1 declines them.
"""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np

from ..errors import AdaptiveError
from .cache import announce_miss, entry_for, sources_of

Function = TypeVar("Function", bound=Callable[..., Any])

TESTED = ("0.68.",)  # run the whole suite on a release before adding it
TAKES_SHORTCUTS = numba.__version__.startswith(TESTED) and os.environ.get("ADAPTIVE_PUBLIC_NUMBA", "") in ("", "0")
if TAKES_SHORTCUTS:
    from . import shortcuts

# Every fast-math licence except those that assume no NaN or infinity, which would delete our checks.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp", "afn"}, "error_model": "numpy"}
_bound: dict[object, tuple[Any, Any]] = {}  # each entry point, and what keeps its code alive


def kernel(function: Function) -> Function:
    """Compile an entry point: called from Python or another kernel, cached on disk, without the GIL."""
    return cast(Function, _entry_point(function, _OPTIONS | {"nogil": True}))


def brief_kernel(function: Function) -> Function:
    """A `kernel` that keeps the GIL: it is over in less time than winning that back can take."""
    return cast(Function, _entry_point(function, _OPTIONS))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return _helper(function, forceinline=True)


def inline_as_written(function: Function) -> Function:
    """`inline`, for arithmetic that must keep its order, or its NaNs: the compiler may not rearrange it."""
    return _helper(function, forceinline=True, fastmath=False)


def subroutine(function: Function) -> Function:
    """Compile a helper that is too long to repeat at every call. Python cannot call it."""
    return _helper(function)


def bind(entry_point: Function, *arguments: object) -> Function:
    """The kernel compiled for arguments like these. Calls skip numba's look at their types, which takes
    microseconds for named tuples, so later arguments must have the same types and memory layout."""
    dispatcher: Any = entry_point
    key = dispatcher, _kind_of(arguments)
    if key not in _bound:
        require_jit()
        signature = tuple(map(numba.typeof, arguments))
        if not TAKES_SHORTCUTS:  # in a shared index, two first runs could each leave the other's code under its types
            options = _OPTIONS | {"nogil": dispatcher.targetoptions.get("nogil", False)}
            dispatcher = _cached(functools.partial(numba.njit, **options), dispatcher.py_func, signature)
        _bound[key] = dispatcher.compile(signature), dispatcher
    return cast(Function, _bound[key][0])


@functools.cache
def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A plain function compiled for this signature, and cached on disk. Kernels `call` its `address`."""
    require_jit()
    if TAKES_SHORTCUTS:
        return shortcuts.callback(function, signature, _OPTIONS)
    return _cached(functools.partial(numba.cfunc, signature, **_OPTIONS), function, signature)


def require_jit() -> None:
    """Raise if numba has been told to compile nothing."""
    if numba.config.DISABLE_JIT:
        _refuse()


def _refuse(*_: object) -> NoReturn:
    raise AdaptiveError("These kernels are vector code, which cannot run as plain Python: unset NUMBA_DISABLE_JIT.")


def _entry_point(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    if numba.config.DISABLE_JIT:
        return _refuse
    if TAKES_SHORTCUTS:
        return shortcuts.entry_point(function, options)
    return _cached(functools.partial(numba.njit, **options), function)


def _helper(function: Function, **options: bool) -> Function:
    if TAKES_SHORTCUTS:
        return cast(Function, shortcuts.helper(function, _OPTIONS | options))
    return cast(Function, numba.njit(**_OPTIONS | options)(function))


def _cached(decorator: Callable[..., Any], function: Callable[..., Any], signature: object = None) -> Any:
    """Decorate with numba's own cache, in a folder that is named after the sources and so is never stale."""
    if sources := sources_of(function):
        folder, usual = entry_for(function, sources, str(signature)), numba.config.CACHE_DIR
        with contextlib.suppress(OSError):  # with nowhere to write, the next run compiles again
            folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            folder.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if signature is not None and not any(folder.iterdir()):  # with a signature, it is compiled at once
                announce_miss()
            numba.config.CACHE_DIR = str(folder)
            try:
                return decorator(cache=True)(function)
            finally:
                numba.config.CACHE_DIR = usual
    return decorator()(function)


def _kind_of(value: object) -> object:
    """A key that tells apart whatever `numba.typeof` does, and is far quicker to make."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_kind_of, value)
    return value.dtype if isinstance(value, np.generic) else type(value)
