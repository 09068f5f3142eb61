"""`pyml_easy`, under the name `pyml.easy`. Written by tools/write_meta.py."""

from pyml_easy import *  # noqa: F403
from pyml_easy import __all__ as __all__
