import importlib
import subprocess
import sys

import pytest

import pyml
import write_meta


def test_the_meta_package_is_up_to_date():
    expected = write_meta.sources()
    assert {path: path.read_text() for path in write_meta.META.glob("*.py")} == expected


@pytest.mark.parametrize("component", [name for name, home in pyml._HOMES.items() if name == home])
def test_each_name_is_one_object_reached_three_ways(component):
    package = importlib.import_module(f"pyml_{component}")
    for name in package.__all__:
        assert getattr(package, name) is getattr(getattr(pyml, component), name)
        assert getattr(package, name) is getattr(pyml, name)


@pytest.mark.parametrize(
    ("code", "spared"),
    [
        ("import pyml", {"numpy", "pyml_array"}),
        ("import pyml_array, pyml_data, pyml_opt", {"numba", "pandas", "scipy"}),
        ("import pyml; pyml.MLPRegressor().fit([[1], [2]], [1, 2])", {"pandas", "sklearn"}),
    ],
)
def test_imports_load_only_what_is_needed(code, spared):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    )
    assert spared.isdisjoint(loaded.decode().split())


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="MLPRegresor"):
        pyml.MLPRegresor  # noqa: B018
