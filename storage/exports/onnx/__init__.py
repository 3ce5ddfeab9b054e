"""Models as ONNX graphs that take raw columns. See docs/onnx.md.

`graph` collects nodes; `encoding` and `network` mirror the encoder and the forward pass; `conversion` joins them; and
`check` runs the result beside the model.
"""
