"""The kinds of model on offer, and how each chooses its settings."""
