"""From a cell to a picture, and what to do where that fails."""
