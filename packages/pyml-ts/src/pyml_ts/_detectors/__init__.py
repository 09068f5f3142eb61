"""Detectors of anomalies and changes."""
