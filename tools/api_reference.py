"""An MkDocs hook that writes a reference page for each package, from its `__all__`."""

import importlib
import inspect
import json
import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from distributions import Distribution, components

_PLUMBING = {"to_saved", "from_saved", "get_params", "set_params"}  # shown under Estimator only
_FRAMEWORKS = {"Lump"}  # whose methods are for those who write a subclass, and so shown once
_log = logging.getLogger("mkdocs.hooks.reference")


def on_config(config: MkDocsConfig) -> None:
    pages = [{each.name: _path(each)} for each in components()]
    config.nav = [*(config.nav or ()), {"Reference": [{"All names": "reference.md"}, *pages]}]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for package in components():
        files.append(File.generated(config, _path(package), content=_page(package)))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Add an index of all names to reference.md."""
    for package in components() if page.file.src_uri == "reference.md" else ():
        names = [name for name, _ in _public(importlib.import_module(package.module))]
        paths = {name: f"{package.module}.{name}" for name in names}
        # Guides link here, since this page is also a file in the repository.
        links = ", ".join(f'<a id="{path}"></a>[`{name}`][{path}]' for name, path in paths.items())
        markdown += f"\n## [{package.name}]({_path(package)})\n\n{links}\n"
    return markdown


def on_post_build(config: MkDocsConfig) -> None:
    """Fail a strict build if a public name was left out, or has nothing to say."""
    for package in components():
        html = Path(config.site_dir, _path(package)).with_suffix(".html").read_text()
        for path, value, _ in _entries(importlib.import_module(package.module)):
            if f'id="{path}"' not in html:
                _log.warning("%s is missing from the reference", path)
            elif not value.__doc__ or value.__doc__.startswith(f"{path.rpartition('.')[2]}("):
                _log.warning("%s has no docstring", path)  # a dataclass makes up the second kind


def _path(package: Distribution) -> str:
    return f"reference/{package.name}.md"


def _page(package: Distribution) -> str:
    text = f"# {package.name}\n\n{package.config['project']['description']}.\n"
    for path, value, level in _entries(importlib.import_module(package.module)):
        members = _members(value) or False
        options = {"heading_level": level, "members": members, "inherited_members": members}
        text += f"\n::: {path}\n    options: {json.dumps(options)}\n"
    return text


def _public(module: ModuleType) -> list[tuple[str, Any]]:
    """Return its names and their values in alphabetical order, with submodules last."""
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    ]
    pairs = [(name, getattr(module, name)) for name in names]
    return sorted(pairs, key=lambda pair: (inspect.ismodule(pair[1]), pair[0].lower()))


def _entries(module: ModuleType, level: int = 2) -> Iterator[tuple[str, Any, int]]:
    for name, value in _public(module):
        yield f"{module.__name__}.{name}", value, level
        if inspect.ismodule(value):
            yield from _entries(value, level + 1)


def _members(value: Any) -> list[str]:
    """Return a class's methods and properties, with the inherited ones that its users call."""
    if not inspect.isclass(value):
        return []
    bases = [base for base in value.__mro__ if base.__module__.startswith("pyml_")]
    hidden = set() if value.__name__ == "Estimator" else _PLUMBING
    for base in bases[1:]:
        if base.__name__ in _FRAMEWORKS:
            hidden = hidden | set(vars(base))
    names = {
        name
        for base in bases
        for name, member in vars(base).items()
        if isinstance(member, FunctionType | classmethod | property | cached_property)
    }
    shown = (name for name in names - hidden if name[0] != "_")
    return sorted(shown, key=lambda name: (name != "fit", name.endswith("_"), name))
