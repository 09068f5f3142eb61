"""`pyml_rnn`, under the name `pyml.rnn`. Written by tools/write_meta.py."""

from pyml_rnn import *  # noqa: F403
from pyml_rnn import __all__ as __all__
