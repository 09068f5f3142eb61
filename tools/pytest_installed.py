"""A pytest plugin that fails a run in which any of pyml came from the source tree."""

import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="module")
def _only_installed_copies() -> Iterator[None]:
    yield
    installed = Path(sysconfig.get_path("purelib")).resolve()
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0].partition("_")[0] == "pyml" and module.__file__:
            assert Path(module.__file__).resolve().is_relative_to(installed), module
