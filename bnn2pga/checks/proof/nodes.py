"""Follows the network node by node, and finds the nets that hold each element's code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from bnn2pga import progress
from bnn2pga.network import Input, Layer, Network, Output, Pool, bits_for

from ..result import Failure
from .certificate import Certificate, Group, Node, Wire
from .claims import Activation, Best, Total
from .cones import Cones, Word, resized
from .sums import Sums

Terms = dict[int, int]  # weights, by the number of the element that they apply to


class Code(NamedTuple):
    """An element's code lies in `low..high`. Those of its `bits` that have a net are right."""

    bits: Word
    low: int
    high: int


class Summed(NamedTuple):
    """`offset + bits` is the total of `terms`, modulo `2^len(bits)`."""

    bits: Word
    offset: int
    terms: Terms


class Walk:
    """Elements are numbered through all nodes. Ranges are found here, not taken from the network.

    `net` gives the bits of a signal that the certificate names.
    """

    def __init__(
        self, network: Network, certificate: Certificate, cones: Cones, net: Callable[[str], Word]
    ) -> None:
        self._network, self._certificate, self._cones, self._net = network, certificate, cones, net
        self._wires: list[int | None] = []  # of the present node
        self._sums = [Sums(plan) for plan in certificate.plans]
        self._firsts = dict(
            zip(network, accumulate(map(network.size, network), initial=0), strict=False)
        )
        self._codes: list[Code] = []
        self.counts: Counter[str] = Counter()  # of what was checked

    def outputs(self, row: Sequence[Word]) -> list[Word]:
        """The bits of the network's output row, given those of its input row."""
        network, outputs = self._network, []
        with progress.step("Checking adders and thresholds", len(self._firsts)) as advance:
            for name in network:
                node, hints = network[name], self._certificate.nodes.get(name, Node())
                self._find_wires(hints)
                if isinstance(node, Input):
                    codes = [_code(row[i], 0, node.levels - 1) for i in node.model_order]
                    row = row[node.size :]
                elif isinstance(node, Layer):
                    codes = list(self._layer(name, node, hints))
                elif isinstance(node, Pool):
                    codes = list(self._pool(name, node, hints))
                else:
                    codes = self._output(name, node, hints)
                    outputs += [code.bits for code in codes]
                self._codes += codes
                advance(1)
        return outputs

    def _find_wires(self, hints: Node) -> None:
        self._wires = [0, *(self._codes[element].bits[bit] for element, bit in hints.reads)]
        for name, width in hints.signals.items():
            self._wires += resized(self._net(name), width, None)

    def _word(self, wires: Sequence[Wire], width: int) -> Word:
        return resized(_translated(wires, self._wires), width, None)

    def _layer(self, name: str, layer: Layer, hints: Node) -> Iterator[Code]:
        sums: dict[int, Summed] = {}
        for group in hints.groups:
            sums |= self._group(name, group)
        for element, all_terms in enumerate(self._neuron_terms(name, layer)):
            terms, fixed = self._varying(all_terms)
            ends = [(w * self._codes[n].low, w * self._codes[n].high) for n, w in terms.items()]
            low, high = fixed + sum(map(min, ends)), fixed + sum(map(max, ends))
            first, steps = _steps(layer, element, low, high)
            last = first + (high - low if steps is None else len(steps))
            code = _code(self._word(hints.codes.get(element, ()), bits_for(last)), first, last)
            if first < last and element in hints.codes:
                neuron = f"neuron {element} of {name!r}"
                if (summed := sums.get(element)) is None:  # a neuron of few inputs is one table
                    operands = [self._codes[number].bits for number in terms]
                    parts = tuple((w, *self._codes[n][1:]) for n, w in terms.items())
                    offset, bits = fixed - low, bits_for(high - low)
                else:
                    operands, bits = [summed.bits], len(summed.bits)
                    parts, offset = ((1, 0, (1 << bits) - 1),), summed.offset + fixed - low
                    if summed.terms != terms:
                        raise Failure(f"the sum of {neuron} does not have the network's weights")
                    if high - low >> bits:
                        raise Failure(f"the sum of {neuron} has too few bits for its range")
                claim = Activation(parts, offset, bits, high - low, first, steps, len(code.bits))
                if not self._cones.holds(claim, operands, [code.bits]):
                    raise Failure(f"{neuron} does not turn its sum into the network's code")
                self.counts["neuron"] += 1
            yield code

    def _varying(self, terms: Terms) -> tuple[Terms, int]:
        """The terms that can change, and the total of the others."""
        codes = self._codes
        varying = {n: w for n, w in terms.items() if w and codes[n].low < codes[n].high}
        return varying, sum(w * codes[n].low for n, w in terms.items() if n not in varying)

    def _neuron_terms(self, name: str, layer: Layer) -> Iterator[Terms]:
        edges = self._network.sources(name)
        pixels = {s: e.window.pixels(*layer.shape[:2]) for s, e in edges.items() if e.window}
        for element in range(layer.size):
            position, channel = divmod(element, layer.shape[-1])
            terms: Terms = {}
            for source, edge in edges.items():
                assert edge.weights is not None
                weights = edge.weights[channel]
                depth = weights.shape[-1]
                elements = np.arange(depth)
                if edge.window:
                    taps, channels = pixels[source][position], edge.window.image[2]
                    group = channel * (channels // depth) // layer.shape[-1]
                    elements = taps[taps >= 0, None] * channels + group * depth + elements
                    weights = weights.reshape(-1, depth)[taps >= 0]
                numbers = self._firsts[source] + elements[weights != 0]
                terms.update(zip(numbers.tolist(), weights[weights != 0].tolist(), strict=True))
            yield terms

    def _group(self, name: str, group: Group) -> dict[int, Summed]:
        """Check that the Verilog holds the plan's adders, and give the sums that they make."""
        plan = self._certificate.plans[group.plan]
        codes = [self._codes[number] for number in group.inputs]
        nets: list[int | None] = [0]
        for index, top in enumerate(plan.tops):
            if codes[index].high > top:
                raise Failure(f"an input of {name!r} can be larger than its adders allow")
            nets += resized(codes[index].bits, bits_for(top))
        nets += _translated(group.wires, self._wires)
        for index, (columns, outputs) in enumerate(plan.adders):
            operands = [_translated(row, nets) for row in zip_longest(*columns, fillvalue=0)]
            if not self._cones.holds(Total(len(outputs)), operands, [_translated(outputs, nets)]):
                raise Failure(f"adder {index} of {name!r} does not add its operands")
        self.counts["adder"] += len(plan.adders)
        sums = {}
        for element, index in group.neurons.items():
            terms: Terms = defaultdict(int)
            for place, weight in self._sums[group.plan].weights[index].items():
                terms[group.inputs[place]] += weight
            varying, fixed = self._varying(terms)
            total = plan.sums[index]
            sums[element] = Summed(_translated(total.bits, nets), total.offset - fixed, varying)
        return sums

    def _pool(self, name: str, pool: Pool, hints: Node) -> Iterator[Code]:
        ((source, edge),) = self._network.sources(name).items()
        assert edge.window is not None
        channels, first = pool.shape[2], self._firsts[source]
        windows = edge.window.pixels(*pool.shape[:2]).tolist()
        for element in range(pool.size):
            position, channel = divmod(element, channels)
            taps = [first + tap * channels + channel for tap in windows[position] if tap >= 0]
            codes, is_max = [self._codes[tap] for tap in taps], bool(pool.is_max[channel])
            best = max if is_max else min
            value, _ = self._tournament(name, hints.winners.get(element, []), codes, is_max, 0)
            yield _code(value, best(code.low for code in codes), best(code.high for code in codes))

    def _output(self, name: str, output: Output, hints: Node) -> list[Code]:
        numbers = np.zeros(output.size, np.int64)
        for source, edge in self._network.sources(name).items():
            assert edge.picks is not None
            numbers = np.where(edge.picks >= 0, self._firsts[source] + edge.picks, numbers)
        codes = [self._codes[number] for number in numbers]
        if not output.is_class:
            return codes
        top = output.size - 1
        _, index = self._tournament(name, hints.winners.get(0, []), codes, True, bits_for(top))
        return [_code(index, 0, top)]

    def _tournament(
        self,
        name: str,
        winners: list[tuple[list[Wire], list[Wire]]],
        codes: list[Code],
        is_max: bool,
        index_bits: int,
    ) -> tuple[Word, Word]:
        """The best code and its lowest index.

        Neighbours meet, round by round, until the last match takes all who are left.
        """
        bits = max(len(code.bits) for code in codes)
        players = [(resized(c.bits, bits), _constant(i, index_bits)) for i, c in enumerate(codes)]
        place = 0
        for left, (value, index) in zip(range(len(winners), 0, -1), winners, strict=True):
            place = place if place + 1 < len(players) else 0
            match = slice(place, place + 2) if left > 1 else slice(None)
            winner = self._word(value, bits), self._word(index, index_bits)
            operands = [word for player in players[match] for word in player]
            if not self._cones.holds(Best(is_max), operands, winner):
                raise Failure(f"a comparison in {name!r} does not choose the right code")
            players[match] = [winner]
            place += 1
        self.counts["choice"] += len(winners)
        return players[0] if winners else ([None] * bits, [None] * index_bits)


def _steps(layer: Layer, element: int, low: int, high: int) -> tuple[int, tuple[int, ...] | None]:
    """A neuron's code for the sum `low`, and how far above that each further threshold lies."""
    if layer.thresholds is None:
        assert layer.bias is not None
        return low + int(layer.bias.flat[element % layer.bias.size]), None
    tables = layer.thresholds.reshape(-1, layer.thresholds.shape[-1])
    own = np.sort(tables[element % len(tables)])
    return int((own <= low).sum()), tuple((own[(low < own) & (own <= high)] - low).tolist())


def _code(bits: Word, low: int, high: int) -> Code:
    width = bits_for(high)
    return Code(resized(bits, width) if low < high else _constant(high, width), low, high)


def _constant(value: int, width: int) -> Word:
    return [value >> place & 1 for place in range(width)]


def _translated(literals: Sequence[Wire], nets: Word) -> Word:
    """Literals over numbered nets, as those of the netlist."""
    return [
        None if literal is None or (net := nets[literal >> 1]) is None else net ^ literal & 1
        for literal in literals
    ]
