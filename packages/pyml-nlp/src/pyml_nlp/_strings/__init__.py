"""Edit distances, best matches and equivalence classes of strings."""
