"""The monitors of reconstructions and labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyml_array.predictions import dense_rows
from pyml_bp.boltzmann._wiring import IMPORTANCE, Wiring
from pyml_bp.boltzmann.chunks import Label
from pyml_opt import Monitor, counters
from pyml_opt.stepping import Observer, no_batch


class _OfPresent(Monitor):
    """Measures a chunk against its data, where it has any: by the cell, or by the whole row."""

    def __init__(self, counter: Any, chunk: str, result: str) -> None:
        super().__init__(counter, chunk, f"{chunk}.{result}")

    def __call__(self, batch: Mapping[Any, Any]) -> None:
        if any(name not in batch for name in self.measurers):  # it is another level's
            return
        truths, results = (dense_rows(each, "a batch") for each in self.measured(batch))
        weights = batch[IMPORTANCE][:, 0] if IMPORTANCE in batch else np.ones(len(truths))
        present = ~np.isnan(truths)
        if isinstance(self.counter, counters.RMSE):
            squares = np.where(present, truths - results, 0) ** 2
            self.counter.add_total(
                *(np.einsum("ij,i->", x, weights, dtype=float) for x in (squares, present))
            )
        elif (known := present.all(axis=1)).any():
            self.counter.add(truths[known], results[known], weights[known])


def monitors_of(wiring: Wiring, attributes: Mapping[str, Any]) -> list[Monitor]:
    """Return one for each visible chunk's reconstruction, and two for each label."""
    found: list[Monitor] = []
    for chunk in wiring.visible:
        own = {**attributes, "chunk": chunk.name}
        found.append(_OfPresent(counters.RMSE(**own), chunk.name, "reconstruction"))
        for kind in (counters.Accuracy, counters.CrossEntropy) if isinstance(chunk, Label) else ():
            found.append(_OfPresent(kind(**own), chunk.name, "prediction"))
    return found


def measured(
    data: Any,
    own: Sequence[Monitor],
    others: Sequence[Observer],
    show: Callable[[Any, Sequence[Observer]], Iterable[str]],
) -> dict[str, float]:
    """`show` each batch to all monitors, and return the values of the `own` ones that had data."""
    present = set[str]()
    for batch in data if isinstance(data, Iterator) else [data]:
        present.update(show(batch, [*own, *others]))
    if not present:
        raise no_batch()
    counted = (each.counter for each in own if each.measurers[0] in present)
    return {" ".join(each.attributes.values()): each.value for each in counted}
