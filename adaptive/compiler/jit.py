"""How every kernel is compiled: the decorators, and their cache on disk.

numba's own cache watches only the file that defines a function, so it would run stale code after an
upgrade changed a helper, and its shared index is not safe against two first runs at once. This one names
each entry after all that went into it, and writes it with one rename.
"""

import contextlib
import functools
import hashlib
import importlib.util
import logging
import os
import pickle
import re
import sys
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba import _dispatcher
from numba.core import caching, codegen, compiler, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence except those that assume no NaN or infinity, which would delete our checks.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no reference counting, and so no allocation: a kernel is safe in an audio callback
}
_bound: dict[object, object] = {}
_log = logging.getLogger(__name__)
_OWN_IMPORT = re.compile(r"^from (\.[\w.]*|adaptive[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile an entry point: called from Python or another kernel, cached on disk, without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return _helper(function, forceinline=True)


def inline_as_written(function: Function) -> Function:
    """`inline`, for arithmetic that must keep its order, or its NaNs: the compiler may not rearrange it."""
    return _helper(function, forceinline=True, fastmath=False)


def subroutine(function: Function) -> Function:
    """Compile a helper that is too long to repeat at every call. Python cannot call it."""
    return _helper(function)


def _helper(function: Function, **options: bool) -> Function:
    return cast(
        Function, numba.njit(pipeline_class=_HelperCompiler, no_cpython_wrapper=True, **_OPTIONS | options)(function)
    )


def bind(entry_point: Function, *arguments: object) -> Function:
    """The kernel compiled for arguments like these. Calls skip numba's look at their types, which takes
    microseconds for named tuples, so later arguments must have the same types and memory layout."""
    dispatcher: Any = entry_point
    key = dispatcher, _dispatcher.compute_fingerprint(cast(Any, arguments))
    if key not in _bound:
        _bound[key] = dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return cast(Function, _bound[key])


def cache_folder() -> Path:
    """Where compiled kernels are kept: outside the installation, which may be read-only."""
    return Path(os.environ.get("ADAPTIVE_CACHE_DIR") or platformdirs.user_cache_dir("adaptive-dsp"))


def _sources(module_name: str) -> list[str]:
    """The text of a module and of every module of ours that it imports from, at any depth."""
    names = [module_name]
    for name in names:
        names += [imported for imported in _read(name)[1] if imported not in names]
    return sorted(_read(name)[0] for name in names)


@functools.cache
def _read(module_name: str) -> tuple[str, set[str]]:
    """A module's text, and the modules of ours that it has imported from."""
    module, imports = sys.modules[module_name], set()
    text = Path(module.__file__ or "").read_text(encoding="utf-8")
    for origin, names in _OWN_IMPORT.findall(text):
        parent = importlib.util.resolve_name(origin, module.__package__)
        imports |= {f"{parent}.{name}" for name in re.findall(r"\w+", names)} & sys.modules.keys() or {parent}
    return text, {name for name in imports if name in sys.modules}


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
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = _sources(function.__module__)  # read now: the files may be upgraded while we run

    def _path(self, signature: object, context: Any) -> Path:
        machine = context.codegen().magic_tuple()
        recipe = (self._sources, str(signature), machine, numba.__version__, sys.version)
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]
        return cache_folder() / f"{self._function.__module__}.{self._function.__name__}-{digest}"

    def load_overload(self, sig: object, target_context: Any) -> Any:
        try:
            parts = pickle.loads(self._path(sig, target_context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _log.info("Compiling for this machine. This takes a few seconds, once.")
            return None
        return numba.core.compiler.CompileResult._rebuild(target_context, *parts)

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
