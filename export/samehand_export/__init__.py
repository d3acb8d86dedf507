"""A run folder to a bundle: one fused ONNX graph, its int8 twin, and the table."""
