"""Check the pyml side of the tables that map another library's names to ours."""

import ast
import builtins
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import pyml

ROOT = Path(__file__).resolve().parents[1]
_LIBRARIES = "np numpy pd pandas scipy sklearn joblib dask distributed cupy matplotlib"
_FOREIGN = {*_LIBRARIES.split(), *sys.stdlib_module_names, *vars(builtins)}


def spans(text: str) -> Iterator[str]:
    """Yield the code spans in the columns whose heading starts with "pyml"."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        heading, *rows = (re.split(r"(?<!\\)\|", line) for line in table.splitlines())
        for row in rows:
            for title, cell in zip(heading, row, strict=False):
                if title.strip().startswith("pyml"):
                    yield from re.findall(r"`([^`]+)`", cell)


def unknown(span: str) -> list[str]:
    """Return the names, keywords and options in a code span that pyml does not have."""
    if span.startswith(("pyml ", "--")):
        return _unknown_to_the_command(span)
    for attempt in span, f"_({span})", f"_{span}":  # also `a=1, b=2` and `.fit`
        try:
            tree = ast.parse(attempt, mode="eval").body
        except SyntaxError:
            continue
        called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        return [name for node in ast.walk(tree) for name in _unknown(node, node in [tree, *called])]
    return []


def _unknown(node: ast.AST, is_subject: bool) -> list[str]:
    """A name that is neither called nor the whole span may be the reader's own variable."""
    if _is_foreign(node):
        return []
    if isinstance(node, ast.Name):
        is_meant = is_subject or re.match(r"[A-Z]\w*[a-z]", node.id)
        is_known = _public(node) is not None or node.id in _defined()
        return [node.id] if is_meant and not is_known and node.id != "_" else []
    if isinstance(node, ast.Attribute):
        return [] if _has(_public(node.value), node.attr) else [ast.unparse(node)]
    if isinstance(node, ast.Call):
        taken = _keywords(_public(node.func))
        return [f"{each.arg}=" for each in node.keywords if each.arg and each.arg not in taken]
    return []


def _is_foreign(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute | ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return isinstance(node, ast.Name) and node.id in _FOREIGN and _public(node) is None


def _public(node: ast.AST) -> Any:
    """Return the pyml object that a dotted name means, or None."""
    if isinstance(node, ast.Attribute):
        return getattr(_public(node.value), node.attr, None)
    if isinstance(node, ast.Name):
        homes = pyml, pyml.lumps, pyml.chunks, pyml.kernels, pyml.counters, pyml.schedules
        found = (getattr(home, node.id) for home in homes if node.id in dir(home))
        return pyml if node.id == "pyml" else next(found, None)
    return None


def _has(owner: Any, name: str) -> bool:
    if owner is not None and hasattr(owner, name):
        return True
    if inspect.isclass(owner):  # an attribute that only its instances have
        ours = (base for base in owner.__mro__ if base.__module__.startswith("pyml_"))
        return any(re.search(rf"\b{name}\b", inspect.getsource(base)) for base in ours)
    return not inspect.ismodule(owner) and name in _defined()


def _keywords(function: Any) -> set[str]:
    if callable(function):
        parameters = inspect.signature(function).parameters
        if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            return set(parameters)
    return _defined()


@cache
def _defined() -> set[str]:
    """Return the name of every function, parameter, field and attribute in the source.

    Those of the frames, arrays and SciPy distributions that pyml returns count too.
    """
    names = {*dir(pd.DataFrame), *dir(np.ndarray), *dir(stats.norm())}
    for file in ROOT.glob("packages/*/src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case (
                    ast.FunctionDef(name=name)
                    | ast.arg(arg=name)
                    | ast.Attribute(attr=name)
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    names.add(name)
    return names


def _unknown_to_the_command(span: str) -> list[str]:
    from typer.main import get_command

    from pyml_easy.cli import app

    commands: dict[str, Any] = get_command(app).commands  # type: ignore[attr-defined]
    if named := re.match(r"pyml ([a-z]+)", span):
        if named[1] not in commands:
            return [named[0]]
        commands = {named[1]: commands[named[1]]}
    parameters = [each for command in commands.values() for each in command.params]
    options = {name for each in parameters for name in (*each.opts, *each.secondary_opts)}
    return [name for name in re.findall(r"--[\w-]+", span) if name not in options | {"--help"}]
