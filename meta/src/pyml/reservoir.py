"""`pyml_reservoir`, under the name `pyml.reservoir`. Written by tools/write_meta.py."""

from pyml_reservoir import *  # noqa: F403
from pyml_reservoir import __all__ as __all__
