"""Forecasters, their intervals and their back-tests."""
