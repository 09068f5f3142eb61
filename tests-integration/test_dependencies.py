import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [*(file.parent for file in sorted(ROOT.glob("packages/*/pyproject.toml"))), ROOT / "meta"]
each_distribution = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
CALLED_ONLY_BY_ITSELF = {"sklearn"}  # imported inside the hooks that scikit-learn calls
FOR_A_CLUSTER = {"cloudpickle", "dask", "distributed"}  # from the extra, or whoever made a client
FOR_A_GPU = {"cupy", "cupyx", "cuda"}  # from the extras


def imported(folder):
    """Return every dotted name that a distribution's source imports, but for its own."""
    names = set()
    for file in folder.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    (own,) = (path.parent.name for path in folder.glob("src/*/__init__.py"))
    return {name for name in names if name.split(".")[0] != own}


@each_distribution
def test_imports_and_declared_dependencies_agree(folder):
    config = tomllib.loads((folder / "pyproject.toml").read_text())
    lines = config["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
    modules = {name.split(".")[0] for name in imported(folder)}
    modules -= sys.stdlib_module_names | CALLED_ONLY_BY_ITSELF | FOR_A_CLUSTER | FOR_A_GPU
    extras = config["tool"]["hatch"]["metadata"]["hooks"]["custom"].get("extras", {})
    lines += [line for line in extras.get("plot", []) if not line.startswith("pyml-")]
    providers = packages_distributions()
    used = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    assert used == {canonicalize_name(Requirement(line).name) for line in lines}


@each_distribution
def test_no_private_part_of_a_sibling_is_imported(folder):
    from_siblings = {name for name in imported(folder) if name.startswith("pyml_")}
    assert not {name for name in from_siblings if "._" in name.removesuffix(".__all__")}
