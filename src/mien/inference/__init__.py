"""Model files, ONNX Runtime and the photo pipeline."""
