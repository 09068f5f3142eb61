"""Versions, ranges and changelogs agree, and tools/bump.py keeps them so."""

import re
import shutil
import subprocess
import sys
import tomllib
from collections import defaultdict

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from bump import BumpError, bump, excluding, following, widened
from distributions import ROOT, Distribution, components, distributions, is_ours
from pyml_array.registry import PACKAGES

WORKSPACE = tomllib.loads((ROOT / "pyproject.toml").read_text())
each_distribution = pytest.mark.parametrize("package", distributions(), ids=lambda each: each.name)


@each_distribution
def test_the_changelog_describes_each_version_and_starts_with_the_present_one(package):
    _, *parts = re.split(r"(?m)^## (.*)$", package.changelog.read_text())
    versions, entries = list(map(Version, parts[::2])), parts[1::2]
    assert versions[0] == package.version
    assert versions == sorted(set(versions), reverse=True)
    assert all(map(str.strip, entries))


@each_distribution
def test_each_dependant_accepts_the_present_version(package):
    assert excluding(package.name, package.version) == []
    for line in filter(is_ours, package.requirements(*package.extras)):
        assert {each.operator for each in Requirement(line).specifier} == {">=", "<"}


def test_a_dependency_has_one_floor():
    """The matrix installs all packages together, so it could not test a second, lower one."""
    ranges = defaultdict(set)
    for package in distributions():
        for line in package.requirements(*package.extras):
            if not is_ours(line):
                ranges[Requirement(line).name].add(str(Requirement(line).specifier))
    assert {name: found for name, found in ranges.items() if len(found) > 1} == {}


def test_the_workspace_lists_every_package():
    *_, meta = distributions()
    names = {package.name for package in components()}
    assert WORKSPACE["project"]["version"] == str(meta.version)
    assert set(WORKSPACE["project"]["optional-dependencies"]) == set(meta.extras)
    assert set(WORKSPACE["tool"]["uv"]["sources"]) == names | {"pyml"}
    assert {Requirement(line).name for line in meta.requirements()} == names
    assert {f"pyml-{name}" for name in PACKAGES} == names
    paths = WORKSPACE["tool"]["pytest"]["ini_options"]["pythonpath"]
    assert {f"packages/{name}/src" for name in names} <= set(paths)
    pythons = {package.config["project"]["requires-python"] for package in distributions()}
    assert pythons == {WORKSPACE["project"]["requires-python"]}


@pytest.fixture
def tree(tmp_path):
    """The real declarations, all put at version 0.1.0."""
    files = [file for each in distributions() for file in (each.pyproject, each.changelog)]
    for file in [*files, ROOT / "pyproject.toml"]:
        text = re.sub(r'(?m)^version = ".*"', 'version = "0.1.0"', file.read_text())
        text = re.sub(r">=[\w.]+,<[\w.]+", ">=0.1,<0.2", text)
        copy = tmp_path / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text if file.suffix == ".toml" else "# Changelog\n\n## 0.1.0\n\nFirst.\n")
    return tmp_path


def contents(tree):
    return {str(file.relative_to(tree)): file.read_text() for file in tree.rglob("*.[tm]*")}


def changed(before, tree):
    return {name for name, text in contents(tree).items() if text != before[name]}


@pytest.mark.parametrize(
    ("old", "step", "new"),
    [
        ("0.1.9", "patch", "0.1.10"),
        ("0.9.3", "minor", "0.10.0"),
        ("0.9.3", "major", "1.0.0"),
        ("0.1.0", "0.2.0rc1", "0.2.0rc1"),
        ("0.2.0rc1", "minor", "0.2.0"),
        ("0.2.0rc1", "major", "1.0.0"),
    ],
)
def test_the_following_version(old, step, new):
    assert str(following(Version(old), step)) == new


@pytest.mark.parametrize(("version", "bound"), [("0.2.0", "0.3"), ("0.2rc1", "0.3"), ("1.4", "2")])
def test_a_range_widens_to_the_next_breaking_version(version, bound):
    assert widened("pyml-ts[plot]>=0.1,<0.2", Version(version)) == f"pyml-ts[plot]>=0.1,<{bound}"


def test_a_patch_changes_only_its_package(tree):
    before, package = contents(tree), Distribution(tree / "packages/pyml-opt")
    bump("opt", "patch", root=tree)
    assert package.version == Version("0.1.1")
    assert package.changelog.read_text() == "# Changelog\n\n## 0.1.1\n\n## 0.1.0\n\nFirst.\n"
    assert changed(before, tree) == {
        "packages/pyml-opt/pyproject.toml",
        "packages/pyml-opt/CHANGELOG.md",
    }


@pytest.mark.parametrize(
    ("name", "step", "message"),
    [
        ("pyml-bp", "minor", r"(?s)pyml-rnn requires pyml-bp>=0.1,<0.2.*--widen"),
        ("pyml-bp", "0.1.0", "does not come after"),
        ("pyml-bp", "next", "neither a version"),
        ("forests", "patch", "no package forests"),
    ],
)
def test_a_refusal_changes_nothing(tree, name, step, message):
    before = contents(tree)
    with pytest.raises(BumpError, match=message):
        bump(name, step, root=tree)
    assert contents(tree) == before


def test_widening_reaches_dependants_and_their_extras(tree):
    before = contents(tree)
    assert "pyml-easy, pyml-reservoir, pyml." in bump("pyml-ts", "minor", widen=True, root=tree)
    assert excluding("pyml-ts", Version("0.2.0"), tree) == []
    meta = (tree / "meta/pyproject.toml").read_text()
    assert '"pyml-ts[plot]>=0.1,<0.3"' in meta
    assert meta.replace(",<0.3", ",<0.2") == before["meta/pyproject.toml"]
    assert "packages/pyml-bp/pyproject.toml" not in changed(before, tree)


def test_the_command_moves_the_workspace_with_pyml(tree):
    (tree / "tools").mkdir()
    for name in "bump.py", "distributions.py":
        shutil.copy(ROOT / "tools" / name, tree / "tools")
    command = [sys.executable, tree / "tools/bump.py", "pyml"]
    assert "now 1.0.0" in subprocess.check_output([*command, "major"], text=True)
    assert tomllib.loads((tree / "pyproject.toml").read_text())["project"]["version"] == "1.0.0"
    refused = subprocess.run([*command, "0.5"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (1, "Error: 0.5 does not come after 1.0.0\n")
