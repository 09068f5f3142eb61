"""`pyml_cluster`, under the name `pyml.cluster`. Written by tools/write_meta.py."""

from pyml_cluster import *  # noqa: F403
from pyml_cluster import __all__ as __all__
