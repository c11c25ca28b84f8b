"""The fitted additive model: its inputs, terms, families, prediction intervals and edits."""
