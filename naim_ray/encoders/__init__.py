"""Turns pictures into codes: the registry of encoders, the ONNX runtime and the stored codes."""
