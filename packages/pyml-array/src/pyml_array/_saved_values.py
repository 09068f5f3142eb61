"""Python values to JSON plus named arrays, and back.

Every JSON object is a tag: one key, which says what its value stands for.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.registry import class_named, name_of

Arrays = dict[str, NDArray[Any]]
PLAIN_KINDS = "biufUSMm"  # dtypes whose bytes hold no pointers


def encode(value: Any, place: str, arrays: Arrays) -> Any:
    """Return `value` as JSON data; its arrays go into `arrays`, named after their `place`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, f"{place}.{index}", arrays) for index, item in enumerate(items)]

    def named(items: dict[Any, Any]) -> list[Any]:
        return [
            [encode(key, place, arrays), encode(item, f"{place}.{key}", arrays)]
            for key, item in items.items()
        ]

    match value:
        case np.generic() if value.dtype.kind in "biufU":  # np.integer would take durations too
            return encode(value.item(), place, arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple() | range():
            return {"tuple": each(value)}
        case dict():
            return {"dict": named(value)}
        case np.ndarray() if value.dtype.kind in PLAIN_KINDS:
            # Keys may be users' text, which is no safe or unique name for a zip member.
            readable = "".join(c if c.isascii() and c.isalnum() else "." for c in place)
            name = f"{len(arrays)}{readable[:100]}"
            arrays[name] = value
            return {"array": name}
        case np.ndarray() if value.ndim == 1:
            return {"objects": each(value)}
        case np.ndarray():
            raise InputError(f"can't save an array of {value.dtype} with shape {value.shape}")
        case np.random.RandomState() | np.random.Generator():
            return None  # Fitting has moved it on, so it no longer says how the model was made.
    return {"instance": [name_of(type(value)), named(value.to_saved())]}


def decode(data: Any, arrays: Arrays) -> Any:
    """Undo `encode`."""

    def named(pairs: Any) -> dict[Any, Any]:
        return {decode(key, arrays): decode(item, arrays) for key, item in pairs}

    match data:
        case list():
            return [decode(item, arrays) for item in data]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(pairs)}:
            return named(pairs)
        case {"array": str(name)}:
            return arrays[name]
        case {"objects": list(items)}:
            return np.fromiter(decode(items, arrays), dtype=object, count=len(items))
        case {"instance": [str(name), list(pairs)]}:
            return class_named(name).from_saved(named(pairs))
        case dict():
            raise ValueError(f"unknown tag {list(data)}")
    return data
