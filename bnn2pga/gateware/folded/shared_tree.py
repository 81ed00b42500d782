"""A layer that does all its work in one step, with its weights in the wiring."""

import numpy as np

from bnn2pga.cells import lower
from bnn2pga.cells.logic import constant, resized
from bnn2pga.cells.netlist import Word
from bnn2pga.network import ActivationFunction, Edge, Input, Ints, Layer, Network, Output

from ..lib.macro import Macro, Pipelining

_EXACT_TOPS = 16


def shared_tree(
    weights: Ints,
    tops: Ints,
    lane_bits: Ints,
    activation: ActivationFunction,
    bits: int,
    pipelining: Pipelining,
) -> Macro:
    """Neurons with their weights in the wiring, as `--arch tree` builds them.

    Lane `n` has `lane_bits[n]` bits, and codes up to `tops[n]`. Each neuron gives `bits` bits.
    """
    network, count = Network(), len(weights)
    # Large codes count by their width alone, so that there are few kinds of lane.
    tops = np.where(tops < _EXACT_TOPS, tops, (1 << np.frexp(tops)[1].astype(np.int64)) - 1)
    groups = {str(top): np.flatnonzero(tops == top) for top in np.unique(tops).tolist()}
    for name, lanes in groups.items():
        scale = np.ones(len(lanes))
        network.add(name, Input(lanes.shape, int(name) + 1, scale, 0 * scale))
    edges = {name: Edge(weights[:, lanes]) for name, lanes in groups.items()}
    network.add("layer", Layer.of((count,), activation), edges)
    output = Output((count,), np.ones(count), np.zeros(count))
    network.add("y", output, {"layer": Edge(picks=np.arange(count))})
    netlist = lower(
        network, target=pipelining.target, effort=pipelining.effort, clock=pipelining.clock
    )
    block = netlist.blocks["layer"]
    codes: list[Word] = [()] * len(tops)
    for name, read in block.inputs.items():
        for element, code in read.items():
            codes[groups[name][element]] = code
    inputs = (resized(code, size) for code, size in zip(codes, lane_bits.tolist(), strict=True))
    lows = network.code_range("layer")[0].tolist()
    outputs = [
        resized(block.outputs.get(n, constant(low, bits)), bits) for n, low in enumerate(lows)
    ]
    return Macro.of_block(block, tuple(bit for code in inputs for bit in code), outputs, pipelining)
