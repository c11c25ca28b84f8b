"""Fit an additive model to rows."""
