"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, event

F = TypeVar("F", bound=Callable[..., Any])

# Fusing a multiply with an add is the only liberty taken: NaN and infinity stay visible. NumPy's error model
# spares each division a test for zero.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# Inner kernels allocate nothing, so they can do without atomic reference counts, which would dominate small batches.
INNER_OPTIONS = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}

# Numba names cache files after the function, and watches only its own file, not those of its callees. It also numbers
# them without a lock, so two kinds of processor that share an install could each load the other's code.
_KERNELS = Path(__file__).parent
_SOURCES = [*sorted(_KERNELS.glob("**/*.py")), _KERNELS.parent / "architecture.py", _KERNELS.parents[1] / "arrays.py"]
_TARGET = f"{numba.__version__} {numba.config.CPU_FEATURES} {codegen.get_host_cpu_features()}".encode()
_DIGEST = hashlib.sha256(_TARGET + b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own ends the program if the disk is full, or if a power cut has left one of its files empty."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            try:
                return super().load_overload(*arguments)
            except (EOFError, UnpicklingError):
                self.flush()

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, numba.njit(**INNER_OPTIONS)(function))


def stage(function: F) -> F:
    """Paste a function into its caller before compiling. For stages of a batch, whose arguments are costly to pass."""
    return cast(F, numba.njit(inline="always", **INNER_OPTIONS)(function))


def inlined(function: F) -> F:
    """Compile a small function into its callers, so that vectors stay in registers."""
    return cast(F, numba.njit(forceinline=True, **INNER_OPTIONS)(function))


def entry(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
            compiled._cache = _Cache(function)
    return cast(F, compiled)


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Calls back if anything inside has to be compiled, as it is not in the cache."""
    once = cache(callback)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def specialised(implementation: Callable[..., Any]) -> Callable[[F], F]:
    """Give a NumPy function a faster form for compiled code. `implementation` maps argument types to that form."""

    def register(function: F) -> F:
        numba.extending.overload(function, jit_options=INNER_OPTIONS, strict=False)(implementation)
        return function

    return register
