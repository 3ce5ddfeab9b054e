"""Lets a kernel work on one vector register at a time, in the notation of NumPy.

    for i in spans(z):
        out[i] = np.where(z[i] > 0, z[i], 0)

Uncompiled, `i` indexes the whole axis. Compiled, it indexes each register's worth in turn, the last one partial. LLVM's
own vectoriser would leave short rows to scalar code, and take longer to compile.

A vector has `+ - * / < > ==`, the functions exported here, and NumPy's `where`, `rint`, `zeros_like`, `sum` and `max`.
A number that meets a vector takes the vector's precision, and a comparison gives ones and zeros.

Nothing in this package knows of networks.
"""

from bpsearch.model.network.kernels.simd.arithmetic import inverse_root, power_of_two
from bpsearch.model.network.kernels.simd.indexing import four_from, spans

__all__ = ["four_from", "inverse_root", "power_of_two", "spans"]
