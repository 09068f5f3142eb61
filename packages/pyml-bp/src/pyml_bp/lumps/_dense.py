"""The fully connected layer."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from pyml_array import InputError
from pyml_array.parameters import flag, whole
from pyml_bp.lumps._arithmetic import Add
from pyml_bp.lumps._base import MAX_SIZE, Composite, Initializer, Lump, owned, shapes


class Dense(Composite):
    """The sum of each input times its weights, each peephole times a row of weights, and a bias.

    Args:
        x: A lump, or a list of them.
        size: The number of units. Peepholes or given weights imply it.
        peepholes: A lump of that size, or a list of them, whose values each feed one unit only.
        bias: Whether there is one, or the `Weight` to use. A new one starts at zero.
        weights: The `Weight` to use for each input, in place of new ones.
        peephole_weights: Likewise.
        initial: How new weights start, as in `Weight`. By default peepholes start at zero.

    Attributes:
        weights: Named "NAME.weights". For a list of inputs it is a tuple, whose names go on with
            "NAME.weights2".
        peephole_weights: A tuple, named "NAME.peephole" and so on.
        bias: Named "NAME.bias", or None.
    """

    keeps_scale = True

    def __init__(
        self,
        x: Lump | Sequence[Lump],
        size: int | None = None,
        *,
        peepholes: Lump | Sequence[Lump] = (),
        bias: bool | Lump = True,
        weights: Lump | Sequence[Lump] = (),
        peephole_weights: Lump | Sequence[Lump] = (),
        initial: Initializer = None,
        name: str | None = None,
    ) -> None:
        sources, peeping, matrices, rows = map(_several, (x, peepholes, weights, peephole_weights))
        implied = [lump.size for lump in (*peeping, *matrices)]
        size = whole(implied[0] if size is None and implied else size, "size", 1, MAX_SIZE)
        for lump in peeping:
            if lump.size != size:
                raise InputError(f"the peephole {lump!r} must have the layer's size, {size}")
        if not sources and not peeping:
            raise InputError("a Dense lump needs at least one input")

        def made(given: tuple[Lump, ...], heights: list[int], role: str, start: Any) -> Any:
            if given and len(given) != len(heights):
                raise InputError(f"Dense has {len(heights)} input(s) for {len(given)} {role}")
            return tuple(
                owned(each, (height, size), name, f"{role}{i + 1 if i else ''}", initial=start)
                for i, (height, each) in enumerate(
                    zip(heights, given or [None] * len(heights), strict=True)
                )
            )

        matrices = made(matrices, [lump.size for lump in sources], "weights", initial)
        rows = made(rows, [1] * len(peeping), "peephole", initial if callable(initial) else 0.0)
        self.weights: Any = matrices[0] if isinstance(x, Lump) else matrices
        self.peephole_weights, self.bias = rows, None
        terms = [lump @ matrix for lump, matrix in zip(sources, matrices, strict=True)]
        terms += [lump * row for lump, row in zip(peeping, rows, strict=True)]
        if isinstance(bias, Lump) or flag(bias, "bias"):
            given = bias if isinstance(bias, Lump) else None
            self.bias = owned(given, (1, size), name, "bias", initial=0.0, penalised=False)
            terms.append(self.bias)
        super().__init__(Add(*terms), name)

    def units(self) -> Mapping[Lump, tuple[Hashable, int]]:
        return dict.fromkeys(_several(self.weights) + self.peephole_weights, (self, 0))

    def arguments(self) -> dict[str, Any]:
        own = {"weights": self.weights, "peephole_weights": self.peephole_weights}
        return super().arguments() | own | {"bias": self.bias or False, "initial": None}


def _several(given: Any) -> tuple[Lump, ...]:
    lumps = tuple(given) if isinstance(given, list | tuple) else (given,)
    shapes(*lumps)
    return lumps
