"""Follows the network node by node, through the probes that show each node's codes.

Once a node's codes are shown to be right, their bits become symbols, and the next node is checked
for all values of those. A probe is only a hint: a wrong one makes the proof fail.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, assert_never

import numpy as np

from bnn2pga import progress
from bnn2pga.checks.netlist import BitNetlist
from bnn2pga.checks.simulation.probes import Probe
from bnn2pga.network import Bools, Input, Ints, Layer, Output, Pool, bits_for
from bnn2pga.network.folding import live_elements
from bnn2pga.tools.design import Design

from ...failure import Failure
from ..base.findings import CHOICES, sentences
from ..base.reference import Interval, NeuronSpec, Staircase
from ..base.timing import ANYTHING, AgedBit, RowTiming, input_symbol
from .choices import is_best
from .codes import Codes
from .sources import Sources, flipped
from .static import StaticGates
from .unroll import Unrolling
from .words import NodeCheck, ProbedWords

_DEEPEST = 1 << 20  # calls, which take no stack of C's: an accumulator's steps lie on one path
_HOLDS = {
    "neuron": "{} add up to the network's weights in exact integers, and give its code for "
    "every sum in their range.",
    "choice": CHOICES,
}


class _Result(NamedTuple):
    """Codes of the output row: the class among some `elements`, or else the code of each."""

    elements: list[int]
    is_class: bool


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_DEEPEST)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def prove_datapath(
    design: Design,
    netlist: BitNetlist,
    timing: RowTiming,
    probes: Sequence[Probe],
    results: Sequence[Sequence[AgedBit]],
    padding: Sequence[AgedBit],
) -> list[str]:
    """Show that `results` are the codes of the network's output row. Says what holds."""
    with _deep_recursion():
        walk = _Walk(design, netlist, timing, probes)
        walk.run(results, padding)
    return sentences(walk.counts, _HOLDS)


class _Walk:
    """The first symbols stand for the pins of the input beats, and the others for proved codes."""

    def __init__(
        self, design: Design, netlist: BitNetlist, timing: RowTiming, probes: Sequence[Probe]
    ) -> None:
        self._network = design.network
        self._port = design.manifest.input
        self._live = live_elements(design.network)
        self._words = {}
        for probe in probes:
            net = netlist.net(probe.net)
            if net is not None:
                self._words[probe.node] = ProbedWords.of(
                    probe, net.astype(np.int64), timing.launch_delay
                )
        probed = {bit >> 1 for words in self._words.values() for bit in words.literals.flat}
        static = StaticGates(netlist, timing, set(map(int, probed)) - {0}, design.manifest.target)
        pins = self._port.count * self._port.width
        self._sources = Sources(static, pins)
        self._codes = Codes(design.network)
        self._next_symbol = input_symbol(pins)
        self.counts: Counter[str] = Counter()

    def run(self, words: Sequence[Sequence[AgedBit]], padding: Sequence[AgedBit]) -> None:
        network = self._network
        positions = np.argsort(self._port.order)  # where in the beats each input of the model lies
        results: list[_Result] = []
        total = sum(network[name].size for name in network if name not in network.inputs)
        with progress.step("Checking adders and activations", total) as advance:
            for name in network:
                node = network[name]
                match node:
                    case Input():
                        self._input(name, node, positions[: node.size])
                        positions = positions[node.size :]
                    case Layer() | Pool():
                        self._node(name, node, advance)
                    case Output():
                        results.append(self._output(name, node))
                    case _:
                        assert_never(node)
                self._sources.refresh()
            self._check_results(results, words, padding)

    def _input(self, name: str, node: Input, positions: Ints) -> None:
        bits = self._port.bits
        symbols = input_symbol(0) + 2 * (positions[node.model_order, None] * bits + np.arange(bits))
        self._codes.add(name, symbols, [Interval(0, node.levels - 1)] * node.size)
        # No allowed code sets the other pins, though the hardware may pass them on.
        self._sources.set_low(symbols[:, (node.levels - 1).bit_length() :])

    def _output(self, name: str, node: Output) -> _Result:
        picks = self._codes.reference.picks(name, node)
        # Nothing reads an output, but it takes up numbers.
        self._codes.reference.intervals += [Interval(0, 0)] * self._network.size(name)
        return _Result(picks, node.is_class)

    def _node(self, name: str, node: Layer | Pool, advance: progress.Advance) -> None:
        check = NodeCheck(name, node, self._live[name], self._codes, self._sources)
        words = self._words.get(name)
        if words is not None:
            # Only after all checks do the nets get symbols, so none relies on another of its node.
            symbols = self._name_bits(words, check.right_slots(words, advance), check.intervals)
        else:
            symbols = self._wired(node, check)
        built = int((symbols[:, 0] != ANYTHING).sum())
        self.counts["choice" if isinstance(node, Pool) else "neuron"] += built
        self._codes.add(name, symbols, check.intervals)

    def _wired(self, node: Layer | Pool, check: NodeCheck) -> Ints:
        """A node with no probe is not built, unless it only inverts the top bit of one code."""
        width = bits_for(max(interval.high for interval in check.intervals))
        symbols = np.full((node.size, width), ANYTHING)
        flips: dict[int, bool] = {}  # by staircase
        for element in range(node.size):
            (spec,) = check.specs([element])
            if not isinstance(spec, NeuronSpec) or list(spec.terms.values()) != [1]:
                break
            if id(spec.staircase) not in flips:
                flips[id(spec.staircase)] = _flips_top_bit(spec.staircase, width)
            if flips[id(spec.staircase)] and spec.least == 0:
                source, index = self._codes.place(*spec.terms)
                code = self._codes.symbols[source][index, :width]
                symbols[element] = flipped(code, np.arange(width) == width - 1)
        return symbols

    def _name_bits(self, words: ProbedWords, is_right: Bools, intervals: list[Interval]) -> Ints:
        """Gives the nets of the right slots symbols, and says which, by element and bit.

        A net that has one keeps it.
        """
        sources = self._sources
        low, high = np.array(intervals).T
        codes = np.full((len(intervals), words.literals.shape[1]), ANYTHING)
        for lane, literals in enumerate(words.literals.tolist()):
            elements = words.elements[is_right[:, lane], lane]
            ages = words.ages[is_right[:, lane]]
            for place, literal in enumerate(literals):
                top = high[elements] >> place
                symbols = self._next_symbol + 2 * np.arange(len(ages))
                self._next_symbol += 2 * len(ages)
                symbols = np.where(low[elements] >> place == top, top & 1, symbols)
                # A spare lane repeats an element, and two lanes may share a net.
                for known in (codes[elements, place], sources.symbols(literal, ages)):
                    symbols = np.where(known == ANYTHING, symbols, known)
                if literal > 1:
                    sources.name(literal >> 1, ages, symbols ^ literal & 1)
                is_new = codes[elements, place] == ANYTHING
                codes[elements[is_new], place] = symbols[is_new]
        for word, lane in np.argwhere(~is_right & (low == high)[words.elements]).tolist():
            self._name_constants(words.literals[lane].tolist(), int(words.ages[word]))
        return codes

    def _name_constants(self, literals: list[int], age: int) -> None:
        """A constant that is built from inputs that are not may still be read through its gates."""
        unrolling = Unrolling(self._sources)
        for literal in literals:
            level = unrolling.bit(literal & ~1, age)
            if literal > 1 and level < 2:
                self._sources.name(literal >> 1, np.array([age]), np.array([level]))

    def _check_results(
        self,
        results: list[_Result],
        words: Sequence[Sequence[AgedBit]],
        padding: Sequence[AgedBit],
    ) -> None:
        # A class has no probe, and may wait in a buffer for a later output.
        unrolling = Unrolling(self._sources, through_buffers=True)
        if any(unrolling.bit(literal, age) for literal, age in padding):
            raise Failure("the padding of its output is not zero")
        rivals: list[list[int]] = []
        classes = set()
        for result in results:
            if result.is_class:
                classes.add(len(rivals))
            rivals += [result.elements] if result.is_class else [[n] for n in result.elements]
        self.counts["choice"] += len(classes)

        moved = self._moved_words(words).tolist()
        for index, (elements, bits) in enumerate(zip(rivals, words, strict=True)):
            symbols = [self._codes.of(number) for number in elements]
            padded = symbols[0] + [0] * (len(bits) - len(symbols[0]))
            if index not in classes and moved[index] == padded:
                continue
            word = [unrolling.bit(literal, age) for literal, age in bits]
            codes = [list(map(unrolling.leaf, code)) for code in symbols]
            if index in classes:
                is_right = is_best(unrolling.graph, codes, True, value=None, index=word)
            else:  # the best of one code is that code
                is_right = is_best(unrolling.graph, codes, True, value=word, index=None)
            if not is_right:
                raise Failure(f"output {index} does not carry the network's code")

    def _moved_words(self, words: Sequence[Sequence[AgedBit]]) -> Ints:
        """By word and bit, the symbols of those that are only moved."""
        width = max(map(len, words))
        bits = [[*word, *[AgedBit(0, 0)] * (width - len(word))] for word in words]
        literals, ages = np.array(bits).transpose(2, 0, 1)
        symbols = np.empty(literals.shape, np.int64)
        for literal in np.unique(literals).tolist():
            symbols[literals == literal] = self._sources.symbols(literal, ages[literals == literal])
        return symbols


def _flips_top_bit(staircase: Staircase, width: int) -> bool:
    """Whether it takes all codes of so many bits, and inverts the highest."""
    if staircase.span != (1 << width) - 1 or len(staircase.codes) != 1 << width:
        return False
    codes = np.arange(1 << width)
    return bool((staircase(codes) == codes ^ 1 << width - 1).all())
