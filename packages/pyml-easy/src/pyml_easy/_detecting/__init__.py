"""What `pyml detect` does with a table."""
