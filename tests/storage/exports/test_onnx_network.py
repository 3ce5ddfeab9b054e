"""The network's part of the graph, fed with encoded rows."""

import numpy as np
import onnxruntime
from onnx import TensorProto

from bpsearch.model.arrays import Rows
from bpsearch.model.network.architecture import Architecture, Bag
from bpsearch.model.network.network import Network
from bpsearch.storage.exports.onnx.encoding import Encoded
from bpsearch.storage.exports.onnx.graph import Graph
from bpsearch.storage.exports.onnx.network import forward


def test_a_bag_and_a_wide_embedding_agree():
    rng, shape = np.random.default_rng(0), {"units": (5,), "n_outputs": 1, "loss": "squared", "classifies": False}
    architecture = Architecture(n_numbers=0, levels=(30,), bags=(Bag(levels=30, span=3),), embedding_width=20, **shape)
    tensors = {name: rng.normal(size=slot.shape) for name, slot in architecture.layout.slots.items()}
    network = Network.from_tensors(architecture, tensors)
    codes = np.array([[3, 1, 2, 29], [-1, -1, 7, -1], [29, -1, -1, -1], [0, 4, -1, 4]], np.int32)

    g = Graph(["codes"])
    g.input("codes", TensorProto.INT64, "Each row's codes in turn.")
    matrix = g("Reshape", "codes", [-1, 4])
    encoded = Encoded(None, g("Gather", matrix, [0], axis=1), [g("Gather", matrix, [1, 2, 3], axis=1)])
    g.output("y", forward(g, network, encoded), TensorProto.FLOAT, 1)
    padded = np.where(codes < 0, 30, codes).astype(np.int64)
    (found,) = onnxruntime.InferenceSession(g.serialise({})).run(None, {"codes": padded.ravel()})

    nothing = np.empty(0, np.float32)
    expected = network.outputs(Rows(np.empty((4, 0), np.float32), codes, nothing, nothing))
    np.testing.assert_allclose(found, expected, atol=1e-4)
