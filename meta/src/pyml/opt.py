"""`pyml_opt`, under the name `pyml.opt`. Written by tools/write_meta.py."""

from pyml_opt import *  # noqa: F403
from pyml_opt import __all__ as __all__
