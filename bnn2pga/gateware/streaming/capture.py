"""The bits that the front keeps for the tree: each is a test on a value as that passes.

There are three ways to keep the bits of one stream, and the cheapest is taken:

- Each different test has its logic and a shift register, which a column of the ROM enables.
- Each different test has its logic, and each step a register, which a decoder enables.
- A lane has as many comparators as its busiest element needs. Each has a shift register, and
  takes its cuts from the ROM.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from amaranth import Cat, Const, Signal, Value

from bnn2pga.cells.comparators import DiagramBuilder
from bnn2pga.cells.netlist import Circuit

from ..lib.macro import Macro, Pipelining
from ..lib.prices import Cost, Prices
from .streams import CodeStream, Column, FrontParts

_DECODER_CELLS = 1.5  # per step; the decoders share the halves of the counter


class LaneTest(NamedTuple):
    """A function of a lane's lowest `bits`: it is `first` at 0, and changes at the `toggles`."""

    lane: int
    bits: int
    first: int
    toggles: tuple[int, ...]

    def by_sign(self) -> "LaneTest":
        """The same function of the bits with the top one inverted, which puts signed in order."""
        half = 1 << (self.bits - 1)
        toggles = {toggle ^ half for toggle in self.toggles if toggle != half}
        if len(self.toggles) % 2:  # it differs between -1 and 0
            toggles.add(half)
        first = (self.first + sum(toggle <= half for toggle in self.toggles)) % 2
        return self._replace(first=first, toggles=tuple(sorted(toggles)))


class CapturedBit(NamedTuple):
    step: int
    test: LaneTest


class _Comparator(NamedTuple):
    """Whether some `bits` of a lane reach a cut, or with `first`, do not.

    The `columns` hold the cut's negative, so the answer is the carry out of a sum.
    """

    lane: int
    bits: range
    first: int
    columns: tuple[Column, ...]

    def build(self, parts: FrontParts, lanes: Sequence[Value], is_signed: bool) -> Value:
        value = lanes[self.lane][self.bits.start : self.bits.stop]
        if is_signed:
            value = Cat(value[:-1], ~value[-1])
        carry = (value + Cat(*map(parts.control, self.columns)))[-1]
        return ~carry if self.first else carry


class _Bank(NamedTuple):
    """A register into which the results of its `sources` shift at each of the `steps`.

    `contents` says what it holds in the end, from its lowest bit up.
    """

    sources: tuple[LaneTest | _Comparator, ...]
    steps: tuple[int, ...]
    contents: list[CapturedBit]


@dataclass(frozen=True, eq=False)
class Capture:
    """One way to keep a stream's bits. `macro` is the logic of the fixed `tests`."""

    stream: CodeStream
    tests: list[LaneTest]
    macro: Macro | None
    banks: list[_Bank]

    @property
    def last_step(self) -> int:
        return max(bank.steps[-1] for bank in self.banks)

    @cached_property
    def _comparators(self) -> list[_Comparator]:
        sources = (source for bank in self.banks for source in bank.sources)
        return [source for source in sources if isinstance(source, _Comparator)]

    @property
    def columns(self) -> list[Column]:
        enables = [frozenset(bank.steps) for bank in self.banks if len(bank.steps) > 1]
        return enables + [each for comparator in self._comparators for each in comparator.columns]

    def cost(self, prices: Prices) -> Cost:
        """All but the ROM."""
        cost = prices.registers(sum(len(bank.contents) for bank in self.banks), enabled=True)
        if self.macro:
            cost += prices.macro(self.macro)
        for steps in {bank.steps for bank in self.banks}:
            cost += prices.tables(_DECODER_CELLS if len(steps) == 1 else 1)
        return cost + prices.tables(
            sum(len(comparator.bits) + 1 for comparator in self._comparators)
        )

    def build(
        self, parts: FrontParts, lanes: Sequence[Value], name: str
    ) -> dict[CapturedBit, Value]:
        results: dict[LaneTest | _Comparator, Value] = {}
        if self.macro:
            summary = "Each bit of y compares one of the codes in x with a constant."
            outputs = parts.instantiate(self.macro, f"{name}_tests", summary, x=Cat(*lanes))
            results |= dict(zip(self.tests, outputs, strict=True))
        for comparator in self._comparators:
            results[comparator] = comparator.build(parts, lanes, self.stream.is_signed)
        stored: dict[CapturedBit, Value] = {}
        for bank in self.banks:
            register = Signal(len(bank.contents), name=f"{name}_kept", reset_less=True)
            if len(bank.steps) == 1:
                enable = parts.position == Const(bank.steps[0], len(parts.position))
            else:
                enable = parts.control(frozenset(bank.steps))
            arriving = [results[source] for source in bank.sources]
            with parts.m.If(enable):
                parts.m.d.sync += register.eq(Cat(register[len(arriving) :], *arriving))
            stored |= dict(zip(bank.contents, register, strict=True))
        return stored


def captures(
    stream: CodeStream, bits: set[CapturedBit], pipelining: Pipelining
) -> Iterator[Capture]:
    """The ways to keep these bits."""
    ordered = sorted(bits)
    shifted = _by_test(stream, ordered, pipelining)
    yield shifted
    yield replace(shifted, banks=_banks_by_step(ordered, shifted.macro))
    cuts = {bit: _as_cut(stream, bit.test) for bit in ordered}
    compared = {bit: cut for bit, cut in cuts.items() if cut}
    if compared:
        others = _by_test(stream, [bit for bit in ordered if bit not in compared], pipelining)
        yield replace(others, banks=others.banks + _comparator_banks(compared))


def _by_test(stream: CodeStream, bits: list[CapturedBit], pipelining: Pipelining) -> Capture:
    steps_of: dict[LaneTest, list[int]] = defaultdict(list)
    for step, test in bits:
        steps_of[test].append(step)
    if not bits:
        return Capture(stream, [], None, [])
    macro = _test_macro(stream, list(steps_of), pipelining)
    if macro.latency == 1:  # the register that keeps a bit can end this stage
        macro = _test_macro(stream, list(steps_of), replace(pipelining, clock=None))
    banks = []
    for test, steps in steps_of.items():
        late = tuple(step + macro.latency for step in steps)
        banks.append(_Bank((test,), late, [CapturedBit(step, test) for step in steps]))
    return Capture(stream, list(steps_of), macro, banks)


def _test_macro(stream: CodeStream, tests: list[LaneTest], pipelining: Pipelining) -> Macro:
    circuit = Circuit()
    lanes = [circuit.word(width) for width in stream.widths]
    builders = [DiagramBuilder(circuit, lane, pipelining.fabric.lut_inputs) for lane in lanes]
    results = [(builders[t.lane].literal(t.bits, t.toggles) ^ t.first,) for t in tests]
    return Macro.of(circuit, sum(lanes, ()), results, pipelining)


def _banks_by_step(bits: list[CapturedBit], macro: Macro | None) -> list[_Bank]:
    latency = macro.latency if macro else 0
    by_step: dict[int, list[CapturedBit]] = defaultdict(list)
    for bit in bits:
        by_step[bit.step].append(bit)
    return [
        _Bank(tuple(bit.test for bit in contents), (step + latency,), contents)
        for step, contents in by_step.items()
    ]


def _as_cut(stream: CodeStream, test: LaneTest) -> LaneTest | None:
    """The test as one comparison with the lane's whole number, if it is one."""
    if test.bits != stream.widths[test.lane]:
        return None
    ordered = test.by_sign() if stream.is_signed else test
    return ordered if len(ordered.toggles) == 1 else None


def _comparator_banks(cuts: dict[CapturedBit, LaneTest]) -> list[_Bank]:
    # A step's first cut goes to the lane's first comparator, its second to the second, and so on.
    ranks: dict[tuple[int, int, int], int] = defaultdict(int)
    shares: dict[tuple[int, int, int], list[CapturedBit]] = defaultdict(list)
    for bit, cut in cuts.items():
        shares[cut.lane, cut.first, ranks[cut.lane, cut.first, bit.step]].append(bit)
        ranks[cut.lane, cut.first, bit.step] += 1
    banks = []
    for (lane, first, _), contents in shares.items():
        top = contents[0].test.bits
        negatives = {bit.step: (1 << top) - cuts[bit].toggles[0] for bit in contents}
        columns = [
            frozenset(step for step, negative in negatives.items() if negative >> place & 1)
            for place in range(top)
        ]
        lowest = next(place for place, each in enumerate(columns) if each)
        comparator = _Comparator(lane, range(lowest, top), first, tuple(columns[lowest:]))
        banks.append(_Bank((comparator,), tuple(negatives), contents))
    return banks
