"""Audits of models that naim-ray did not fit. Every figure here comes from such a model's own outputs."""
