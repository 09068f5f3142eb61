"""An estimator together with its test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyml_easy._assessing.answers import Answers


@dataclass(frozen=True, eq=False)
class Exam:
    """What it takes to ask an estimator, or its members, again.

    Attributes:
        code: Turns `inputs`, or others like them, into what the estimator takes.
    """

    answers: Answers
    estimator: Any
    inputs: Any
    code: Callable[[Any], Any] = lambda inputs: inputs
