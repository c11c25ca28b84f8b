import os
import shutil

import pytest


def tool(name):
    """Return the path of a program that `make tools` installs. Without it a test is skipped, but in CI it fails."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; run `make tools`")
    return path
