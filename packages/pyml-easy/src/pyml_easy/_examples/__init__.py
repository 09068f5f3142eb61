"""Rows to learn from, their task, and the forms in which estimators take them."""
