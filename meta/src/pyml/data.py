"""`pyml_data`, under the name `pyml.data`. Written by tools/write_meta.py."""

from pyml_data import *  # noqa: F403
from pyml_data import __all__ as __all__
