"""Running one long series through a reservoir, with neighbouring neurons in a vector."""

from typing import NamedTuple

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, unpacked
from pyml_array.machine.vector import lanes, load, native, store
from pyml_reservoir._neurons import activate, locate_sources, spike_power
from pyml_reservoir._wiring import Floats, Indices, Network


class Memory(NamedTuple):
    """What changes as a reservoir runs. `history` is as `locate_sources` has it."""

    history: Floats
    clock: Indices
    traces: Floats
    places: Indices


@kernel
def drive(net: Network, memory: Memory, inputs: Floats, out: Floats, traces: Floats) -> None:
    """Take a step for each row of `out`, and write the activations to the start of that row.

    `inputs` begins with the earlier steps that delays reach. `traces` may have no rows.
    """
    kind, neurons, at = native(out), len(net.bias), unpacked(net)
    size, history, places = lanes(kind), memory.history, memory.places
    fading = 1 - 1 / neurons
    for step in range(len(out)):
        row, now = advance(out, step * out.shape[1]), advance(inputs, step * inputs.shape[1])
        for i in range(neurons):
            row[i] = at.bias[i]
        for first in range(0, net.taps.size, neurons):
            for i in range(neurons):
                row[i] += at.input_weights[first + i] * now[at.taps[first + i]]
        old_row = memory.clock[0] % len(history) * 2 * neurons
        new_row = locate_sources(places, net, memory.clock[0], len(history))
        memory.clock[0] += 1
        for j in range(len(places)):
            weights, sources = advance(at.weights, j * neurons), advance(history, places[j])
            whole = neurons - neurons % size
            for i in range(0, whole, size):
                added = load(kind, weights, i, size) * load(kind, sources, i, size)
                store(row, i, load(kind, row, i, size) + added, size)
            for i in range(whole, neurons):
                row[i] += weights[i] * sources[i]
        for i in range(0, neurons, size):
            left = neurons - i
            old, kept = load(kind, history, old_row + i, left), load(kind, at.retainment, i, left)
            new = kept * old + (1 - kept) * activate(net.activation, load(kind, row, i, left))
            store(row, i, new, left)
            store(history, new_row + i, new, left)
            store(history, new_row + neurons + i, new, left)
            if len(traces):
                threshold = load(kind, at.threshold, i, left)
                power = spike_power(new - old, threshold, load(kind, at.spike_scale, i, left))
                trace = fading * load(kind, memory.traces, i, left) + power
                store(memory.traces, i, trace, left)
                store(traces, step * neurons + i, trace, left)
