"""The networks that learn effects."""
