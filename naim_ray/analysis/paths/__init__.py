"""Paths through image space: the codes along them, their decoded frames, and occlusion maps."""
