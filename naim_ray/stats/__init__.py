"""General statistics on arrays. These modules know nothing of tables, photos or models."""
