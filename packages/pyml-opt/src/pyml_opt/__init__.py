"""Gradient-based optimizers."""
