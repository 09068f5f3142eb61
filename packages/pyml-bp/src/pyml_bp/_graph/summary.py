"""A network as a table."""

import math

from pyml_bp._graph.structure import Structure, sources
from pyml_bp.lumps import Constant, Elementwise, Lump, Weight
from pyml_bp.lumps._base import shape_text


def summary(structure: Structure) -> str:
    """Return a line for each lump. A weight is counted with the first lump that uses it."""
    ends = {lump: name for name, lump in (structure.losses | structure.outputs).items()}
    labels: dict[Lump, str] = {}
    counted: set[Lump] = set()
    rows = [("lump", "kind", "shape", "from", "weights")]
    for lump in (each for each in structure.lumps if not isinstance(each, Weight | Constant)):
        labels[lump] = lump.name or ends.get(lump, f"#{len(labels)}")
        own = {each for each in sources(lump) if isinstance(each, Weight) and each.trainable}
        count = f"{_size(own - counted):,}" if own - counted else "shared" if own else ""
        counted |= own
        kind = type(lump).__name__
        if type(lump) is Elementwise and lump.formula.__name__.isidentifier():
            kind = lump.formula.__name__
        inputs = ", ".join(labels[each] for each in sources(lump) if each in labels)
        rows.append((labels[lump], kind, shape_text(lump.shape), inputs, count))
    trainable = {weight for weight in structure.weights.values() if weight.trainable}
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]).rstrip()
        for row in rows
    ]
    others = _size(set(structure.weights.values()) - trainable)
    footer = f"{_size(trainable):,} weights" + (f", and {others:,} untrained" if others else "")
    return "\n".join([*lines, footer])


def _size(weights: set[Weight]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)
