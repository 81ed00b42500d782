"""A whole network's schedule at one interval.

No stage ever waits for another. A row starts once its last beat is in and its result has a place
in the output queue; from then on every word moves at a time that is fixed here. So the latency and
the interval are exact, and no buffer can deadlock.

An image that is too large to store starts with its first beat instead. Its beats are then part of
the schedule, and while one is late, all stages stand still together.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import gcd
from operator import itemgetter

import numpy as np

from bnn2pga.network import Beats, Bools, Input, Ints, Layer, Network, Output, Pool, Window
from bnn2pga.network.folding import kept_elements, prune

from ..narrow import fitted_beats
from .choices import divisors, layer_sweeps, pool_sweeps
from .kernel import Kernel
from .stages import Choice, Gather, Pace, Stage, Sweep
from .timing import Flow, Store, address_bits, ceil_div, regroup_times

Choose = Callable[[list[Sweep]], Sweep]
QUEUE_CLOCKS = 2  # from a word's write to the output queue to its read
STORED_BITS = 1 << 15  # a larger image is not stored whole


@dataclass(frozen=True)
class Pacing:
    """Spreads a row's `beats` over `span` clocks: beat `n` is due at `n·span/beats`."""

    beats: int
    span: int
    most_credit: int  # of `clocks·beats - taken·span`, which is not negative when a beat is due


@dataclass(frozen=True, eq=False)
class Entry:
    """The input side: `beats` become the words of `flow`, in which each input has a stretch."""

    beats: Beats
    flow: Flow
    last_beat: int
    inputs: dict[str, tuple[int, Flow]]  # each input's first word, and its own flow
    pacing: Pacing | None  # None if a row is stored before it starts

    @property
    def earliest(self) -> int:
        """The first time at which a stage may start."""
        return 2 if self.pacing else int(self.flow.times[-1]) + 1


@dataclass(frozen=True, eq=False)
class Exit:
    """The output side: the words of the stage `origin` wait in a queue, and leave as `beats`."""

    beats: Beats
    origin: str
    flow: Flow
    latency: int
    rows: int  # in flight at the full rate

    @property
    def queue(self) -> Store:
        depth = 1 << address_bits(self.rows * len(self.flow.times))
        return Store(self.flow.width, depth, written=True)


@dataclass(frozen=True, eq=False)
class Plan:
    interval: int
    entry: Entry
    stages: dict[str, Stage]
    exit: Exit
    kept: dict[str, Bools]  # which of each node's neurons its stage computes

    @property
    def waits(self) -> dict[int, int]:
        """Each time at which a stage starts, and the clocks since the one before it."""
        starts = {stage.start for stage in self.stages.values() if not isinstance(stage, Choice)}
        times = [self.entry.earliest, *sorted(starts)]
        return {time: time - before for before, time in pairwise(times)}


class Planner:
    """Plans one network at any interval. `paced` overrules the choice whether to store a row."""

    def __init__(
        self, network: Network, stream_width: int | None = None, paced: bool | None = None
    ) -> None:
        self._kept = kept_elements(network)
        self.network = network = prune(network)
        self._stream_width = stream_width
        self._kernels = {name: Kernel.of(network, name) for name in network.layers}
        # A word must not span two pixels of any window's image.
        self._grains = dict.fromkeys(network, 0)
        for source, _, edge in network.graph.edges(data="edge"):
            if edge.window:
                self._grains[source] = gcd(self._grains[source], edge.window.image[2])
        images = sum(network.size(n) * network.bits(n) for n in network.inputs if self._grains[n])
        self._paced = images > STORED_BITS if paced is None else paced

    def plan(self, interval: int, choose: Choose) -> Plan | None:
        """The plan in which `choose` picks each sweep, or None if the interval is too short."""
        if (entry := self._entry(interval)) is None:
            return None
        earliest = entry.earliest
        while plan := self._plan(entry, Pace(interval, earliest), choose):
            # A paced row whose end no window reads must still be whole before its result is.
            if (early := entry.last_beat - int(plan.exit.flow.times[-1])) <= 0:
                break
            earliest = min(plan.waits) + early
        return plan

    def _plan(self, entry: Entry, pace: Pace, choose: Choose) -> Plan | None:
        interval = pace.interval
        flows = {name: flow for name, (_, flow) in entry.inputs.items()}
        stages: dict[str, Stage] = {}

        def add(name: str, stage: Stage) -> str:
            stages[name], flows[name] = stage, stage.flow
            return name

        def picked(name: str, picks: list[tuple[str, int]], bits: int) -> str:
            """The stage that gives `picks`: their source, if they are just what it gives."""
            first = picks[0][0]
            if first in stages and picks == [(first, n) for n in range(flows[first].size)]:
                return first
            origins = {source: n for n, source in enumerate(dict.fromkeys(s for s, _ in picks))}
            places, elements = np.array([(origins[source], n) for source, n in picks]).T
            gather = Gather({s: flows[s] for s in origins}, places, elements, bits, pace)
            while name in self.network.graph or name in stages:
                name += " picks"
            return add(name, gather)

        results: list[tuple[str, int]] = []
        for name in self.network:
            node = self.network[name]
            if isinstance(node, Layer | Pool):
                if not (sweeps := self._sweeps(name, node, flows, pace)):
                    return None
                add(name, choose(sweeps))
            elif isinstance(node, Output) and node.is_class:
                bits = max(self.network.bits(source) for source in self.network.sources(name))
                origin = picked(name, self._picks(name), bits)
                results.append((add(name, Choice(origin, flows[origin])), 0))
            elif isinstance(node, Output):
                results += self._picks(name)
        rank = {name: n for n, name in enumerate(flows)}
        order = sorted(range(len(results)), key=lambda n: (rank[results[n][0]], results[n][1]))
        bits = Beats.whole_output(self.network).bits
        origin = picked("results", [results[n] for n in order], bits)
        exit_ = self._exit(origin, flows[origin], tuple(order), interval)
        return Plan(interval, entry, stages, exit_, self._kept) if exit_ else None

    @cached_property
    def shortest(self) -> int:
        """The least interval that has a plan: a stage takes at most one pixel per clock."""
        return first_true(lambda interval: self.plan(interval, itemgetter(0)) is not None, 1)

    def _sweeps(
        self, name: str, node: Layer | Pool, flows: dict[str, Flow], pace: Pace
    ) -> list[Sweep]:
        sources = {
            source: (flows[source], edge.window or Window((1, 1, flows[source].size), (1, 1)))
            for source, edge in self.network.sources(name).items()
        }
        height, width, channels = (1, 1, *node.shape)[-3:]
        rest = (height, width, channels), sources, self._grains[name], pace
        if isinstance(node, Pool):
            return list(pool_sweeps(node.is_max, self.network.bits(name), *rest))
        return list(layer_sweeps(self._kernels[name], *rest))

    def _picks(self, name: str) -> list[tuple[str, int]]:
        picks = {
            place: (source, element)
            for source, edge in self.network.sources(name).items()
            for place, element in enumerate(np.asarray(edge.picks).tolist())
            if element >= 0
        }
        return [picks[place] for place in range(len(picks))]

    def _beats(self, bits: int, lanes: int, order: tuple[int, ...], side: str) -> Beats:
        """Beats of the width asked for; otherwise of one word, or as many as fill a byte."""
        beats = Beats(bits, min(len(order), lanes * max(1, 8 // (lanes * bits))), order)
        return fitted_beats(beats, self._stream_width, side) if self._stream_width else beats

    def _entry(self, interval: int) -> Entry | None:
        nodes: dict[str, Input] = self.network.inputs
        starts = dict(zip(nodes, np.cumsum([0, *(n.size for n in nodes.values())]), strict=False))
        names = sorted(nodes, key=lambda name: not self._grains[name])  # images lie word-aligned
        order = tuple(np.concatenate([starts[n] + nodes[n].model_order for n in names]).tolist())
        size, bits = len(order), Beats.whole_input(self.network).bits
        if grain := gcd(*(self._grains[name] for name in names)):
            options = divisors(grain)
        elif self._stream_width:
            options = divisors(min(size, self._beats(bits, 1, order, "input").per_beat))
        else:
            options = [min(size, max(1, (8 << n) // bits)) for n in range(size.bit_length() + 2)]
        for lanes in (lanes for lanes in options if lanes * interval >= size):
            beats = self._beats(bits, lanes, order, "input")
            given = min(size, beats.per_beat)
            taken, offered, period = regroup_times(np.arange(beats.count), size, given, lanes)
            if period > interval:
                continue
            pacing = None
            if self._paced:
                pacing, taken, offered = _paced(beats.count, interval, size, given, lanes)
            flow = Flow(size, bits, lanes, offered + 1)
            return Entry(beats, flow, int(taken[-1]), self._stretches(names, flow), pacing)
        return None

    def _stretches(self, names: list[str], flow: Flow) -> dict[str, tuple[int, Flow]]:
        result, start = {}, 0
        for name in names:
            size, (first, skip) = self.network.size(name), divmod(start, flow.lanes)
            times: Ints = flow.times[first : ceil_div(start + size, flow.lanes)]
            own = replace(flow, size=size, bits=self.network.bits(name), times=times, skip=skip)
            result[name] = first, own
            start += size
        return result

    def _exit(self, origin: str, flow: Flow, order: tuple[int, ...], interval: int) -> Exit | None:
        beats = self._beats(flow.bits, flow.lanes, order, "output")
        wanted = min(flow.size, beats.per_beat)
        _, offered, period = regroup_times(flow.times + QUEUE_CLOCKS, flow.size, flow.lanes, wanted)
        if period > interval:
            return None
        # A row's place is free two clocks after its last beat.
        return Exit(beats, origin, flow, int(offered[0]), ceil_div(int(offered[-1]) + 2, interval))


def _paced(
    beats: int, interval: int, size: int, given: int, lanes: int
) -> tuple[Pacing, Ints, Ints]:
    """The slowest pacing that ends within the interval, with the times of `regroup_times`."""
    numbers, span = np.arange(beats), interval
    while True:
        taken, offered, _ = regroup_times(-(-numbers * span // beats), size, given, lanes)
        if offered[-1] <= interval:
            return Pacing(beats, span, int((taken * beats - numbers * span).max())), taken, offered
        span = max(0, span - (int(offered[-1]) - interval))


def first_true(holds: Callable[[int], bool], low: int) -> int:
    """The least number from `low` up for which `holds`, which must hold for all large ones."""
    high = low
    while not holds(high):
        low, high = high + 1, 2 * high
    return low + bisect_left(range(low, high), True, key=holds)
