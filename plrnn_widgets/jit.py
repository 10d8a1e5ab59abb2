"""The decorators for numba kernels, with a disk cache that notices changed callees."""

import contextlib
import functools
import gc
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from plrnn_widgets\.([\w.]+) import", re.MULTILINE)
_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "plrnn_widgets"  # type: ignore[attr-defined]


class _CollectorPause(event.Listener):
    """Pauses the garbage collector while a kernel compiles, which saves a tenth of the time."""

    _paused_for: Any = None

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("plrnn_widgets.") and gc.isenabled():
            self._paused_for = compiling.data
            gc.disable()

    def on_end(self, compiling: Any) -> None:
        if compiling.data is self._paused_for:
            gc.enable()


event.register("numba:compile", _CollectorPause())


@functools.cache
def _fingerprint(path: Path) -> str:
    """A hash of a source file and, recursively, of those that it imports."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for module in _IMPORT.findall(source):
        imported = _PACKAGE.joinpath(*module.decode().split(".")).with_suffix(".py")
        if imported.exists():
            digest.update(_fingerprint(imported).encode())
    return digest.hexdigest()[:16]


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, release the GIL, and cache on disk. Options go to `numba.njit`.

    numba keys its cache on the function's own file alone, so each kernel gets a cache folder
    named after every file that can give it code or constants. Division by zero gives inf or NaN.
    """
    if function is None:
        return functools.partial(kernel, **options)
    defaults: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**defaults | options)(function)
    settings = vars(numba.config)
    users_folder = settings["CACHE_DIR"]
    settings["CACHE_DIR"] = str(_CACHE / _fingerprint(Path(function.__code__.co_filename)))
    with contextlib.suppress(RuntimeError):  # nowhere to write: run uncached
        compiled.enable_caching()
    settings["CACHE_DIR"] = users_folder
    return compiled


def subroutine(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """A kernel that allocates nothing and that Python may not call, so it compiles sooner."""
    return kernel(function, **{"_nrt": False, "no_cpython_wrapper": True} | options)
