"""A trained network's outputs."""

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.kernels.inputs import embed, sum_rises
from bpsearch.model.network.kernels.jit import entry
from bpsearch.model.network.kernels.matrices import copy, view
from bpsearch.model.network.kernels.passes import forward
from bpsearch.model.network.kernels.records import Inputs, Net


@entry
def predict_rows(
    net: Net, inputs: Inputs, parameters: Floats, rows: Rows, batch: NDArray[np.intp], out: Floats
) -> None:
    """`batch` is `arange(capacity)`, and is used up."""
    sum_rises(inputs, parameters)
    for start in range(0, len(out), len(batch)):
        n = min(len(batch), len(out) - start)
        embed(net, inputs, parameters, rows, view(batch, 0, (n,)), 0.0, start)
        forward(net, parameters, n, view(parameters, 0, (0,)), start)
        size = (n * out.shape[1],)
        copy(view(net.scratch, net.layers[-1].out, size), view(out, start * out.shape[1], size))
        for i in range(n):
            batch[i] += n
