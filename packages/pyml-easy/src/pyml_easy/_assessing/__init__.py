"""Judging a model on test rows: its answers, its members, its columns, and new splits."""
