"""`build`, and the models that it returns."""
