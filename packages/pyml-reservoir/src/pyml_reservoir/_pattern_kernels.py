"""Running separate sequences through a reservoir, one in each lane of a vector."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from pyml_array.formula import log, maximum, minimum, where
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance, instruction, unpacked
from pyml_array.machine.vector import emitter_for, lanes, load, native, splat, store
from pyml_reservoir._neurons import LARGEST_INPUT, activate, elliot, locate_sources, spike_power
from pyml_reservoir._wiring import Indices, Network

WINDOW = 128  # so many steps of input and of one neuron's output stay in the first-level cache
CHAIN_INPUTS = 4


class Piece(NamedTuple):
    """A stretch of time of some sequences. The tables have a row for each group of lanes.

    Attributes:
        values: The scaled steps, one sequence after the other, with those that delays reach.
        starts: Each sequence's first row in `values`.
        counts: How many rows it has there.
        steps: How many steps of the stretch it has.
        lead: How many rows come before the stretch.
    """

    values: NDArray[Any]
    starts: Indices
    counts: Indices
    steps: Indices
    lead: int
    is_backward: bool
    holds_first: bool


class Scratch(NamedTuple):
    """One group's input as (variables, steps, lanes), and 1 at each step that a lane has."""

    inputs: NDArray[Any]
    live: NDArray[Any]
    passed: NDArray[Any]
    places: Indices


@kernel
def _pack(piece: Piece, group: int, inputs: NDArray[Any], live: NDArray[Any]) -> tuple[int, bool]:
    """Lay a group out in the order that it runs. Return its steps, and whether some lack any."""
    size, reach = live.shape[1], inputs.shape[1] - len(live)
    steps, is_ragged = 0, False
    for lane in range(size):
        steps = max(steps, piece.steps[group, lane])
    first, direction = (steps - 1 + reach, -1) if piece.is_backward else (-reach, 1)
    for lane in range(size):
        start, count = piece.starts[group, lane], piece.counts[group, lane]
        for variable in range(len(inputs)):
            for place in range(reach + steps):
                row = piece.lead + first + direction * place
                value = 0.0
                if count and (piece.holds_first or 0 <= row < count):
                    value = piece.values[start + min(max(row, 0), count - 1), variable]
                inputs[variable, place, lane] = min(max(value, -LARGEST_INPUT), LARGEST_INPUT)
        own = piece.steps[group, lane]
        is_ragged |= own < steps
        for step in range(steps):
            live[step, lane] = first + direction * (reach + step) < own
    return steps, is_ragged


@kernel
def run_any(
    net: Network,
    piece: Piece,
    scratch: Scratch,
    history: NDArray[Any],
    clocks: Indices,
    traces: NDArray[Any],
    watched: NDArray[Any],
) -> None:
    """Move all neurons on a step at a time.

    `watched` is empty, or each neuron's lowest and highest activation and its number of spikes.
    """
    kind, neurons = native(history), len(net.bias)
    size, slots, at = lanes(kind), history.shape[1], unpacked(net)
    for group in range(len(history)):
        states, sums = history[group], traces[group]
        for step in range(_pack(piece, group, scratch.inputs, scratch.live)[0]):
            is_live = load(kind, scratch.live, step * size, size) > 0
            old_row = clocks[group] % slots * 2 * neurons
            new_row = locate_sources(scratch.places, net, clocks[group], slots)
            clocks[group] += 1
            for i in range(neurons):
                x = splat(kind, at.bias[i])
                for synapse in range(i, net.taps.size, neurons):
                    value = load(kind, scratch.inputs, at.taps[synapse] + step * size, size)
                    x += at.input_weights[synapse] * value
                for j in range(len(scratch.places)):
                    value = load(kind, states, (scratch.places[j] + i) * size, size)
                    x += at.weights[j * neurons + i] * value
                old, kept = load(kind, states, (old_row + i) * size, size), at.retainment[i]
                new = where(is_live, kept * old + (1 - kept) * activate(net.activation, x), old)
                store(states, (new_row + i) * size, new, size)
                store(states, (new_row + neurons + i) * size, new, size)
                power = spike_power(new - old, at.threshold[i], at.spike_scale[i])
                store(sums, i * size, load(kind, sums, i * size, size) + power, size)
                if len(watched):
                    _watch(advance(watched, 3 * i * size), new, is_live, power)


@inlined
def _watch(figures: Any, new: Any, is_live: Any, power: Any) -> None:
    kind = native(figures)
    size = lanes(kind)
    low, high = load(kind, figures, 0, size), load(kind, figures, size, size)
    spikes = load(kind, figures, 2 * size, size)
    store(figures, 0, where(is_live, minimum(low, new), low), size)
    store(figures, size, where(is_live, maximum(high, new), high), size)
    store(figures, 2 * size, where(power > 0, spikes + 1, spikes), size)


@kernel
def run_chain(
    net: Network,
    piece: Piece,
    scratch: Scratch,
    states: NDArray[Any],
    traces: NDArray[Any],
    safe_factors: int,
) -> None:
    """Run Elliot neurons that each read `CHAIN_INPUTS` inputs and the neuron before them.

    With no cycle, a neuron can take a whole window of steps with its weights in registers.
    """
    at, room = unpacked(net), unpacked(scratch)
    size, neurons = lanes(native(states)), len(net.bias)
    for group in range(len(states)):
        steps, is_ragged = _pack(piece, group, scratch.inputs, scratch.live)
        # Windows are cut at fixed times, so that no sequence's rounding depends on the others.
        first_end = (steps - 1) % WINDOW + 1 if piece.is_backward else WINDOW
        for end in range(first_end, steps + WINDOW if steps else 0, WINDOW):
            window = max(end - WINDOW, 0), min(end, steps), safe_factors
            for i in range(neurons):
                place = (group * neurons + i) * size
                own = advance(states, place), advance(traces, place)
                if is_ragged:
                    _run_neuron(at, neurons, i, room, own, window, True)
                else:
                    _run_neuron(at, neurons, i, room, own, window, False)


@inlined
def _run_neuron(
    net: Any, neurons: int, i: int, room: Any, own: Any, window: Any, is_ragged: bool
) -> None:
    """A sum of spike powers is the logarithm of a product, so a window needs only one."""
    (state, trace), (start, end, safe_factors) = own, window
    kind = native(state)
    size = lanes(kind)
    u0, w0 = _synapse(net, room, i)
    u1, w1 = _synapse(net, room, i + neurons)
    u2, w2 = _synapse(net, room, i + 2 * neurons)
    u3, w3 = _synapse(net, room, i + 3 * neurons)
    bias, link = splat(kind, net.bias[i]), splat(kind, net.weights[i])
    kept, threshold = splat(kind, net.retainment[i]), splat(kind, net.threshold[i])
    leak, boost = 1 - kept, math.e / threshold
    passed = advance(room.passed, -start * size)
    old, product, exponents = load(kind, state, 0, size), splat(kind, 1.0), splat(kind, 0.0)
    while start < end:
        stop = min(start + safe_factors, end)
        for at in range(start * size, stop * size, size):
            x = bias + w0 * load(kind, u0, at, size) + w1 * load(kind, u1, at, size)
            x = x + w2 * load(kind, u2, at, size) + w3 * load(kind, u3, at, size)
            x = x + link * load(kind, passed, at, size)
            store(passed, at, old, size)
            rise = leak * (elliot(x) - old)
            if is_ragged:
                rise *= load(kind, room.live, at, size)
            old += rise
            product = where(rise >= threshold, product * (minimum(rise, 1) * boost), product)
        product, exponent = _split(product)
        exponents += exponent
        start = stop
    powers = (log(product) + exponents * math.log(2)) * net.spike_scale[i]
    store(state, 0, old, size)
    store(trace, 0, load(kind, trace, 0, size) + powers, size)


@inlined
def _synapse(net: Any, room: Any, index: int) -> Any:
    weight = splat(native(room.inputs), net.input_weights[index])
    return advance(room.inputs, net.taps[index]), weight


@instruction
def _split(typing: Any, value: Any) -> Any:
    """Return m from 1 to 2 and e, such that a positive vector is m * 2**e."""
    both = types.UniTuple(value, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = emitter_for(builder, value)
        limits, integer = np.finfo(f"float{emitter.bits}"), ir.IntType(emitter.bits)
        digits = emitter.splat(integer(limits.nmant))
        raw = builder.bitcast(args[0], emitter.vector(integer))
        exponent = builder.sub(builder.lshr(raw, digits), emitter.splat(integer(limits.maxexp - 1)))
        mantissa = builder.bitcast(builder.sub(raw, builder.shl(exponent, digits)), emitter.real)
        exponent = builder.trunc(exponent, emitter.vector(ir.IntType(32)))
        return context.make_tuple(builder, both, [mantissa, builder.sitofp(exponent, emitter.real)])

    return both(value), generate
