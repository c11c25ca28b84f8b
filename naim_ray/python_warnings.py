"""A table's notices as Python warnings, with the way out in an estimator's words."""

import re
import warnings
from inspect import currentframe

from naim_ray.data.tables.table import Notices

_IN_PYTHON = {
    r'--group ("[^"]*")': r"groups=X[\1]",
    r"with --group": "as groups",
    r"--family (\w+)": r'family="\1"',
    r"--log-target": "log_target=True",
    r"with --text": "in the parameter text",
    r"--features": 'data={"features": […]}',
}


def in_python(notice: str) -> str:
    for flag, argument in _IN_PYTHON.items():
        notice = re.sub(flag, argument, notice)
    return notice


def warn(notice: str) -> None:
    """Raise a notice as a warning, at the line that called into this package."""
    depth, frame = 1, currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("naim_ray."):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(in_python(notice), stacklevel=depth)


def raise_warnings(notices: Notices) -> None:
    for notice in notices.unread():
        warn(notice)
