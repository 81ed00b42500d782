"""The kinds of stage, each with its schedule. Hardware and cost are both derived from these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth.utils import ceil_log2

from bnn2pga.network import Ints, bits_for

from ..lib import ceil_div
from ..lib.blocks import Store
from ..lib.macro import Macro, argmax
from .layer_sweep import LayerSweep
from .sweep import PoolSweep
from .timing import Flow, Pace, ring_depth


@dataclass(frozen=True, eq=False)
class Gather:
    """Picks codes from buffered sources, in any order: `elements` of the sources `origins`."""

    sources: dict[str, Flow]
    origins: Ints
    elements: Ints
    bits: int
    pace: Pace

    ADDRESS_CLOCKS = 2  # from a step to the read of a buffer

    @property
    def lanes(self) -> int:
        return ceil_div(len(self.elements), self.pace.interval)

    @property
    def busy(self) -> int:
        return ceil_div(len(self.elements), self.lanes)

    @cached_property
    def places(self) -> dict[str, tuple[Ints, Ints]]:
        """Per source, the word (or -1) and lane behind each code given, as `(steps, lanes)`."""
        slots = np.minimum(np.arange(self.busy * self.lanes), len(self.elements) - 1)
        slots = slots.reshape(self.busy, self.lanes)
        result = {}
        for origin, (name, flow) in enumerate(self.sources.items()):
            word, lane = np.divmod(self.elements[slots] + flow.skip, flow.lanes)
            result[name] = np.where(self.origins[slots] == origin, word, -1), lane
        return result

    def ports(self, source: str) -> list[tuple[int, ...]]:
        """The word that each read port of a source reads at each step; lanes share ports."""
        words = self.places[source][0].T
        return list(dict.fromkeys(map(tuple, words[words.max(axis=1) >= 0].tolist())))

    def _reads(self, source: str) -> tuple[Ints, Ints]:
        words = self.places[source][0]
        return words[words >= 0], np.nonzero(words >= 0)[0] + self.ADDRESS_CLOCKS

    @cached_property
    def start(self) -> int:
        reads = ((flow.times(), *self._reads(name)) for name, flow in self.sources.items())
        return max(self.pace.earliest, *(int((t[words] + 1 - at).max()) for t, words, at in reads))

    def buffer(self, source: str) -> Store:
        flow, (words, times) = self.sources[source], self._reads(source)
        depth = ring_depth(flow, words, self.start + times, self.pace.interval)
        return Store(flow.width, depth, written=True)

    def table(self, options: int) -> Store:
        """The table that names one of `options` at each step."""
        return Store(ceil_log2(options), self.busy)

    @cached_property
    def flow(self) -> Flow:
        times = self.start + self.ADDRESS_CLOCKS + 2 + np.arange(self.busy)
        return Flow(len(self.elements), self.bits, self.lanes, times)


@dataclass(frozen=True, eq=False)
class RunningArgmax:
    """The index of the largest code of the stage `origin`, as its words go by."""

    origin: str
    source: Flow
    pace: Pace

    @property
    def busy(self) -> int:
        return self.source.words

    @cached_property
    def macro(self) -> Macro | None:
        """Finds the best of a word's lanes, if there are several."""
        flow = self.source
        return argmax(flow.lanes, flow.bits, self.pace.pipelining) if flow.lanes > 1 else None

    @cached_property
    def flow(self) -> Flow:
        clocks = self.macro.latency if self.pace.exact and self.macro else 0
        return Flow(1, bits_for(self.source.size - 1), 1, np.array([self.source.last + clocks + 1]))


Stage = LayerSweep | PoolSweep | Gather | RunningArgmax
