"""Speed-ups that build on numba's private classes. `jit` takes them only on the releases that it names.

They halve the time of a first run, shorten every start and every call, and make the cache safe against two first
runs at once and against damage: each entry is one file, written with one rename.
"""

import contextlib
import pickle
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, ccallback, codegen, compiler, serialize

from .cache import announce_miss, entry_for, sources_of

# No reference counting, and so no allocation: a kernel that would need any does not compile.
_LEAN = {"_nrt": False, "no_cfunc_wrapper": True}


def entry_point(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A cached `numba.njit`."""
    return _cached(numba.njit(**options, **_LEAN)(function), function)


def helper(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A `numba.njit` that only compiled code can call."""
    return numba.njit(pipeline_class=_HelperCompiler, no_cpython_wrapper=True, **options, **_LEAN)(function)


def callback(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """A cached `numba.cfunc`."""
    parts = signature.args, signature.return_type
    compiled = _cached(ccallback.CFunc(function, parts, {}, options | {"_nrt": False}), function)
    compiled.compile()
    return compiled


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    if sources := sources_of(function):
        compiled._cache = _KernelCache(function, sources)
    return compiled


class _HelperLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only linked into kernels. numba would optimise each helper and make machine code of it, and
    again for each of its callers, which is most of the time that a first run takes."""

    @property
    def codegen(self) -> Any:
        return types.SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing_context, target_context, _HelperLibrary(target_context.codegen(), "helper"), *rest)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], sources: list[str]) -> None:
        self._function, self._sources = function, sources

    def _path(self, signature: object, context: Any) -> Path:
        return entry_for(self._function, self._sources, str(signature), context.codegen().magic_tuple())

    def load_overload(self, sig: object, target_context: Any) -> Any:
        try:
            parts = pickle.loads(self._path(sig, target_context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            announce_miss()
            return None
        return compiler.CompileResult._rebuild(target_context, *parts)

    def save_overload(self, sig: object, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        path = self._path(sig, cres.target_context)
        with contextlib.suppress(OSError):  # with nowhere to write, the next run compiles again
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(serialize.dumps(cres._reduce()))
                draft.replace(path)
