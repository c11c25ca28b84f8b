"""The charts, sentences and pages that present a model and its analyses."""
