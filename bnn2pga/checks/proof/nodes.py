"""Follows a tree node by node, and finds the nets that hold each element's code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, assert_never

from bnn2pga import progress
from bnn2pga.network import Input, Layer, Network, Output, Pool, bits_for

from ..failure import Failure
from .certificate import Certificate, NodeHints, PlanCopy, Wire
from .claims import ActivationClaim, ArgmaxClaim, SumClaim
from .cones import Cones, Word, resized
from .reference import Interval, Reference, Terms
from .sums import AdderIdentities

Found = Iterator[tuple[Word, Interval]]  # each element's bits, and the range of its code


class Summed(NamedTuple):
    """`offset + bits` is the total of `terms`, modulo `2^len(bits)`."""

    bits: Word
    offset: int
    terms: Terms


class TreeWalk:
    """Checks the certificate's hints against the netlist, in the network's order.

    `net` gives the bits of a signal that the certificate names. Of an element's code, those bits
    that have a net are shown to be right.
    """

    def __init__(
        self, network: Network, certificate: Certificate, cones: Cones, net: Callable[[str], Word]
    ) -> None:
        self._network, self._certificate, self._cones, self._net = network, certificate, cones, net
        self._wires: list[int | None] = []  # of the present node
        self._sums = [AdderIdentities(plan) for plan in certificate.plans]
        self._reference = Reference(network)
        self._codes: list[Word] = []
        self.counts: Counter[str] = Counter()  # of what was checked

    def outputs(self, row: Sequence[Word]) -> list[Word]:
        """The bits of the network's output row, given those of its input row."""
        network, outputs = self._network, []
        with progress.step("Checking adders and activations", len(network.graph)) as advance:
            for name in network:
                hints = self._certificate.nodes.get(name, NodeHints())
                self._find_wires(hints)
                match node := network[name]:
                    case Input():
                        found = [(row[i], Interval(0, node.levels - 1)) for i in node.model_order]
                        row = row[node.size :]
                    case Layer():
                        found = list(self._layer(name, node, hints))
                    case Pool():
                        found = list(self._pool(name, node, hints))
                    case Output():
                        found = list(self._output(name, node, hints))
                        outputs += [_code(*pair) for pair in found]
                    case _:
                        assert_never(node)
                self._codes += [_code(*pair) for pair in found]
                self._reference.intervals += [interval for _, interval in found]
                advance(1)
        return outputs

    def _find_wires(self, hints: NodeHints) -> None:
        self._wires = [0, *(self._codes[element][bit] for element, bit in hints.reads)]
        for name, width in hints.signals.items():
            self._wires += resized(self._net(name), width, None)

    def _word(self, wires: Sequence[Wire], width: int) -> Word:
        return resized(_translated(wires, self._wires), width, None)

    def _layer(self, name: str, layer: Layer, hints: NodeHints) -> Found:
        sums: dict[int, Summed] = {}
        for group in hints.groups:
            sums |= self._group(name, group)
        for element, (terms, least, staircase) in enumerate(self._reference.neurons(name, layer)):
            low, high = interval = staircase.interval
            code = self._word(hints.codes.get(element, ()), bits_for(high))
            if low < high and element in hints.codes:
                neuron = f"neuron {element} of {name!r}"
                if (summed := sums.get(element)) is None:  # a neuron of few inputs is one LUT
                    operands = [self._codes[number] for number in terms]
                    parts = tuple((w, self._reference.intervals[n]) for n, w in terms.items())
                    offset, bits = -least, bits_for(staircase.span)
                else:
                    operands, bits = [summed.bits], len(summed.bits)
                    parts, offset = ((1, Interval(0, (1 << bits) - 1)),), summed.offset - least
                    if summed.terms != terms:
                        raise Failure(f"the sum of {neuron} does not have the network's weights")
                    if staircase.span >> bits:
                        raise Failure(f"the sum of {neuron} has too few bits for its range")
                claim = ActivationClaim(parts, offset, bits, staircase, len(code))
                if not self._cones.holds(claim, operands, [code]):
                    raise Failure(f"{neuron} does not turn its sum into the network's code")
                self.counts["neuron"] += 1
            yield code, interval

    def _group(self, name: str, group: PlanCopy) -> dict[int, Summed]:
        """Check that the Verilog holds the plan's adders, and give the sums that they make."""
        plan = self._certificate.plans[group.plan]
        nets: list[int | None] = [0]
        for index, top in enumerate(plan.tops):
            if self._reference.intervals[group.inputs[index]].high > top:
                raise Failure(f"an input of {name!r} can be larger than its adders allow")
            nets += resized(self._codes[group.inputs[index]], bits_for(top))
        nets += _translated(group.wires, self._wires)
        for index, (columns, outputs) in enumerate(plan.adders):
            operands = [_translated(row, nets) for row in zip_longest(*columns, fillvalue=0)]
            if not self._cones.holds(
                SumClaim(len(outputs)), operands, [_translated(outputs, nets)]
            ):
                raise Failure(f"adder {index} of {name!r} does not add its operands")
        self.counts["adder"] += len(plan.adders)
        sums = {}
        for element, index in group.neurons.items():
            terms: Terms = defaultdict(int)
            for place, weight in self._sums[group.plan].weights[index].items():
                terms[group.inputs[place]] += weight
            varying, fixed = self._reference.varying(terms)
            total = plan.sums[index]
            sums[element] = Summed(_translated(total.bits, nets), total.offset - fixed, varying)
        return sums

    def _pool(self, name: str, pool: Pool, hints: NodeHints) -> Found:
        for element, (taps, is_max) in enumerate(self._reference.windows(name, pool)):
            value, _ = self._tournament(name, hints.winners.get(element, []), taps, is_max, 0)
            yield value, self._reference.best(taps, is_max)

    def _output(self, name: str, output: Output, hints: NodeHints) -> Found:
        picks, top = self._reference.picks(name, output), output.size - 1
        if output.is_class:
            _, index = self._tournament(name, hints.winners.get(0, []), picks, True, bits_for(top))
            yield index, Interval(0, top)
        else:
            yield from ((self._codes[n], self._reference.intervals[n]) for n in picks)

    def _tournament(
        self,
        name: str,
        winners: list[tuple[list[Wire], list[Wire]]],
        elements: list[int],
        is_max: bool,
        index_bits: int,
    ) -> tuple[Word, Word]:
        """The best code and its lowest index.

        Neighbours meet, round by round, until the last match takes all who are left.
        """
        codes = [self._codes[number] for number in elements]
        bits = max(map(len, codes))
        players = [(resized(c, bits), _constant(i, index_bits)) for i, c in enumerate(codes)]
        place = 0
        for left, (value, index) in zip(range(len(winners), 0, -1), winners, strict=True):
            place = place if place + 1 < len(players) else 0
            match = slice(place, place + 2) if left > 1 else slice(None)
            winner = self._word(value, bits), self._word(index, index_bits)
            operands = [word for player in players[match] for word in player]
            if not self._cones.holds(ArgmaxClaim(is_max), operands, winner):
                raise Failure(f"a comparison in {name!r} does not choose the right code")
            players[match] = [winner]
            place += 1
        self.counts["choice"] += len(winners)
        return players[0] if winners else ([None] * bits, [None] * index_bits)


def _code(bits: Word, interval: Interval) -> Word:
    width = bits_for(interval.high)
    return resized(bits, width) if interval.low < interval.high else _constant(interval.high, width)


def _constant(value: int, width: int) -> Word:
    return [value >> place & 1 for place in range(width)]


def _translated(literals: Sequence[Wire], nets: Word) -> Word:
    """Literals over numbered nets, as those of the netlist."""
    return [
        None if literal is None or (net := nets[literal >> 1]) is None else net ^ literal & 1
        for literal in literals
    ]
