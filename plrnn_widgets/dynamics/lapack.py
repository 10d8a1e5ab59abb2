"""SciPy's BLAS and LAPACK as symbols that cached kernels can call.

Every argument is an address, as Fortran wants. This compiles in no time, unlike `np.linalg` in a
kernel, allocates nothing, and reports a singular matrix without raising.
"""

from typing import Any

from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address


def _routine(library: str, name: str, arguments: int) -> Any:
    symbol = f"plrnn_widgets_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.intp] * arguments))


dgemm = _routine("blas", "dgemm", 13)
dgesv = _routine("lapack", "dgesv", 8)
dgbsv = _routine("lapack", "dgbsv", 10)
