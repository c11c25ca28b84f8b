"""The designs of the decoder. Each is one module, which `registry.py` lists."""
