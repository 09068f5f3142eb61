"""Automatic model choice: plan the work, rank the candidates, and blend the best."""
