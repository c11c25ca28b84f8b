"""The saved model and its private examples: writing, checking and loading them, and predicting in batches."""
