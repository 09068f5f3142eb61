"""Autoregression, and the partial autocorrelations that it is built from."""
