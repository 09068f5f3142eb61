"""Sets of rows, and the values of a kernel between two such sets."""
