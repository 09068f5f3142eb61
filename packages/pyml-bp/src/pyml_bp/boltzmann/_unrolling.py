"""A stack's levels as the lumps of a network, with copies of their weights."""

import functools
import operator
from collections.abc import Mapping, Sequence

from pyml_array import InputError
from pyml_bp import lumps
from pyml_bp.boltzmann._tables import scale_name
from pyml_bp.boltzmann._wiring import Arrival
from pyml_bp.boltzmann.chunks import Chunk, Constant, Label
from pyml_bp.lumps import Input, Lump, Weight


def marginals_name(chunk: Chunk) -> str:
    return f"{chunk.name}.marginals"


class Unrolled:
    """The lumps, as they are made. A `Label` is left out, or a classifier would see its answer.

    Attributes:
        named: The inputs and layers by name, and each layer's "NAME.activation".
    """

    def __init__(self, inputs: Mapping[str, Input], dropout: float) -> None:
        self._inputs, self._dropout = inputs, dropout
        self.named: dict[str, Lump] = {}
        self._sent: dict[Chunk, Lump] = {}

    def encode(self, chunk: Chunk, arrivals: Sequence[Arrival], above: Sequence[Chunk]) -> None:
        """Add a hidden chunk. Those `above` it feed it with their marginals, which are inputs."""
        terms = [
            self._term(
                each, "marginals ", self._input(marginals_name(each.source), each.source.size)
            )
            if each.source in above
            else self._term(each, "")
            for each in arrivals
            if not isinstance(each.source, Label)
        ]
        self._layer(chunk, chunk.name, terms)

    def decode(self, chunk: Chunk, arrivals: Sequence[Arrival]) -> None:
        """Add a chunk's reconstruction."""
        if not isinstance(chunk, Label):
            terms = [self._term(each, "decoder ") for each in arrivals]
            self._layer(chunk, f"{chunk.name}.reconstruction", terms)

    def sent(self, chunk: Chunk) -> Lump:
        """Return what a chunk's latest layer passes on. One that has none is an input."""
        return self._sent[chunk] if chunk in self._sent else self._input(chunk.name, chunk.size)

    def _input(self, name: str, size: int) -> Lump:
        columns = self._inputs[name].columns if name in self._inputs else None
        return self.named.setdefault(name, Input(size, name, columns))

    def _term(self, arrival: Arrival, prefix: str, source: Lump | None = None) -> Lump:
        factors = (
            [] if isinstance(arrival.source, Constant) else [source or self.sent(arrival.source)]
        )
        for weight in arrival.weights:
            assert weight.values is not None
            values = weight.values.T if arrival.is_backward else weight.values
            values = values * (arrival.multiplier if weight is arrival.weights[-1] else 1)
            own = {"penalised": weight.penalised, "name": f"{prefix}{weight.name}"}
            factors.append(Weight(*values.shape, initial=values, **own))  # type: ignore[arg-type]
        return functools.reduce(operator.matmul, factors)

    def _layer(self, chunk: Chunk, name: str, terms: Sequence[Lump]) -> None:
        if all(isinstance(each, Weight) for each in terms):
            raise InputError(f"nothing but labels and biases feed {chunk.name!r}")
        activation = self.named[f"{name}.activation"] = lumps.Add(*terms, name=f"{name}.activation")
        own = scale_name(chunk)
        scale = self._input(own, 1) if own else getattr(chunk, "scale", 1.0)
        layer = self.named[name] = lumps.Linear(chunk.layer(activation, scale), name=name)
        self._sent[chunk] = lumps.Dropout(layer, self._dropout) if self._dropout else layer
