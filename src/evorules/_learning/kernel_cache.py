"""Compiled kernels on disk: those that came with the wheel, and those compiled on this machine.

Numba's own cache will not do. It watches only a kernel's own file, and serves only the very
processor that filled it. So this one is put in its place, which takes three of Numba's private
names: a dispatcher's `_cache`, and `_reduce` and `_rebuild` of a compiled function.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult

from evorules._common.files import write_atomically
from evorules._common.version import IMPORTED_AT

PREBUILT = resources.files(__package__) / "prebuilt"
SUFFIX = ".kernel"


class Target(NamedTuple):
    """What code is compiled for, in LLVM's terms."""

    processor: str
    features: str


_AVX2 = (
    "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,"
    "+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"
)
_AVX512 = f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

# A wheel's, best first. Counting bits in vectors, which is much of a rule's fitness, came to
# AVX-512 only with Ice Lake and Zen 4.
TARGETS = [
    Target("x86-64-v4", f"{_AVX512},+avx512vpopcntdq"),
    Target("x86-64-v4", _AVX512),
    Target("x86-64-v3", _AVX2),
]

_LOG = logging.getLogger("evorules.compiling")


class KernelCache(NullCache):
    """A file for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        modules = _with_its_imports(function.__module__)
        self._origin = _digest(numba.__version__, llvmlite.__version__, *map(_source, modules))
        self._is_on = not (os.environ.get("EVORULES_NO_CACHE") or any(map(_was_edited, modules)))

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        # Numba would first import all that it can compile. That takes half a second, and only code
        # that uses its runtime needs it.
        for path in self._places(signature, *context.codegen().magic_tuple()):
            with contextlib.suppress(OSError):
                seal, _, code = path.read_bytes().partition(b"\n")
                if seal == self._seal(code):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        _announce(is_kept=self._folder is not None)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Dynamic globals are addresses in this process.
        if self._folder and not compiled.library.has_dynamic_globals:
            path = self._folder / self._name(signature, *compiled.codegen.magic_tuple())
            code = pickle.dumps(compiled._reduce())
            with contextlib.suppress(OSError), write_atomically(path) as file:
                file.buffer.write(self._seal(code) + b"\n" + code)

    def _seal(self, code: bytes) -> bytes:
        """It fails if the code is damaged, or was made of other source or by other compilers."""
        return hashlib.sha256(self._origin.encode() + code).hexdigest().encode()

    def _places(self, signature: Any, system: str, processor: str, features: str) -> Iterator[Any]:
        if self._is_on:
            for target in targets_within(features):
                yield PREBUILT / self._name(signature, system, *target)
        if self._folder:
            yield self._folder / self._name(signature, system, processor, features)

    @functools.cached_property
    def _folder(self) -> Path | None:
        """Where Numba would keep its own cache. It raises if it can write nowhere."""
        try:
            return Path(FunctionCache(self._function).cache_path) if self._is_on else None
        except RuntimeError:
            return None

    def _name(self, signature: Any, *machine: str) -> str:
        key = _digest(*map(_describe, signature), *machine, sys.implementation.cache_tag)
        return f"{self._function.__module__}.{self._function.__name__}-{key[:16]}{SUFFIX}"


def targets_within(features: str) -> list[Target]:
    """Those of a wheel's targets that a processor with these features can run, best first."""
    present = set(features.split(","))
    return [target for target in TARGETS if present >= set(target.features.split(","))]


@functools.cache
def _announce(is_kept: bool) -> None:
    """Explain the wait, once."""
    later = "start at once" if is_kept else "will too, as there is no cache"
    _LOG.warning("Compiling the engine for this machine. Later runs %s.", later)


def _describe(kind: Any) -> str:
    """Numba's name for a named tuple lacks its fields."""
    if hasattr(kind, "instance_class"):
        return f"{kind.instance_class}{kind.fields}{list(map(_describe, kind.types))}"
    return str(kind)


def _with_its_imports(module: str) -> list[str]:
    """Those from its own package or from this one, directly or not."""
    modules = [module]
    for name in modules:
        modules += _imported_by(name) - set(modules)
    return sorted(modules)


@functools.cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


def _was_edited(module: str) -> bool:
    """While this process ran, as by an upgrade under a notebook. Its code may be the old one."""
    path = Path(inspect.getfile(sys.modules[module]))
    return path.is_file() and IMPORTED_AT < path.stat().st_mtime <= time.time()


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


@functools.cache
def _imported_by(module: str) -> set[str]:
    """Only the imports are parsed, as whole files would slow each start."""
    package, names = f"(?:evorules|{module.split('.')[0]})", set()
    imports = rf"^import {package}\b.*|^from {package}\b\S* import (?:\([^)]*\)|.*)"
    for statement in ast.parse("\n".join(re.findall(imports, _source(module), re.M))).body:
        if isinstance(statement, ast.Import):
            names |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                submodule = f"{statement.module}.{alias.name}"
                names.add(submodule if submodule in sys.modules else str(statement.module))
    return names
