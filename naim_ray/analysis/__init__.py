"""Computations on a fitted model. They return typed records, and `naim_ray.report` turns those into pages."""
