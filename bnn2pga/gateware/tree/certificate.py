"""Hints that let `prove` follow the Verilog. `checks/proof/certificate.py` describes their form."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from bnn2pga.cells.block import Group
from bnn2pga.cells.cse import Term
from bnn2pga.cells.netlist import FALSE, TRUE, Adder, Literal, Word
from bnn2pga.cells.neurons import NeuronCircuit
from bnn2pga.gateware.verilog import InputBit, Verilog, WireBit
from bnn2pga.network import Input, Layer, Pool, bits_for

from .datapath import Datapath

FORMAT = 1
Json = dict[str, Any]


def certificate(path: Datapath, verilog: Verilog) -> Json:
    writer = _Writer(path, verilog)
    nodes = {name: hints for name in path.nodes if (hints := writer.node(name))}
    return {"format": FORMAT, "plans": writer.plans, "nodes": nodes}


class _Writer:
    def __init__(self, path: Datapath, verilog: Verilog) -> None:
        self._verilog = verilog
        self._path, network = path, path.network
        sizes = accumulate(map(network.size, network), initial=0)
        self._first_elements = dict(zip(network, sizes, strict=False))
        self._plan_numbers: dict[int, int] = {}  # the positions of a convolution share a plan
        self.plans: list[Json] = []

    def node(self, name: str) -> Json:
        path = self._path
        node, block = path.network[name], path.netlist.blocks[name]
        if isinstance(node, Input):
            return {}
        reads = {
            literal >> 1: (self._first_elements[source] + element, bit)
            for source, codes in block.inputs.items()
            for element, code in codes.items()
            for bit, literal in enumerate(code)
        }
        homes = path.nodes[name].homes
        signals = {id(signal): signal for signal, _ in homes.values()}
        located = {key: self._verilog.locate(signal) for key, signal in signals.items()}
        places = {net: located[id(signal)][bit] for net, (signal, bit) in homes.items()}
        literals = {net: 2 * number for number, net in enumerate([0, *reads])}
        given = {places.pop(net): literals[net] for net in reads}
        widths: dict[str, int] = {}
        for place in places.values():
            if isinstance(place, WireBit):
                widths[place.wire] = max(widths.get(place.wire, 0), place.bit + 1)
        starts = accumulate(widths.values(), initial=1 + len(reads))
        firsts = dict(zip(widths, starts, strict=False))
        for net, place in places.items():
            if isinstance(place, WireBit):
                literals[net] = 2 * (firsts[place.wire] + place.bit)
            elif isinstance(place, InputBit):  # a cell that only passes an input on has no wire
                literals[net] = given[place]
            elif place is not None:
                literals[net] = place

        def wires(word: Word, flip: bool = False) -> list[int | None]:
            return [literals[x >> 1] ^ x & 1 ^ flip if x >> 1 in literals else None for x in word]

        hints: Json = {"reads": list(reads.values()), "signals": widths}
        if isinstance(node, Layer):
            hints["groups"] = [
                self._group(group) | {"wires": wires(group.nets[_own_nets(group.neurons)])}
                for group in block.groups
                if group.neurons.summed
            ]
            return hints | {"codes": {e: wires(code) for e, code in block.outputs.items()}}
        winners = {}
        for element, code in block.outputs.items():
            # A pool finds the smallest code as the largest inverse.
            flip = isinstance(node, Pool) and not node.is_max[element % len(node.is_max)]
            if matches := block.matches.get(element):
                winners[element] = [(wires(v, flip), wires(i)) for _, _, (v, i) in matches]
            elif isinstance(node, Pool):
                winners[element] = [(wires(code), [])]
        return hints | {"winners": winners} if winners else {}

    def _group(self, group: Group) -> Json:
        neurons = group.neurons
        places = {index: place for place, index in enumerate(neurons.derivation.values)}
        if id(neurons) not in self._plan_numbers:
            self._plan_numbers[id(neurons)] = len(self.plans)
            self.plans.append(_plan(neurons, places))
        return {
            "plan": self._plan_numbers[id(neurons)],
            "inputs": [self._first_elements[source] + element for source, element in group.inputs],
            "neurons": {group.elements[row]: places[i] for i, row in enumerate(neurons.summed)},
        }


def _own_nets(neurons: NeuronCircuit) -> slice:
    """The nets after the inputs', up to the last that an adder of the sums makes."""
    last = max((max(adder.outputs) for adder in neurons.derivation.adders[-1:]), default=0)
    return slice(1 + sum(map(bits_for, neurons.tops.tolist())), last // 2 + 1)


def _plan(neurons: NeuronCircuit, places: dict[int, int]) -> Json:
    cells, terms, values, _ = neurons.derivation
    adders = []
    parities: dict[frozenset[int], Literal] = {}
    for cell in cells:
        assert isinstance(cell, Adder)
        # A full adder with no sum bit of its own uses that of the first one on the same nets.
        column, (low, *rest) = cell.columns[0], cell.outputs
        nets, flip = frozenset(literal >> 1 for literal in column), sum(column) & TRUE
        if low != FALSE:
            parities[nets] = low ^ flip
        adders.append((cell.columns, (parities[nets] ^ flip, *rest)))
    sums = [
        {
            "bits": bits,
            "offset": int(offset),
            "inputs": _scaled(terms[index].inputs),
            "sums": [(places[other], factor) for other, factor in _scaled(terms[index].sums)],
        }
        for index, (bits, offset) in values.items()
    ]
    return {"tops": neurons.tops.tolist(), "adders": adders, "sums": sums}


def _scaled(terms: Sequence[Term]) -> list[tuple[int, int]]:
    return [(index, sign << shift) for index, shift, sign in terms]
