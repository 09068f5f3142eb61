"""A pytest plugin with the fixtures that every package's tests may use."""

import importlib.util
import os
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import pytest


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real data beside the checkout. Its absence skips a test, but fails CI."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        _do_without(str(folder))
    return folder


@pytest.fixture(scope="session")
def torch() -> ModuleType:
    """PyTorch, as the reference for gradients and steps. It too is required only in CI."""
    if importlib.util.find_spec("torch") is None:
        _do_without("PyTorch")
    return importlib.import_module("torch")


def _do_without(missing: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"{missing} is missing")
    pytest.skip(f"{missing} is missing")
