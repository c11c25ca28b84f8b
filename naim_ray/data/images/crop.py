"""Names the ways to make a picture square. Settings import this module, so it imports no library."""

from typing import Literal

Crop = Literal["square", "whole"]
""""square" takes the central square, and "whole" squeezes the whole picture into a square."""
