"""Turns the cells of an image column into pictures, and handles those that are unusable."""
