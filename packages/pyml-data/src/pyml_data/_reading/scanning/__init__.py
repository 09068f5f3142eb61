"""Compiled code that splits a regular CSV file, and converts its plain numbers on the way."""
