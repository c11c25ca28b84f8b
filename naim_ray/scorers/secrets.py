"""Keeping credentials out of what is printed or stored about a scorer."""

import os
import re

_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SHORTEST_SECRET, _LONGEST_MESSAGE = 6, 300


def without_secrets(text: str) -> str:
    """Remove any URL's user, password and query, and the values of environment variables that hold credentials."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return _IN_A_URL.sub("", text)


def described(error: BaseException) -> str:
    message = without_secrets(str(error)).strip().partition("\n")[0][:_LONGEST_MESSAGE]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
