"""Support vector machines and Gaussian processes."""

__all__: list[str] = []
