"""Give one package a new version, start its changelog entry, and check its dependants' ranges."""

import argparse
import re
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from distributions import ROOT, Distribution, distributions

PARTS = "major", "minor", "patch"


class BumpError(Exception):
    """The version can't be given. Nothing has been changed."""


def following(version: Version, step: str) -> Version:
    """Return the version after a step of `PARTS`, or the one that `step` spells."""
    if step in PARTS:
        numbers, at = (version.major, version.minor, version.micro), PARTS.index(step)
        if version.is_prerelease and not any(numbers[at + 1 :]):
            return Version(version.base_version)
        step = ".".join(map(str, [*numbers[:at], numbers[at] + 1, 0, 0][:3]))
    try:
        new = Version(step)
    except InvalidVersion:
        raise BumpError(f"{step!r} is neither a version nor major, minor or patch") from None
    if new <= version:
        raise BumpError(f"{new} does not come after {version}")
    return new


def excluding(name: str, version: Version, root: Path = ROOT) -> list[tuple[Distribution, str]]:
    """Return each dependant whose range leaves out this version, with that requirement."""
    return [
        (dependant, line)
        for dependant in distributions(root)
        for line in dependant.requirements(*dependant.extras)
        if Requirement(line).name == name
        and not Requirement(line).specifier.contains(version, prereleases=True)
    ]


def widened(line: str, version: Version) -> str:
    """Move the upper bound to the next version that may break: a minor one before 1.0."""
    bound = f"{version.major + 1}" if version.major else f"0.{version.minor + 1}"
    new = re.sub(r"<=?\s*[\w.]+", f"<{bound}", line)
    if not Requirement(new).specifier.contains(version, prereleases=True):
        raise BumpError(f"{line} leaves out {version} by more than its upper bound")
    return new


def bump(name: str, step: str, widen: bool = False, root: Path = ROOT) -> str:
    """Change the files, and return what to tell the user."""
    known = {each.name: each for each in distributions(root)}
    package = known.get(name) or known.get(f"pyml-{name}")
    if package is None:
        raise BumpError(f"there is no package {name}. There are: {', '.join(known)}")
    old, new = package.version, following(package.version, step)
    too_narrow = excluding(package.name, new, root)
    if too_narrow and not widen:
        listed = "".join(f"\n  {each.name} requires {line}" for each, line in too_narrow)
        raise BumpError(
            f"these ranges leave out {package.name} {new}:{listed}\n"
            "Nothing was changed. If those packages work with it, add --widen."
        )
    edits = [(each.pyproject, f'"{line}"', f'"{widened(line, new)}"') for each, line in too_narrow]
    edits.append((package.pyproject, f'\nversion = "{old}"', f'\nversion = "{new}"'))
    edits.append((package.changelog, f"\n## {old}\n", f"\n## {new}\n\n## {old}\n"))
    if package.name == "pyml":
        edits.append((root / "pyproject.toml", f'\nversion = "{old}"', f'\nversion = "{new}"'))
    _apply(edits)
    told = f"{package.name} is now {new}. Describe it in {package.changelog.relative_to(root)}."
    if dependants := ", ".join(dict.fromkeys(each.name for each, _ in too_narrow)):
        told += f"\nThese now accept it, so each needs a new version too: {dependants}."
    return told


def _apply(edits: list[tuple[Path, str, str]]) -> None:
    """Make all of the replacements, or none."""
    texts = {file: file.read_text() for file, _, _ in edits}
    for file, old, new in edits:
        if old not in texts[file]:
            raise BumpError(f"{file} lacks {old.strip()}")
        texts[file] = texts[file].replace(old, new, 1)
    for file, text in texts.items():
        file.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bump", description=__doc__)
    parser.add_argument("package", help="such as pyml-trees, or trees")
    parser.add_argument("step", help="major, minor, patch, or the new version")
    parser.add_argument("--widen", action="store_true", help="let the dependants accept it")
    arguments = parser.parse_args()
    try:
        print(bump(arguments.package, arguments.step, arguments.widen))
    except BumpError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
