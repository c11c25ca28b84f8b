"""Raises a table's warnings in Python, where their advice names an estimator's parameters and not flags."""

import re
import warnings
from inspect import currentframe

from naim_ray.data.tables.table import Warnings

_IN_PYTHON = {
    r'--group ("[^"]*")': r"groups=X[\1]",
    r"with --group": "as groups",
    r"--family (\w+)": r'family="\1"',
    r"--log-target": "log_target=True",
    r"with --text": "in the parameter text",
    r"--features": 'data={"features": […]}',
}


def in_python(message: str) -> str:
    for flag, argument in _IN_PYTHON.items():
        message = re.sub(flag, argument, message)
    return message


def warn(message: str) -> None:
    """Raise a Python warning at the line that called into this package."""
    depth, frame = 1, currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("naim_ray."):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(in_python(message), stacklevel=depth)


def raise_warnings(collected: Warnings) -> None:
    for message in collected.unread():
        warn(message)
