"""Hatch hook that points sibling requirements into the checkout, so no index is asked for them.

With PYML_RANGES=1 they stay version ranges, as wheels that are installed together need.
"""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

PACKAGES = Path(__file__).resolve().parents[1] / "packages"


def locate(line: str) -> str:
    requirement = Requirement(line)
    name = canonicalize_name(requirement.name)
    if name.startswith("pyml-") and not os.environ.get("PYML_RANGES"):
        requirement.specifier = SpecifierSet()
        requirement.url = (PACKAGES / name).as_uri()
    return str(requirement)


class Siblings(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = [locate(line) for line in self.config["dependencies"]]
        if extras := self.config.get("extras"):
            located = {name: [*map(locate, lines)] for name, lines in extras.items()}
            metadata["optional-dependencies"] = located
