"""Finding outliers and filling gaps."""
