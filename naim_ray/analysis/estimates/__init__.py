"""Unshrunk effects of named columns and traits, with the standard errors that a paper needs."""
