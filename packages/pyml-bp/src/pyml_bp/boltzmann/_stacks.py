"""What machines in layers share: their levels, passes up and down, and unrolling."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.cuda.arrays import placed_like
from pyml_array.parameters import flag, real, whole
from pyml_bp import lumps
from pyml_bp._feeds import Results
from pyml_bp._graph.network import Network
from pyml_bp.boltzmann._contrast import all_pulls, pulls_of
from pyml_bp.boltzmann._machine import BoltzmannMachine, Machine
from pyml_bp.boltzmann._narrowing import own_mixins, own_optimizers
from pyml_bp.boltzmann._store import Saved, Store
from pyml_bp.boltzmann._tables import Tables, as_mapping, restore_totals, scale_name, table_sizes
from pyml_bp.boltzmann._unrolling import Unrolled
from pyml_bp.boltzmann._wiring import (
    Link,
    Wiring,
    as_layer,
    bias_links,
    cloud_links,
)
from pyml_bp.boltzmann.chunks import Chunk, Conditioning, Constant, Label
from pyml_bp.lumps import Lump
from pyml_opt.loop import as_list


@register("bp.Level")
class Level(BoltzmannMachine):
    """The machine of two neighbouring layers, on its stack's weights. A copy takes that along."""

    def __init__(self, stack: "Stack", index: int, wiring: Wiring) -> None:
        self._wire(wiring, stack._store)
        self._place = stack, index

    def __reduce__(self) -> tuple[Any, ...]:
        return _level_of, self._place

    def to_saved(self) -> dict[str, Any]:
        return {"stack": self._place[0], "index": self._place[1]}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Any:
        if not isinstance(stack := saved["stack"], Stack):
            raise InputError("a level must belong to a DBN or a DBM")
        return _level_of(stack, whole(saved["index"], "index", 0, len(stack.rbms) - 1))

    def own(self, tables: Tables, but: Sequence[Chunk] = ()) -> Tables:
        """Return those of the tables that it takes."""
        names = table_sizes(self._wiring).keys() - {each.name for each in but}
        return Tables({name: table for name, table in tables.items() if name in names})


def _level_of(stack: "Stack", index: int) -> Level:
    return stack._levels[index]


class Stack(Saved):
    """Layers of chunks, with clouds only between neighbours."""

    _last_level = 0  # the latest that was trained

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"last level": self._last_level}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._last_level = state["last level"]

    def _trained(self) -> Sequence[Machine]:
        return self._levels

    def _build(self, layers: Any, clouds: Any, without: Any, bias: bool) -> list[Wiring]:
        """Set the whole wiring, and return that of each two neighbouring layers."""
        if not isinstance(layers, list | tuple) or len(layers) < 2:
            raise InputError(f"layers must be a list of two or more, got {layers!r}")
        self._layers = [as_layer(x, f"hidden{i}" if i else "visible") for i, x in enumerate(layers)]
        self._arguments = {"layers": self._layers, "clouds": as_list(clouds)}
        self._arguments |= {"without": as_list(without), "bias": flag(bias, "bias")}
        self._height = {chunk: i for i, layer in enumerate(self._layers) for chunk in layer}
        chunks = list(itertools.chain(*self._layers))
        links = cloud_links(
            chunks, self._pairs(), self._arguments["clouds"], self._arguments["without"]
        )
        for link in links:
            if abs(self._height[link.first] - self._height[link.second]) != 1:
                raise InputError(f"the cloud {link.name!r} must join neighbouring layers")
        levels = list[Wiring]()
        for i, (below, above) in enumerate(itertools.pairwise(self._layers)):
            own: list[Link] = [x for x in links if min(map(self._height.__getitem__, x.ends)) == i]
            linked = [each for each in below + above if any(each in x.ends for x in own)]
            fed = [each for each in linked if levels and each in levels[-1].hidden]
            if bias:
                others = [each for each in linked if each not in fed]
                own += bias_links(others, own) + bias_links(fed, own, "top_down_bias")
            levels.append(Wiring.of(linked, above, own))
        hidden = [each for level in levels for each in level.hidden]
        self._wiring = Wiring.of(chunks, hidden, [x for level in levels for x in level.links])
        return levels

    def _pairs(self) -> Iterator[tuple[Chunk, Chunk]]:
        """Yield the default clouds. What the caller supplies feeds the layer above, if any."""
        for below, above in itertools.pairwise(self._layers):
            for lower, upper in itertools.product(below, above):
                is_supplied = isinstance(upper, Conditioning) and not isinstance(upper, Constant)
                if not is_supplied or above is self._layers[-1]:
                    yield lower, upper

    def _hold(self, levels: Sequence[Wiring], *settings: Any) -> None:
        self._store = Store(self._wiring, *settings)
        self._levels = [Level(self, index, wiring) for index, wiring in enumerate(levels)]

    @property
    def rbms(self) -> Sequence[BoltzmannMachine]:
        """A `BoltzmannMachine` for each two neighbouring layers, on these very weights."""
        return tuple(self._levels)

    def up(self, data: Any) -> dict[str, Any]:
        """Return the means of one pass from the bottom to the top."""
        return placed_like(data, self._up(self._read(data), self._levels))  # type: ignore[no-any-return]

    def down(self, data: Any) -> dict[str, Any]:
        """Return the means of one pass down, from the highest layer that `data` has.

        A table alone is the top layer's first hidden chunk's.
        """
        if not isinstance(data, Mapping):
            data = {self._levels[-1]._wiring.hidden[0].name: data}
        return placed_like(data, self._down(self._read(data)))  # type: ignore[no-any-return]

    def unroll(self, *, bottom_up_only: bool = False, dropout: float = 0.0) -> dict[str, Lump]:
        """Return the lumps of a network that starts from untied copies of the weights.

        Each chunk's input or means go by its name, the decoder's by "NAME.reconstruction", and
        either's activation by that name plus ".activation". Labels are left out.

        Args:
            bottom_up_only: Leave out the decoder.
            dropout: The rate on what each layer passes to the next. It changes no prediction.
        """
        return self._unrolled(not flag(bottom_up_only, "bottom_up_only"), dropout).named

    def classifier(self, n_classes: int, *, dropout: float = 0.0, **options: Any) -> Network:
        """Return the encoder with a new softmax layer "classes" on top, ready to be fine-tuned.

        Its input "label" takes class numbers. `options` are those of `Network`.
        """
        unrolled, top = self._unrolled(False, dropout), self._levels[-1]._wiring.hidden
        size = whole(n_classes, "n_classes", 2)
        logits = lumps.Dense([unrolled.sent(x) for x in top], size, initial=0.0, name="classes")
        loss = lumps.SoftmaxCrossEntropy(logits, lumps.Input(1, "label"))
        return self._network(lumps.Softmax(logits), loss, options)

    def autoencoder(self, *, dropout: float = 0.0, **options: Any) -> Network:
        """Return the encoder and the decoder, ready to be fine-tuned.

        It predicts the reconstruction, or a dict of them if there are several visible chunks. The
        loss is cross-entropy for sigmoid and softmax chunks, and else half the squared error.
        """
        named, outputs, losses = self.unroll(dropout=dropout), {}, []
        for chunk in (each for each in self._wiring.visible if not isinstance(each, Label)):
            outputs[chunk.name] = mean = named[name := f"{chunk.name}.reconstruction"]
            losses.append(chunk.loss(named[f"{name}.activation"], mean, named[chunk.name]))
        return self._network(outputs if len(outputs) > 1 else mean, losses, options)

    def network_data(self, data: Any) -> dict[str, Any]:
        """Return `data` with what else an unrolled network takes: a DBM's marginals, temporal
        chunks and scales. Labels play no part in those.
        """
        given, known = as_mapping(self._wiring, data), table_sizes(self._wiring)
        labels = {each.name for each in self._wiring.visible if isinstance(each, Label)}
        tables = self._read({n: x for n, x in given.items() if n in known and n not in labels})
        extras = self._network_inputs(tables)
        for name in filter(None, map(scale_name, self._wiring.free)):
            extras[name] = tables[name].features.dense()
        return {**placed_like(data, extras), **given}

    def _network_inputs(self, tables: Tables) -> Results:
        means = self._up(tables, self._levels) if self._wiring.given else {}
        return {each.name: means[each.name] for each in self._wiring.given if each.name in means}

    def _encoding(self, level: Level) -> Wiring:
        """Return the wiring by which a level's hidden chunks are fed in a network."""
        return level._wiring

    def _unrolled(self, decodes: bool, dropout: float) -> Unrolled:
        unrolled = Unrolled(self._store.inputs, real(dropout, "dropout", 0, 1))
        for level in self._levels:
            for chunk in level._wiring.hidden:
                above = [x for x in self._wiring.hidden if self._height[x] > self._height[chunk]]
                unrolled.encode(chunk, self._encoding(level).arrivals(chunk), above)
        for level in reversed(self._levels) if decodes else ():
            for chunk in level._wiring.visible:
                unrolled.decode(chunk, level._wiring.arrivals(chunk))
        return unrolled

    def _network(self, output: Any, loss: Any, options: Mapping[str, Any]) -> Network:
        own = {"dtype": self._store.engine.dtype, "random_state": self._store.seed}
        own |= {"device": self.device, "precision": self.precision}
        return Network(output, loss, **{**own, **options})

    def _up(self, tables: Tables, levels: Sequence[Level]) -> Results:
        """Add the means of these levels to the tables, and return them."""
        means = Results()
        for level in levels:
            if tables.keys().isdisjoint(each.name for each in level._wiring.visible):
                continue
            for name, values in level._inferred(level.own(tables)).items():
                tables.fill(name, means.setdefault(name, values))
        return means

    def _down(self, tables: Tables) -> Results:
        means, form = Results(), tables.form
        short = [
            x for x in self._wiring.free if x.name in form.gappy and scale_name(x) in form.implied
        ]
        gappy = {each.name: tables[each.name].features for each in short}
        for level in reversed(self._levels):
            if tables.keys().isdisjoint(each.name for each in level._wiring.hidden):
                continue
            for name, values in level._inferred(level.own(tables, level._wiring.visible)).items():
                if name in gappy:
                    restore_totals(values, gappy[name])
                tables.fill(name, means.setdefault(name, values))
        if not means:
            raise InputError("a pass down needs a table for a hidden chunk")
        return means

    def _fit_levels(self, data: Any, optimizer: Any, levels: Any, options: dict[str, Any]) -> None:
        numbers = range(len(self._levels)) if levels is None else np.atleast_1d(levels).tolist()
        chosen = [whole(each, "each of levels", 0, len(self._levels) - 1) for each in numbers]
        if len(chosen) != 1 and (isinstance(data, Iterator) or options.get("resume")):
            raise InputError("an iterator or a resumed run serves one level, so pass levels=")
        sparsity, mixins = options.pop("sparsity", None), as_list(options.pop("mixins", ()))
        all_pulls(self._wiring, settings := [] if sparsity is None else as_list(sparsity))
        wirings = [self._levels[index]._wiring for index in chosen]
        optimizers = own_optimizers(optimizer, self._wiring, wirings)
        mixed = own_mixins(mixins, self._wiring, wirings)
        runs, last = [each.run_ for each in self._levels], self._last_level
        try:
            with self._store.engine.undoing(InputError):
                for index, wiring in zip(chosen, wirings, strict=True):
                    if wiring not in optimizers:
                        continue
                    feed, self._last_level = self._feeder(index), index
                    fed = map(feed, data) if isinstance(data, Iterator) else feed(data)
                    if sparsity is not None:
                        options["sparsity"] = [x for x in settings if any(pulls_of(wiring, x))]
                    self._levels[index].fit(
                        fed, optimizers[wiring], mixins=mixed[wiring], **options
                    )
        except InputError:
            self._last_level = last
            for level, run in zip(self._levels, runs, strict=True):
                level.run_ = run
            raise

    def _feeder(self, index: int) -> Any:
        def feed(data: Any) -> Tables:
            self._up(tables := self._read(data), self._levels[:index])
            return self._levels[index].own(tables)

        return feed
