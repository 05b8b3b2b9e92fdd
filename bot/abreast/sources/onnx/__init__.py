"""`onnx = "model.onnx"`: an ONNX file, with any external data."""
