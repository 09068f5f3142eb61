"""Writing the report as one file that needs no other, and no network."""

import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from pyml_array import InputError
from pyml_array.files import replacing
from pyml_easy._assessing.deep import DeepTest
from pyml_easy._assessing.measuring import evaluated
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._report.blocks import Chapter
from pyml_easy._report.chapters import chapter


def write_report(
    model: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    training: object = None,
    deep: DeepTest | Mapping[str, DeepTest] | None = None,
) -> None:
    """Write one HTML page on how good a model is, where it errs and which columns matter.

    `model`, `X` and `y` are `evaluate`'s.

    Args:
        training: The frame that the model was built on, to describe in place of the test rows.
        deep: The result of `deep_test`, to show as well.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name the file to write, got a {type(path).__name__}")
    models = list(model.models.values()) if isinstance(model, MultiModel) else [model]
    tests = [
        deep.get(getattr(each, "target", ""), deep) if isinstance(deep, Mapping) else deep
        for each in models
    ]
    is_shared = isinstance(deep, DeepTest) and len(models) > 1
    if is_shared or not all(isinstance(test, DeepTest | None) for test in tests):
        raise InputError("deep must be what deep_test returned for the model's targets")
    pairs: Any = zip(models, tests, strict=True)
    write_page(path, [chapter(each, evaluated(each, X, y), training, test) for each, test in pairs])


def write_page(path: str | os.PathLike[str], chapters: Sequence[Chapter]) -> None:
    from jinja2 import Environment, StrictUndefined

    templates = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = files("pyml_easy._report").joinpath("page.html").read_text(encoding="utf-8")
    page = templates.from_string(source).render(chapters=chapters)
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
