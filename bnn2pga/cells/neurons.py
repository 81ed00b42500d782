"""A group of neurons that read the same inputs, as the smallest circuit of several attempts."""

from dataclasses import dataclass

import numpy as np

from bnn2pga.network import Ints, bits_for

from .activation import Activation, activate
from .fabric import Fabric
from .logic import ANY, lookup
from .netlist import Circuit, Word, live_cells
from .sums import Attempt, Derivation, build_sums

_WORK = 30_000  # weighted bits that one unit of effort may try again
_MOST_REPEATS = 4  # per unit of effort; later attempts rarely win
_LEAST_SEARCHED = 32  # weighted bits; a smaller group has next to nothing to share


@dataclass
class NeuronCircuit:
    """A circuit whose first nets are the inputs' bits. A neuron that is one LUT has no sum."""

    circuit: Circuit
    codes: list[Word]
    tops: Ints
    summed: list[int]  # the neurons that the derivation's first sums belong to
    derivation: Derivation


def build_neurons(
    weights: Ints, tops: Ints, activations: list[Activation], fabric: Fabric, effort: int
) -> NeuronCircuit:
    """Input `i` takes the values `0..tops[i]`."""
    bits = np.array([bits_for(top) for top in tops])
    fan_in = (weights != 0) @ bits
    size = int(fan_in.sum()) if (fan_in > fabric.lut_inputs).any() else 0
    repeats = min(_MOST_REPEATS, _WORK // size) if size > _LEAST_SEARCHED else 0
    attempts = (
        _attempt(weights, tops, activations, fabric, _settings(index, fabric))
        for index in range(max(1, effort * max(1, repeats)))
    )
    return min(attempts, key=lambda neurons: sum(map(fabric.area, neurons.circuit.cells)))


def _settings(index: int, fabric: Fabric) -> Attempt:
    """The usual best settings first, then seeded variations."""
    if index < 2:
        return Attempt(max_depth=(3, 0)[index], least_gain=4)
    rng = np.random.default_rng(index)
    return Attempt(int(rng.integers(2, 5)), int(rng.integers(2, 10)), index)


def _attempt(
    weights: Ints, tops: Ints, activations: list[Activation], fabric: Fabric, attempt: Attempt
) -> NeuronCircuit:
    circuit = Circuit()
    inputs = [circuit.word(bits_for(top)) for top in tops]
    is_small = (weights != 0) @ [len(word) for word in inputs] <= fabric.lut_inputs
    codes = {
        row: _as_lut(circuit, inputs, tops, weights[row], activations[row], fabric)
        for row in np.flatnonzero(is_small).tolist()
    }
    sums = Derivation([], [], {})
    if rows := np.flatnonzero(~is_small).tolist():
        needs = [activations[row].need for row in rows]
        sums = build_sums(circuit, inputs, tops, weights[rows], needs, fabric, attempt)
    for index, row in enumerate(rows):
        codes[row] = activate(circuit, sums.values[index], activations[row], fabric)
    circuit.cells = live_cells(circuit.cells, [bit for code in codes.values() for bit in code])
    return NeuronCircuit(circuit, [codes[row] for row in range(len(weights))], tops, rows, sums)


def _as_lut(
    circuit: Circuit,
    inputs: list[Word],
    tops: Ints,
    weights: Ints,
    activation: Activation,
    fabric: Fabric,
) -> Word:
    """A neuron of few input bits, as one LUT per bit of its code."""
    bits: Word = ()
    sums, valid = np.zeros(1, np.int64), np.ones(1, np.bool_)
    for index in np.flatnonzero(weights):
        bits += inputs[index]
        values = np.arange(1 << len(inputs[index]))[:, None]
        sums = (weights[index] * values + sums).ravel()
        valid = ((values <= tops[index]) & valid).ravel()
    valid &= (activation.low <= sums) & (sums <= activation.high)
    codes = np.where(valid, activation.codes(sums), ANY)
    return lookup(circuit, bits, codes, activation.width, fabric)
