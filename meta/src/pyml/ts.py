"""`pyml_ts`, under the name `pyml.ts`. Written by tools/write_meta.py."""

from pyml_ts import *  # noqa: F403
from pyml_ts import __all__ as __all__
