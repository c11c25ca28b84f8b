"""A model in forms that other programs read: one ONNX graph, and its terms as a table."""
