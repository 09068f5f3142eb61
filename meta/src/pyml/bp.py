"""`pyml_bp`, under the name `pyml.bp`. Written by tools/write_meta.py."""

from pyml_bp import *  # noqa: F403
from pyml_bp import __all__ as __all__
