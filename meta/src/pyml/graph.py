"""`pyml_graph`, under the name `pyml.graph`. Written by tools/write_meta.py."""

from pyml_graph import *  # noqa: F403
from pyml_graph import __all__ as __all__
