"""Decision trees, random forests, gradient boosting and association rules."""

__all__: list[str] = []
