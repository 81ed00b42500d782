"""The built-in simulator: every gate works on 128 or more independent lanes at once."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from bnn2pga.tools.netlist import BitNetlist, Kind

from .engine import Bits, SimulationEngine, to_bits
from .kernel import VECTOR_LANES, GateLoop
from .memories import Reads, Writes, power_up
from .planes import ONES, Tap, random_planes, to_lanes, to_planes


class Simulator(SimulationEngine):
    """Simulates a netlist clock by clock. `lanes` is rounded up to a multiple of 128.

    Values are 0 or 1. What Verilog leaves unknown is random, and differs between lanes: a result
    that depends on it is wrong in some of them.
    """

    def __init__(self, netlist: BitNetlist, lanes: int = 1) -> None:
        self.netlist = netlist
        self.lanes = -(-lanes // VECTOR_LANES) * VECTOR_LANES
        registers = netlist.nodes(Kind.REGISTER)
        _, following, initial = netlist.fanin[registers].T

        # After the netlist's nodes come a plane of ones, and the registers' next values.
        ones = 2 * len(netlist.kinds)
        invert = following & 1
        copies = np.stack([following, 1 - invert, invert * ones], axis=1)
        fanin = np.concatenate([netlist.fanin, np.array([[ones, 1, 0]], np.int32), copies])
        self._kernel = GateLoop(fanin, self.lanes)
        self._values = values = self._kernel.values
        self._next = values[len(fanin) - len(registers) :]
        self._state = values[registers[0] if len(registers) else 0 :][: len(registers)]

        rng = np.random.default_rng(0)
        unknown = netlist.nodes(Kind.UNKNOWN)
        values[unknown] = random_planes(rng, len(unknown), values.shape[1])
        self._state[:] = Tap(values, initial)()
        stored, firsts = power_up(netlist.memories, values.shape[1], rng)
        placed = list(zip(netlist.memories, firsts.tolist(), strict=True))
        reads = [(memory, first, port) for memory, first in placed for port in memory.reads]
        writes = [(memory, first, port) for memory, first in placed for port in memory.writes]
        self._write = Writes(values, stored, writes) if writes else None

        # As a gate, the plane of ones selects by itself, and so keeps this value.
        values[ones >> 1] = ONES
        self._steps: list[Callable[[], None]] = []
        is_read = np.append(netlist.kinds == Kind.READ, np.zeros(len(registers) + 1, bool))
        start = int((netlist.kinds < Kind.GATE).sum())
        breaks = np.flatnonzero(np.diff(is_read[start:])) + start + 1
        for first, stop in pairwise([start, *breaks.tolist(), len(fanin)]):
            if is_read[first]:
                now = [read for read in reads if first <= read[2].data[0] >> 1 < stop]
                self._steps.append(Reads(values, stored, now))
            else:
                self._steps.append(partial(self._kernel.evaluate, first, stop))
        self._taps: dict[str, Tap] = {}
        self._settled = False

    def poke(self, name: str, value: int | Bits) -> None:
        nodes = self.netlist.inputs[name] >> 1
        if isinstance(value, np.ndarray):
            self._values[nodes] = to_planes(value.T)
        else:
            self._values[nodes] = to_bits(int(value), len(nodes))[:, None] * ONES
        self._settled = False

    def peek(self, name: str) -> Bits:
        if name not in self._taps:
            if (literals := self.netlist.net(name)) is None:
                raise KeyError(name)
            self._taps[name] = Tap(self._values, literals)
        self._settle()
        return to_lanes(self._taps[name]()).T

    def tick(self) -> None:
        self._settle()
        if self._write:
            self._write()
        self._state[:] = self._next
        self._settled = False

    def _settle(self) -> None:
        if not self._settled:
            for step in self._steps:
                step()
            self._settled = True
