"""`pyml_array`, under the name `pyml.array`. Written by tools/write_meta.py."""

from pyml_array import *  # noqa: F403
from pyml_array import __all__ as __all__
