"""Other people's image models: opening them, and calling them in batches without paying twice."""
