"""`pyml_nlp`, under the name `pyml.nlp`. Written by tools/write_meta.py."""

from pyml_nlp import *  # noqa: F403
from pyml_nlp import __all__ as __all__
