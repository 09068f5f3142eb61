"""A model of several target columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyml_array import register
from pyml_array.errors import quoted
from pyml_array.schema import Record, require
from pyml_easy._building.table_model import TableModel

if TYPE_CHECKING:
    import pandas as pd


@register("easy.MultiModel")
@dataclass(frozen=True, eq=False, repr=False)
class MultiModel(Record):
    """What `build` returns for a list of targets: a `TableModel` for each, by name, in `models`.

    No target is an input for another.
    """

    models: dict[str, TableModel]

    def __post_init__(self) -> None:
        pairs = self.models.items()
        is_valid = all(isinstance(m, TableModel) and m.target == name for name, m in pairs)
        require(is_valid and len(pairs) > 0, "the model")

    def __repr__(self) -> str:
        return f"<MultiModel of {quoted(self.models)}>"

    @property
    def task(self) -> str:
        """Either "classification" or "regression" if all targets share that, and else "mixed"."""
        tasks = {model.task for model in self.models.values()}
        return tasks.pop() if len(tasks) == 1 else "mixed"

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that a frame must have, and their kinds."""
        return {name: kind for m in self.models.values() for name, kind in m.inputs.items()}

    @property
    def formats(self) -> dict[str, dict[str, Any]]:
        """How the training file spelled each column, for `read_table(formats=...)`."""
        return {name: form for m in self.models.values() for name, form in m.formats.items()}

    def predict(self, frame: object) -> "pd.DataFrame":
        """Return a pandas frame with a column for each target, and a row for each row, in order."""
        import pandas as pd

        answers = {name: model.predict(frame) for name, model in self.models.items()}
        return pd.DataFrame(answers, index=frame.index if isinstance(frame, pd.DataFrame) else None)
