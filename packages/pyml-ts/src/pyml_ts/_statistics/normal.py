"""The width of normal intervals."""

from statistics import NormalDist

from pyml_array.parameters import real


def reach_of(level: object) -> float:
    """Return within how many standard deviations a value lies with chance `level`."""
    return -NormalDist().inv_cdf((1 - real(level, "level", 0, 1, "()")) / 2)
