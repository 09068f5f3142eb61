"""Choosing rows: samplers, partitions, folds and bags."""
