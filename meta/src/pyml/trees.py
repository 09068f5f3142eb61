"""`pyml_trees`, under the name `pyml.trees`. Written by tools/write_meta.py."""

from pyml_trees import *  # noqa: F403
from pyml_trees import __all__ as __all__
