"""The one place that owns compilation options and the cache of compiled code."""

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and passing or slicing an array costs no
# reference counting. The "numpy" error model drops the zero checks that stop vectorising.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

# Lets sums be reordered into vector lanes. Full fast-math would also assume away NaN and infinity.
_REORDERED_SUMS = {"reassoc", "nsz"}


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls. It is cached on disk if possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    if not os.environ.get("EVORULES_NO_CACHE"):
        # Numba raises RuntimeError when it finds no folder that it can write to.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it stays Python."""
    return _register(function)


def inlined(function: Function) -> Function:
    """A `step` so small or so hot that calling it would cost more than running it."""
    return _register(function, forceinline=True)


def spliced(function: Function) -> Function:
    """A `step` pasted into its callers before typing, which lets it return a record."""
    return _register(function, inline="always")


def summing(function: Function) -> Function:
    """A `step` whose floating-point sums may be vectorised."""
    return _register(function, fastmath=_REORDERED_SUMS)


def _register(function: Function, **options: Any) -> Function:
    options = {"fastmath": False, "pipeline_class": _StepCompiler} | _OPTIONS | options
    return register_jitable(**options)(function)


class _StepLibrary(JITCodeLibrary):
    """Code that is only ever linked into a kernel, which then optimises and compiles all of it.

    Numba would otherwise do both again at each level of calls, which is most of a cold start.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # Numba goes on to set the step's globals, so it is left a module with only those.
        self._finalized = True
        self._get_module_for_linking()
        names = [item.name for item in self._final_module.global_variables]
        self._final_module = llvm.parse_assembly(
            "\n".join(f'@"{name}" = common global i8* null' for name in names if "NumbaEnv" in name)
        )
        super()._finalize_final_module()


class _StepCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _StepLibrary(target.codegen(), "step"), *rest)


class _KernelCache(FunctionCache):
    """Numba watches only a kernel's own file; this also watches the files that it imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # An index of another version is not unpickled, which would fail if a type had been renamed.
        self._cache_file._version += f"+{_source_digest(function.__module__)}"


@functools.cache
def _source_digest(module: str) -> str:
    """Of a module and of all that it imports from its own package, directly or not."""
    modules = [module]
    for name in modules:
        modules += _imported_by(name) - set(modules)
    sources = (inspect.getsource(sys.modules[name]) for name in sorted(modules))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


@functools.cache
def _imported_by(module: str) -> set[str]:
    names = set()
    for statement in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(statement, ast.Import):
            names |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                submodule = f"{statement.module}.{alias.name}"
                names.add(submodule if submodule in sys.modules else str(statement.module))
    return {name for name in names if name.split(".")[0] == module.split(".")[0]}
