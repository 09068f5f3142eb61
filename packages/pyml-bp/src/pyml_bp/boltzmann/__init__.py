"""Boltzmann machines, lowered to the same plans as networks."""
