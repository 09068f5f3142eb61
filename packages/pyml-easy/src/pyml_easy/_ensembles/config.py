"""A model's parameters as a TOML file.

A table with the key `class` is an object, and its other keys are the constructor's arguments.
"""

import importlib
import importlib.util
import inspect
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyml_array import Estimator, InputError
from pyml_array.errors import suggestion
from pyml_array.files import replacing
from pyml_array.registry import class_named, name_of
from pyml_easy._ensembles.base import Model, within

_CLASS, _NONE, _PAIRS = "class", "None", "pairs"  # TOML has no null, and only text for keys
# Their estimators go by their plain names. Those that are quick to import come first.
_PACKAGES = "easy", "data", "trees", "svm", "bp", "cluster", "nlp", "rnn", "reservoir", "ts"


def read_config(path: str | os.PathLike[str]) -> Any:
    """Return the unfitted estimator that a TOML file describes. Nothing in it is run as code.

    Raises:
        InputError: The file can't be read, or has a mistake. The message names the key.
    """
    try:
        raw = Path(path).read_bytes()
        model = _object(tomllib.loads(raw.decode(json.detect_encoding(raw))))
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(f"class must be a model that predicts, not {type(model).__name__}")
        if isinstance(model, Model):
            model.check_settings()
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except (UnicodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a valid TOML file in Unicode: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return model


def write_config(model: Any, path: str | os.PathLike[str]) -> None:
    """Write those of an estimator's parameters that differ from the defaults, for `read_config`.

    Raises:
        InputError: A parameter, such as a function or another library's model, has no form in TOML.
    """
    import tomli_w

    if not isinstance(model, Estimator):
        raise InputError(f"write_config takes a pyml estimator, not a {type(model).__name__}")
    text = tomli_w.dumps(_table(model))
    with replacing(path) as file:
        file.write(text.encode())


def _object(table: dict[str, Any]) -> Any:
    if not isinstance(table.get(_CLASS), str):
        raise InputError(f'the key {_CLASS!r} must name the model, as in {_CLASS} = "NetworkModel"')
    kind, arguments = _class(table[_CLASS]), {}
    known = inspect.signature(kind).parameters
    for key in (key for key in table if key != _CLASS):
        if key not in known:
            raise InputError(f"{kind.__name__} has no key {key!r}. {suggestion(key, known)}")
        value = _value(table[key], key)
        is_tuple = isinstance(value, list) and isinstance(known[key].default, tuple)
        arguments[key] = tuple(value) if is_tuple else value
    try:
        return kind(**arguments)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"can't make a {kind.__name__}: {error}") from None


def _value(given: Any, key: str) -> Any:
    if isinstance(given, list):
        return [_value(each, f"{key}[{index}]") for index, each in enumerate(given)]
    if not isinstance(given, dict):
        return None if given == _NONE else given
    with within(key):
        if _CLASS in given or key.partition("[")[0] in ("member", "members", "meta", "end_model"):
            return _object(given)
        if list(given) != [_PAIRS]:
            return {name: _value(each, name) for name, each in given.items()}
        try:
            return dict(_value(given[_PAIRS], _PAIRS))
        except (TypeError, ValueError):
            raise InputError(f"{_PAIRS} must be a list such as [[0, 1.0], [1, 5.0]]") from None


def _class(name: str) -> Any:
    seen = []
    for own, kind in () if "." in name else _estimators():
        if own == name:
            return kind
        seen.append(own)
    if seen:
        raise InputError(f"{_CLASS} = {name!r} names no pyml model. {suggestion(name, seen)}")
    with within(_CLASS):
        kind = class_named(name)
        if not _is_configurable(kind):
            raise InputError(f"{name!r} is no model, and no setting of one")
    return kind


def _estimators() -> Iterator[tuple[str, type]]:
    for package in (f"pyml_{name}" for name in _PACKAGES):
        if importlib.util.find_spec(package):
            module = importlib.import_module(package)
            for name in module.__all__:
                if isinstance(kind := getattr(module, name), type) and issubclass(kind, Estimator):
                    yield name, kind


def _is_configurable(kind: type) -> bool:
    return hasattr(kind, "get_params") or is_dataclass(kind)


def _table(model: Any) -> dict[str, Any]:
    kind = type(model)
    try:
        name = name_of(kind)
    except InputError:
        name = ""
    if not name or not _is_configurable(kind):
        raise InputError(
            f"a {kind.__name__} has no form in a configuration, which holds plain values and "
            "registered classes"
        )
    is_plain = any(each is kind for _, each in _estimators()) if isinstance(model, Estimator) else 0
    table: dict[str, Any] = {_CLASS: kind.__name__ if is_plain else name}
    for key, parameter in inspect.signature(kind).parameters.items():
        if repr(value := getattr(model, key)) != repr(parameter.default):
            table[key] = _plain(value, key)
    return table


def _plain(value: Any, key: str) -> Any:
    match value:
        case None:
            return _NONE
        case np.ndarray() | np.generic():
            return _plain(value.tolist(), key)
        case bool() | int() | float() | str():
            return value
        case list() | tuple() | range():
            return [_plain(each, f"{key}[{index}]") for index, each in enumerate(value)]
        case Mapping() if all(type(k) is str and k not in (_CLASS, _PAIRS) for k in value):
            return {name: _plain(each, f"{key}.{name}") for name, each in value.items()}
        case Mapping():
            return {_PAIRS: _plain(list(value.items()), key)}
        case type() | np.dtype() if value in (np.float32, np.float64):
            return np.dtype(value).name
    with within(key):
        return _table(value)
