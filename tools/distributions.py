"""What the checkout's distributions declare, read from their pyproject.toml files."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Distribution:
    folder: Path

    @property
    def pyproject(self) -> Path:
        return self.folder / "pyproject.toml"

    @property
    def changelog(self) -> Path:
        return self.folder / "CHANGELOG.md"

    @property
    def config(self) -> dict[str, Any]:
        return tomllib.loads(self.pyproject.read_text())

    @property
    def name(self) -> str:
        return str(self.config["project"]["name"])

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def version(self) -> Version:
        return Version(self.config["project"]["version"])

    @property
    def extras(self) -> dict[str, list[str]]:
        return dict(self._hook.get("extras", {}))

    def requirements(self, *extras: str) -> list[str]:
        """Return the lines that it requires, with those of these extras if it has them."""
        wanted = (line for extra in extras for line in self.extras.get(extra, ()))
        return [*self._hook["dependencies"], *wanted]

    @property
    def _hook(self) -> Any:
        return self.config["tool"]["hatch"]["metadata"]["hooks"]["custom"]


def components(root: Path = ROOT) -> list[Distribution]:
    return [Distribution(file.parent) for file in sorted(root.glob("packages/*/pyproject.toml"))]


def distributions(root: Path = ROOT) -> list[Distribution]:
    """Return the components, and then `pyml` itself."""
    return [*components(root), Distribution(root / "meta")]


def is_ours(line: str) -> bool:
    return Requirement(line).name.partition("-")[0] == "pyml"
