"""The classes that a model file may name, and what they must offer to be saved."""

import importlib
import importlib.util
from collections.abc import Callable, Collection
from typing import Any, Protocol, Self, TypeVar

from pyml_array.errors import InputError

# A file can make `load` import these and nothing else.
PACKAGES = frozenset(
    {
        "array",
        "bp",
        "cluster",
        "data",
        "easy",
        "graph",
        "nlp",
        "opt",
        "reservoir",
        "rnn",
        "svm",
        "trees",
        "ts",
    }
)
_LAZY_MODULES = "array.formula", "array.scaling", "array.schema"  # its top level skips them


class Saveable(Protocol):
    """A class that describes itself as plain values, arrays and other saveable objects."""

    def to_saved(self) -> dict[str, Any]:
        """Return what the object means, by name."""
        ...

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Rebuild an object. `saved` comes from a file, so check it before a kernel sees it."""
        ...


_Class = TypeVar("_Class", bound=type)
_Function = TypeVar("_Function", bound=Callable[..., Any])
_classes: dict[str, type[Saveable]] = {}
_names: dict[type, str] = {}


def register(name: str) -> Callable[[_Class], _Class]:
    """Let `save` and `load` handle a class, under a name such as "mine.Scaler".

    The class needs `to_saved` and `from_saved`. Files hold the name, so it must not change.
    """

    def decorate(kind: _Class) -> _Class:
        _classes[name] = kind
        _names[kind] = name
        return kind

    return decorate


def name_of(kind: type) -> str:
    """Return the name that `kind` is saved under."""
    if kind not in _names:
        raise InputError(
            f"can't save a {kind.__name__}: model files hold only registered classes. Give it "
            'to_saved() and from_saved(), and decorate it with @pyml_array.register("a.name").'
        )
    return _names[kind]


def class_named(name: str) -> type[Saveable]:
    """Return the registered class, importing the pyml package that it belongs to."""
    package = name.partition(".")[0]
    if name not in _classes and package in PACKAGES:
        if importlib.util.find_spec(f"pyml_{package}") is None:
            raise InputError(f"it holds a {name}, and the package pyml-{package} is not installed")
        for module in _LAZY_MODULES if package == "array" else [package]:
            importlib.import_module(f"pyml_{module}")
    if name not in _classes:
        raise InputError(
            f"it holds a {name!r}, which is not a registered class. Upgrade pyml or, if the "
            "class is your own, import the module that registers it first"
        )
    return _classes[name]


class FunctionNames:
    """Users' own functions of one kind, which model files hold by name.

    `decorator` is the public name of `register`, and `taken` are the built-in names.
    """

    def __init__(self, decorator: str, taken: Collection[str] = ()) -> None:
        self.functions: dict[str, Callable[..., Any]] = {}
        self._decorator, self._taken = decorator, taken

    def register(self, name: str) -> Callable[[_Function], _Function]:
        """Return a decorator that gives a function this name."""
        if not isinstance(name, str) or name in self._taken:
            raise InputError(f"name must be text, and not a built-in one, got {name!r}")

        def decorate(function: _Function) -> _Function:
            self.functions[name] = function
            return function

        return decorate

    def saved(self, value: object, parameter: str) -> object:
        """Return the name of a function, and anything else as it is."""
        if not callable(value):
            return value
        for name, function in self.functions.items():
            if function is value:
                return name
        raise InputError(
            f"can't save a model whose {parameter} is an unnamed function. Decorate the function "
            f'with @{self._decorator}("a.name")'
        )
