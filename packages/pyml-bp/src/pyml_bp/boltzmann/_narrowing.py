"""Sharing out among a stack's levels the settings that name its weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyml_array import InputError
from pyml_bp.boltzmann._wiring import Wiring
from pyml_opt import SGD, Mixin, Segmented
from pyml_opt.updates import Update


def own_optimizers(optimizer: Any, whole: Wiring, levels: Sequence[Wiring]) -> dict[Wiring, Any]:
    """Return the optimizer of each of the levels, but for those that it freezes."""
    if not isinstance(optimizer, Segmented):
        return dict.fromkeys(levels, optimizer)
    chosen = _penalised(*levels)
    update = Update.of(optimizer, (), chosen, [x for x in _penalised(whole) if x not in chosen])
    found = {}
    for level in levels:
        names, groups = _penalised(level), dict[Any, Any]()
        for number, method in enumerate(update.optimizers):
            if own := [x for x, how in update.trained if how.optimizer == number and x in names]:
                groups[tuple(own)] = method
        if groups:
            frozen = tuple(name for name in names if name in update.frozen)
            found[level] = Segmented(groups | {frozen: None} if frozen else groups)
    if not found:
        raise InputError("there is no weight to train, or all are frozen")
    return found


def own_mixins(
    mixins: Sequence[Mixin], whole: Wiring, levels: Sequence[Wiring]
) -> dict[Wiring, list[Mixin]]:
    """Return the mixins of each of the levels."""
    treatments = dict(Update.of(SGD(), mixins, _penalised(whole)).trained)
    found: dict[Wiring, list[Mixin]] = {level: [] for level in levels}
    for level, own in found.items():
        for number, mixin in enumerate(mixins):
            if names := tuple(x for x in _penalised(level) if number in treatments[x].mixins):
                own.append(mixin if mixin.on is None else replace(mixin, on=names))
    return found


def _penalised(*wirings: Wiring) -> dict[str, bool]:
    return {str(each.name): each.penalised for wiring in wirings for each in wiring.weights}
