"""Finds groups of rows, and splits them into training, validation and test rows."""
