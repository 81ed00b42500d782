"""How a stage buffers one source and reads windows from it."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from bnn2pga.network import Bools, Ints, Window

from ..lib import ceil_div
from .layer import Matrix
from .timing import Flow, ring_depth


@dataclass(frozen=True, eq=False)
class Scan:
    """A dense layer sees its source as an image of one pixel.

    A pixel's channels fall into `blocks` that different neurons read. The buffer joins `pack` of
    the source's words into one of its own. Each step reads such a word at `taps` places (1, or
    the whole kernel, along each axis). A scan that `slides` reads each column of the image once,
    and a delay line gives the window's taps.

    A sparse scan has only `kept` steps in a sum. Each PE then has a copy of the buffer, in which it
    reads the words that its neuron has a weight on.
    """

    source: Flow
    window: Window
    blocks: int
    pack: int
    taps: tuple[int, int] = (1, 1)
    slides: bool = False
    kept: int = 0

    @property
    def channels(self) -> int:
        """Per block."""
        return self.window.image[2] // self.blocks

    @cached_property
    def source_words(self) -> int:
        """The source's words per block."""
        return ceil_div(self.source.skip + self.channels, self.source.lanes)

    @cached_property
    def counts(self) -> tuple[int, int, int]:
        """The loops of one sum, innermost first: words, kernel columns and kernel rows."""
        height, width = self.window.kernel
        return ceil_div(self.source_words, self.pack), width // self.taps[1], height // self.taps[0]

    @property
    def steps(self) -> int:
        return self.kept or prod(self.counts)

    @property
    def strides(self) -> tuple[int, int, int]:
        """In the buffer's words, of each of the `counts`."""
        pixel, (rows, columns) = self.blocks * self.counts[0], self.window.dilation
        return 1, pixel * columns, pixel * self.window.image[1] * rows

    @property
    def word_lanes(self) -> int:
        return self.pack * self.source.lanes

    @property
    def simd(self) -> int:
        """The codes read at each step."""
        return self.word_lanes * prod(self.taps)

    @property
    def ports(self) -> list[tuple[int, int]]:
        """The taps that have a read port of the buffer."""
        columns = range(self.taps[1])[-1:] if self.slides else range(self.taps[1])
        return [(row, column) for row in range(self.taps[0]) for column in columns]

    @property
    def lag(self) -> int:
        """The clocks from the read of a sliding window's own column to that of its last."""
        reach = (self.taps[1] - 1) * self.window.dilation[1] - self.window.padding[1]
        return reach if self.slides else 0

    def columns(self, windows: int) -> int:
        """The steps for a line of some `windows`."""
        return max(windows, min(self.window.image[1], windows + self.lag))

    def is_pointwise(self, shape: tuple[int, ...]) -> bool:
        """Whether each pixel of a result of this shape reads the image's same pixel alone."""
        image = self.window.image
        return self.window == Window(image, (1, 1)) and shape[:2] == image[:2]

    @cached_property
    def word_ends(self) -> Ints:
        """The source word that completes each word of a block."""
        return np.minimum(np.arange(1, self.counts[0] + 1) * self.pack, self.source_words) - 1

    @cached_property
    def layout(self) -> Ints:
        """The block's channel in each lane of each word, or -1.

        A word is what a shift register holds, so a short last word starts with repeats.
        """
        words = self.word_ends[:, None] + np.arange(1 - self.pack, 1)
        words[-1, : self.counts[0] * self.pack - self.source_words] = -1
        lanes = words[..., None] * self.source.lanes + np.arange(self.source.lanes)
        channels = lanes.reshape(len(words), -1) - self.source.skip
        return np.where((channels >= 0) & (channels < self.channels), channels, -1)

    @property
    def real_lanes(self) -> Ints:
        """The lanes of the first step that carry a channel."""
        return np.flatnonzero(np.resize(self.layout[0], self.simd) >= 0)

    def written(self, words: Ints) -> Ints:
        """When these words enter the buffer."""
        blocks, within = np.divmod(words, self.counts[0])
        sent: Ints = self.source.times(blocks * self.source_words + self.word_ends[within])
        return sent + (self.pack > 1)

    def depth(self, words: Ints, last_reads: Ints, interval: int) -> int:
        """The words that the buffer must hold."""

        def packed(count: Ints) -> Ints:
            blocks, within = np.divmod(count, self.source_words)
            whole: Ints = blocks * self.counts[0] + within // self.pack
            return whole

        return ring_depth(self.source, words, last_reads - (self.pack > 1), interval, packed)

    def is_padded(self, axis: int, positions: int) -> Bools:
        """For each tap along an axis, whether it ever lies outside the image."""
        places = self.coordinates(axis, np.array([0, positions - 1]))
        return np.asarray(((places < 0) | (places >= self.window.image[axis])).any(axis=0))

    def coordinates(self, axis: int, positions: Ints) -> Ints:
        """The image row or column under each tap of the kernel, as `(positions, taps)`."""
        window = self.window
        taps = np.arange(window.kernel[axis]) * window.dilation[axis] - window.padding[axis]
        return positions[:, None] * window.stride[axis] + taps

    def reads(self, axis: int, positions: Ints, pitch: int) -> tuple[Ints, Ints, Ints]:
        """The image rows or columns that are read, and their shares of the first and last time."""
        places = self.coordinates(axis, positions)
        tap_pitch = prod(self.counts[: 2 - axis]) if self.taps[axis] == 1 and not self.kept else 0
        starts = positions * pitch
        times = np.add.outer(starts, np.arange(places.shape[1]) * tap_pitch)
        if axis == 1 and self.slides:
            places, times = positions, starts
        inside = (places >= 0) & (places < self.window.image[axis])
        places, times = places[inside], times[inside]
        read, first = np.unique(places, return_index=True)
        last = len(places) - 1 - np.unique(places[::-1], return_index=True)[1]
        return read, times[first], times[last]

    def live_steps(self, matrix: Matrix) -> Bools:
        """By neuron, the steps of a whole sum that meet a weight other than 0. Not for groups."""
        lanes = (matrix.weights != 0)[..., self.layout] & (self.layout >= 0)
        return np.reshape(lanes.any(axis=-1), (len(lanes), -1))

    def visits(self, matrix: Matrix, neurons: Ints) -> Ints:
        """The steps of a whole sum that a sparse one keeps, as `(blocks, folds, kept, PEs)`."""
        live_first = np.argsort(~self.live_steps(matrix), axis=1, kind="stable")
        visits: Ints = live_first[:, : self.kept][neurons].swapaxes(2, 3)
        return visits

    def arrange(self, matrix: Matrix, neurons: Ints, filler: int) -> Ints:
        """The weights of `(blocks, folds, PEs)` neurons, as `(blocks, folds, steps, PEs, SIMD)`.

        A lane that carries nothing for a neuron has the weight `filler`.
        """
        count, height, width, depth = matrix.weights.shape
        layout, neurons = self.layout, neurons[..., None, None]
        group = neurons // (count * depth // self.window.image[2])
        block = np.arange(self.blocks).reshape(-1, 1, 1, 1, 1)
        local = block * self.channels + layout - group * depth
        taken = matrix.weights.reshape(count, -1, depth)[neurons, :, local % depth]
        real = (layout >= 0) & (local >= 0) & (local < depth)
        taken = np.where(real[..., None], taken, filler)
        rows, columns = self.taps
        taken = taken.reshape(*real.shape, height // rows, rows, width // columns, columns)
        ordered = taken.transpose(0, 1, 5, 7, 3, 2, 6, 8, 4)
        ordered = ordered.reshape(*neurons.shape[:2], -1, neurons.shape[2], self.simd)
        if not self.kept:
            return ordered
        return np.take_along_axis(ordered, self.visits(matrix, neurons[..., 0, 0])[..., None], 2)
