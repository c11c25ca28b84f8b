"""Scores, gains, and warnings about a table or its fit."""
