"""The torch networks that learn effects."""
