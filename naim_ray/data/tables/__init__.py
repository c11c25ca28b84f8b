"""Reads a file or a frame as typed columns."""
