"""A network's forward pass in C. Mirrors `model.network.kernels`."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.model import Member
from bpsearch.model.network.hyperparameters import DEVIANCES
from bpsearch.storage.exports.c.columns import Columns
from bpsearch.storage.exports.c.encoding import Numbers
from bpsearch.storage.exports.c.program import Program
from bpsearch.storage.exports.c.routines import LANES
from bpsearch.storage.exports.c.text import quoted
from bpsearch.storage.exports.c.weights import nearest_steps, weight_tables

_ACTIVATIONS = {"relu": "relu", "tanh": "hyperbolic_tangent", "sigmoid": "sigmoid", "silu": "silu"}


class Forward:
    """Layers take turns to write the buffers `a` and `b`."""

    def __init__(self, p: Program, columns: Columns, member: Member) -> None:
        self._p, self._columns, self._encoder = p, columns, member.encoder
        self._a, self._tensors = member.network.architecture, member.network.tensors()
        self._tables = weight_tables(member.network)

    def write(self) -> str:
        """Returns the buffer of the outputs: probabilities, or values on the scale that the network learned."""
        p, a, x, out = self._p, self._a, "a", "b"
        read = self._inputs(x)
        layers = [self._tables[f"layer{depth}"] for depth in range(len(a.units) + 1)]
        layers[0] = layers[0][:, np.append(True, read)]
        for depth, layer in enumerate(layers[:-1]):
            self._hidden(f"layer{depth}", layer, x, out)
            x, out = out, x
        self._dense(f"layer{len(a.units)}", layers[-1], x, [out])
        for routine in self._output_units():
            p.call(routine, out, a.n_outputs)
        return out

    def _output_units(self) -> list[str]:
        if self._a.classifies:
            return ["softmax"] if self._a.loss == "log" else ["sigmoid", "normalise"]
        if self._a.loss in DEVIANCES:
            return ["exponentiate"]
        return ["sigmoid"] if self._a.loss == "logistic" else []

    def _inputs(self, x: str) -> NDArray[np.bool_]:
        """Writes those of the first layer's inputs that have an effect, and returns which they are."""
        p, a = self._p, self._a
        has_weights = np.count_nonzero(self._tensors["layer0.weights"], axis=(0, 2)) > 0
        effective = has_weights | (a.block == "residual")
        numbers = effective[: a.n_numbers]
        numbers[list(a.embedded)] = True
        Numbers(p, self._columns, self._encoder).write(numbers, x)
        read = [numbers]
        if a.embedded:
            read.append(np.ones(self._embed_numbers(numbers, x), bool))
        for j, levels in enumerate(self._encoder.categories):
            table, so_far = self._tables.get(f"category{j}"), np.concatenate(read)
            width = levels.count if table is None else table.shape[1]
            read.append(np.full(width, effective[len(so_far) :][:width].any()))
            if read[-1].any():
                p.note(quoted(self._columns.schema.coded[j]))
                arguments = p.buffer(x, width, int(so_far.sum())), width, *self._columns.level(j, levels)
                if table is None:
                    p.call("one_hot", *arguments)
                else:
                    p.call("embed_level", *arguments, *self._stored(f"category{j}", table))
        mask = np.concatenate(read)
        if a.input_scale and mask.any():
            p.call("multiply", x, p.floats("input_scale", self._tensors["input_scale"][mask]), int(mask.sum()))
        return mask

    def _embed_numbers(self, numbers: NDArray[np.bool_], x: str) -> int:
        """Returns how many inputs that adds."""
        p, table = self._p, self._tables["pieces"]
        n, n_knots, width = table.shape
        written = list(compress(range(len(numbers)), numbers))
        columns = p.integers("embedded", np.searchsorted(written, self._a.embedded))
        out, knots = p.buffer(x, n * width, len(written)), p.floats("knots", self._tensors["knots"])
        p.call("embed_numbers", out, width, x, columns, n, knots, n_knots, *self._stored("at_knots", table))
        return int(n * width)

    def _hidden(self, name: str, layer: Floats, x: str, out: str) -> None:
        p, block, d_in, d_out = self._p, self._a.block, layer.shape[1] - 1, layer.shape[2]
        self._dense(name, layer, x, [out, "second"][: len(layer)])
        if block == "maxout":
            p.call("maximum", out, "second", d_out)
        else:
            p.call(_ACTIVATIONS[self._a.activation], out, d_out)
        if block == "gated":
            p.call("multiply", out, "second", d_out)
        elif block == "residual":
            p.call("add", out, x, min(d_in, d_out))

    def _dense(self, name: str, layer: Floats, x: str, outs: list[str]) -> None:
        """With a buffer in `outs` for each branch."""
        p, d_in, d_out = self._p, layer.shape[1] - 1, layer.shape[2]
        overrun = -d_out % LANES
        table, step = self._stored(name, np.pad(layer.ravel(), (0, overrun)))
        inputs = p.buffer(x, d_in) if d_in else "0"
        p.widest_input = max(p.widest_input, d_in)
        for branch, out in enumerate(outs):
            weights = f"{table} + {layer[0].size}" if branch else table
            p.call("dense", p.buffer(out, d_out + overrun), d_out, inputs, d_in, weights, step)

    def _stored(self, name: str, table: Floats) -> tuple[str, float]:
        """The table's name in C, and its step."""
        if not self._p.eight_bits:
            return self._p.floats(name, table), 1.0
        counts, step = nearest_steps(table)
        return self._p.table(name, counts), step
