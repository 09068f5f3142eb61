"""`pyml_svm`, under the name `pyml.svm`. Written by tools/write_meta.py."""

from pyml_svm import *  # noqa: F403
from pyml_svm import __all__ as __all__
