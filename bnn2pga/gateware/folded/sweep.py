"""The schedule of a layer or a pool: nested loops that sweep windows over its sources."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, Self

import numpy as np

from bnn2pga.network import Bools, Ints

from ..lib import ceil_div
from ..lib.blocks import Store
from ..lib.macro import Macro, argmax
from ..lib.single_port import SinglePortRing
from .scan import Scan
from .timing import Flow, Pace

_WORDS_AT_ONCE = 1 << 16
_TIMED_LINES = 8  # at each end of an image, by a plan that is not exact; more than padding spans


class Counts(NamedTuple):
    """A sweep's loops, innermost first."""

    clocks: int  # of one sum
    folds: int  # sets of neurons that take turns on the PEs
    blocks: int  # of channels, which different neurons read
    columns: int
    rows: int


class _Reads(NamedTuple):
    """The buffer's `words` that are read, with their first and last times from the start."""

    words: Ints
    first: Ints
    last: Ints


@dataclass(frozen=True, eq=False)
class Sweep(ABC):
    """Takes one step per clock, in which each of `pe` PEs works on the SIMD lanes of the `scans`.

    The results have `bits` bits, and leave `lanes` to a word. The sources that are
    `single_ported` have their buffers in RAMs with one port: see `SinglePortRing`.
    """

    shape: tuple[int, int, int]
    bits: int
    scans: dict[str, Scan]
    pe: int
    lanes: int
    pace: Pace
    single_ported: frozenset[str] = field(default=frozenset(), kw_only=True)

    @property
    @abstractmethod
    def tree_clocks(self) -> int:
        """From a step's codes to its partial results."""

    @property
    def activation_clocks(self) -> int:
        """From a word of results to its codes."""
        return 0

    @property
    def address_clocks(self) -> int:
        """From a step to the address of its word."""
        return 1

    @property
    def buffer_clocks(self) -> int:
        """From that address to the word."""
        return 1

    @property
    def mask_clocks(self) -> int:
        """From that word to the same with 0 in its padding and its spare lanes."""
        return 1

    @cached_property
    def lag(self) -> int:
        return max(scan.lag for scan in self.scans.values())

    @cached_property
    def slide_clocks(self) -> int:
        """From that to a sliding window, with a clock to clear any columns of padding."""
        sliding = (scan for scan in self.scans.values() if scan.slides)
        return self.lag + any(scan.is_padded(1, self.shape[1]).any() for scan in sliding)

    @property
    def read_clocks(self) -> int:
        """From a step to its codes."""
        return self.address_clocks + self.buffer_clocks + self.mask_clocks + self.slide_clocks

    @property
    def folding(self) -> tuple[object, ...]:
        """Tells this sweep from the node's others, whatever the times."""
        scans = [(s.blocks, s.pack, s.taps, s.slides, s.kept) for s in self.scans.values()]
        return self.pe, self.lanes, *scans

    @cached_property
    def steps(self) -> int:
        """Of one sum."""
        return max(scan.steps for scan in self.scans.values())

    @property
    def words(self) -> int:
        """That the PEs' results fill."""
        return self.pe // self.lanes

    @cached_property
    def counts(self) -> Counts:
        """A sum of one step lasts until its words have left, and has that step last."""
        blocks = next(iter(self.scans.values())).blocks
        folds = ceil_div(self.shape[2] // blocks, self.pe)
        height, width, _ = self.shape
        columns = max(scan.columns(width) for scan in self.scans.values())
        return Counts(max(self.steps, self.words), folds, blocks, columns, height)

    @property
    def busy(self) -> int:
        """The clocks of work for one row of inputs."""
        return prod(self.counts)

    @property
    def block_words(self) -> int:
        return ceil_div(self.shape[2] // self.counts.blocks, self.lanes)

    @property
    def pixel_words(self) -> int:
        return self.block_words * self.counts.blocks

    @cached_property
    def pitch(self) -> int:
        """Clocks per line of the image. In step with its sources, a stage buffers few lines."""
        interval, wanted = self.pace.interval, 0
        for scan in self.scans.values():
            flow, rows = scan.source, scan.window.image[0]
            given = int(flow.times(np.array(flow.words // rows))) - flow.first if rows > 1 else 0
            wanted = max(wanted, max(given, interval // rows) * scan.window.stride[0])
        return max(self.busy // self.shape[0], min(wanted, interval // self.shape[0]))

    @property
    def pause(self) -> int:
        """The idle clocks between two lines."""
        return self.pitch - self.busy // self.shape[0] if self.shape[0] > 1 else 0

    def positions(self, axis: int) -> Ints:
        return np.arange(self.counts.columns if axis else self.counts.rows)

    @cached_property
    def _read_times(self) -> dict[str, tuple[Ints, Ints, Ints]]:
        """Per source: `Scan.reads` of its rows and of its columns, and the times in a pixel."""
        clocks, folds, blocks, *_ = self.counts
        lines, result = self.positions(0), {}
        if not self.pace.exact:
            lines = np.union1d(lines[:_TIMED_LINES], lines[-_TIMED_LINES:])
        for name, scan in self.scans.items():
            rows = np.array(scan.reads(0, lines, self.pitch))
            columns = np.array(scan.reads(1, self.positions(1), clocks * folds * blocks))
            within = np.add.outer(np.arange(blocks) * clocks * folds, np.arange(scan.counts[0]))
            # A sparse sum may read any of its words at any step.
            within = within.ravel() * (not scan.kept) + self.address_clocks + clocks - self.steps
            result[name] = rows, columns, within
        return result

    def _reads(self, source: str) -> Iterator[_Reads]:
        """A few lines at a time, which keeps the memory small."""
        scan, (lines, (columns, *column_times), within) = (
            self.scans[source],
            self._read_times[source],
        )
        later = (self.counts.folds - 1) * self.counts.clocks + max(0, scan.kept - 1)
        count = max(1, _WORDS_AT_ONCE // max(1, len(columns) * len(within)))
        for start in range(0, max(1, lines.shape[1]), count):
            rows, *row_times = lines[:, start : start + count]
            pixels = np.add.outer(rows * scan.window.image[1], columns)
            first, last = (
                np.add.outer(np.add.outer(*pair), within).ravel()
                for pair in zip(row_times, column_times, strict=True)
            )
            words = np.add.outer(pixels * len(within), np.arange(len(within))).ravel()
            yield _Reads(words, first, last + later)

    @cached_property
    def start(self) -> int:
        """The time of the first step: the earliest at which no read comes before its write."""
        return max(
            int((self._readable(name, words) - first).max(initial=self.pace.earliest))
            for name in self.scans
            for words, first, _ in self._reads(name)
        )

    def _readable(self, source: str, words: Ints) -> Ints:
        if source in self.single_ported:
            return self.scans[source].written(words | 1) + SinglePortRing.WRITE_CLOCKS
        return self.scans[source].written(words) + 1

    def reads_pairs(self, source: str) -> bool:
        """Whether a source's words are read two by two, an even one and then the next."""
        scan, (*inner, columns, _) = self.scans[source], self.counts
        if scan.counts[0] % 2 == 0:
            return not scan.kept
        window = scan.window
        is_in_order = scan.slides or (window.kernel[1], window.padding[1]) == (1, 0)
        is_even = columns % 2 == window.image[1] % 2 == 0
        return prod(inner) == window.stride[1] == 1 and is_in_order and is_even and not scan.kept

    @cached_property
    def with_one_port(self) -> list[Self]:
        """The same with each buffer that allows it on one port, and with all of those."""
        able = [
            frozenset([source])
            for source, scan in self.scans.items()
            if self.reads_pairs(source) and not scan.source.elastic
            if self.buffers[source].depth > 2
        ]
        choices = [*able, frozenset().union(*able)] if len(able) > 1 else able
        return [replace(self, single_ported=sources) for sources in choices]

    def occupancy(self, source: str) -> int:
        """The clocks for which one row has a source's buffer in use, from its first write."""
        flow, height = self.scans[source].source, self.shape[0]
        end = self.start + (height - 1) * self.pitch + self.busy // height + self.address_clocks
        return max(end, flow.last) - flow.first + 2 * SinglePortRing.WRITE_CLOCKS

    @cached_property
    def buffers(self) -> dict[str, Store]:
        """Each source's ring buffer."""
        result = {}
        for name, scan in self.scans.items():
            depth = max(
                scan.depth(words, self.start + last, self.pace.interval)
                for words, _, last in self._reads(name)
            )
            result[name] = Store(scan.word_lanes * scan.source.bits, depth, written=True)
        return result

    @property
    def step_clocks(self) -> int:
        """From a step to its partial result."""
        return self.read_clocks + self.tree_clocks

    @property
    def result_clocks(self) -> int:
        """From a sum's last step to the first word of results."""
        return self.step_clocks + (self.steps > 1) + (self.words > 1)

    @cached_property
    def flow(self) -> Flow:
        clocks, folds, blocks, *_ = self.counts
        fold, word = np.divmod(np.arange(self.block_words), self.words)
        times = fold * clocks + word
        times = np.add.outer(np.arange(self.shape[1] * blocks) * clocks * folds, times).ravel()
        first = self.start + clocks - 1 + self.result_clocks + self.activation_clocks
        size, lines = prod(self.shape), self.shape[0]
        return Flow(size, self.bits, self.lanes, first + times, lines=lines, pitch=self.pitch)


@dataclass(frozen=True, eq=False)
class PoolSweep(Sweep):
    """A pool, in which each PE takes the largest of one channel's taps."""

    is_max: Bools

    @property
    def scan(self) -> Scan:
        (scan,) = self.scans.values()
        return scan

    @cached_property
    def macro(self) -> Macro | None:
        """One PE, if a step has several taps."""
        taps, bits = prod(self.scan.taps), self.scan.source.bits
        return argmax(taps, bits, self.pace.pipelining, indexed=False) if taps > 1 else None

    @property
    def tree_clocks(self) -> int:
        return self.macro.latency if self.macro else 0
