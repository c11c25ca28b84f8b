"""Directions, global shifts, intervals and policies."""
