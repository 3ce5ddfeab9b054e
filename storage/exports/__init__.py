"""What goes out: model files, ONNX graphs and CSV."""
