"""Benchmarks of pyml beside its peers, one module per package."""
