"""Convolutions in the front: one circuit for all positions, behind line buffers.

An image's pixels pass at even distances, so each tap of a kernel is its lane some fixed number of
steps earlier. Each stage has its plan, its cost and its hardware side by side.

The front takes a convolution of one stream whose pixels pass one by one, with one activation per
channel and small neurons. Any other stays in the tree, which then keeps all that it reads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Const, Signal, Value

from bnn2pga.cells.activation import neuron_activation
from bnn2pga.cells.block import Group
from bnn2pga.cells.neurons import build_neurons
from bnn2pga.network import Bools, Ints, KernelEdge, Network, Window, bits_for

from ..lib.macro import Macro, Pipelining
from ..lib.prices import Cost, Prices
from ..tree.certificate import adder_nets
from .streams import CodeStream, Column, Delay, FrontParts, column

# The proof compares a count of the front with its inputs in one BDD, which grows with these.
_MOST_INPUT_BITS = 512
_MOST_WEIGHT = 256  # the total of a neuron's weights, without their signs


class _Raster(NamedTuple):
    """Channel `c` of the pixel at `y, x` passes at step `firsts[c] + y·line + x·pixel`."""

    firsts: Ints
    line: int
    pixel: int
    lanes: Ints  # by channel


class _Neurons(NamedTuple):
    """A layer's channels: those that are `built` come from the macro, and the others are fixed."""

    macro: Macro | None
    built: list[int]
    fixed: list[int]  # by channel
    widths: tuple[int, ...]

    @property
    def latency(self) -> int:
        return self.macro.latency if self.macro else 0

    def cost(self, prices: Prices) -> Cost:
        return prices.macro(self.macro) if self.macro else Cost()

    def build(self, parts: FrontParts, inputs: Sequence[Value], name: str) -> list[Value]:
        """With no macro, the inputs are the codes already."""
        codes = inputs
        if self.macro:
            summary = "A layer's neurons: x is a window of codes, and y has a code for each neuron."
            codes = parts.instantiate(self.macro, name, summary, x=Cat(*inputs))
        lanes: list[Value] = list(map(Const, self.fixed, self.widths))
        for channel, code in zip(self.built, codes, strict=True):
            lanes[channel] = code
        return lanes


class _Tap(NamedTuple):
    """A lane, so many `steps` ago. It counts only where all its `masks` are high."""

    lane: int
    steps: int
    masks: tuple[Column, ...]
    bits: int


@dataclass(frozen=True, eq=False)
class WindowStage:
    """Any small convolution. `reads` has each position's element at each tap, or -1 for padding."""

    source: str
    stream: CodeStream
    taps: list[_Tap]
    neurons: _Neurons
    reads: Ints
    widest_neuron: int  # in bits of its inputs

    @property
    def columns(self) -> list[Column]:
        return [mask for tap in self.taps for mask in tap.masks]

    @property
    def delays(self) -> list[Delay]:
        widths = {tap.lane: tap.bits for tap in self.taps}
        return [Delay(widths[lane], later - earlier) for lane, earlier, later in self._links()]

    def cost(self, prices: Prices) -> Cost:
        masked_bits = sum(tap.bits for tap in self.taps if tap.masks)
        return self.neurons.cost(prices) + prices.tables(masked_bits)

    def _links(self) -> Iterator[tuple[int, int, int]]:
        """A lane's taps lie on one chain of delays. Gives each link's lane, start and end."""
        for lane in sorted({tap.lane for tap in self.taps}):
            ages = sorted({0} | {tap.steps for tap in self.taps if tap.lane == lane})
            for earlier, later in pairwise(ages):
                yield lane, earlier, later

    def build(self, parts: FrontParts, lanes: Sequence[Value], name: str) -> list[Value]:
        aged = {(tap.lane, 0): lanes[tap.lane][: tap.bits] for tap in self.taps}
        for lane, earlier, later in self._links():
            aged[lane, later] = parts.delayed(aged[lane, earlier], later - earlier)
        inputs = []
        for tap in self.taps:
            value = aged[tap.lane, tap.steps]
            for mask in tap.masks:
                value = parts.masked(value, mask)
            inputs.append(value)
        return self.neurons.build(parts, inputs, name)


class _RunningSum(NamedTuple):
    """Adds its own total of so many `steps` ago to a value, in the steps of `continues`.

    The total takes a step. Only the last of a run needs all its `bits`.
    """

    steps: int
    continues: Column
    bits: int
    kept_bits: int

    def build(self, parts: FrontParts, value: Value, name: str) -> Value:
        total = Signal(self.bits, name=name, reset_less=True)
        earlier = parts.delayed(total[: self.kept_bits], self.steps - 1)
        parts.m.d.sync += total.eq(parts.masked(earlier, self.continues) + value)
        return total


class _Count(NamedTuple):
    """One channel: the sums of a lane down the lines of a block, and then along its columns."""

    lane: int
    bits: int
    sums: list[_RunningSum]


@dataclass(frozen=True, eq=False)
class CountStage:
    """A convolution of ones over blocks that do not overlap."""

    source: str
    stream: CodeStream
    counts: list[_Count]
    neurons: _Neurons

    @property
    def _sums(self) -> list[_RunningSum]:
        return [each for count in self.counts for each in count.sums]

    @property
    def columns(self) -> list[Column]:
        return [each.continues for each in self._sums]

    @property
    def delays(self) -> list[Delay]:
        return [Delay(each.kept_bits, each.steps - 1) for each in self._sums]

    def cost(self, prices: Prices) -> Cost:
        cost = self.neurons.cost(prices)
        for each in self._sums:
            cost += prices.adder(each.bits) + prices.tables(each.kept_bits)
        return cost

    def build(self, parts: FrontParts, lanes: Sequence[Value], name: str) -> list[Value]:
        totals = []
        for count in self.counts:
            value = lanes[count.lane][: count.bits]
            for each in count.sums:
                value = each.build(parts, value, f"{name}_sum")
            totals.append(value)
        return self.neurons.build(parts, totals, name)


Stage = WindowStage | CountStage


def plan_stage(
    network: Network, name: str, streams: dict[str, CodeStream], used: Bools, pipelining: Pipelining
) -> Stage | None:
    """The stage for a convolution of which the `used` elements matter, if the front can take it."""
    edges = network.kernel_edges(name)
    layer = network.layer(name)
    if len(edges) != 1 or not edges.keys() <= streams.keys():
        return None
    if len(layer.stored_activation.shape) != 1:  # its constants differ by position
        return None
    ((source, edge),) = edges.items()
    raster = _raster(streams[source], edge.window.image)
    if raster is None:
        return None
    planner = _Planner(network, name, source, raster, used, pipelining)
    return planner.stage() if planner.is_small else None


def _raster(stream: CodeStream, image: tuple[int, int, int]) -> _Raster | None:
    """None if the pixels do not pass one by one, as where a beat holds several."""
    height, width, _ = image
    steps = stream.steps.reshape(image)
    lanes = stream.lanes.reshape(image)
    firsts = steps[0, 0]
    pixel = int(steps[0, 1, 0] - firsts[0]) if width > 1 else 1
    line = int(steps[1, 0, 0] - firsts[0]) if height > 1 else width * pixel
    lines, columns, _ = np.indices(image, sparse=True)
    is_even = (steps == firsts + lines * line + columns * pixel).all()
    if not is_even or min(line, pixel) < 1 or (lanes != lanes[0, 0]).any():
        return None
    return _Raster(firsts, line, pixel, lanes[0, 0])


def _whole_kernels(edge: KernelEdge) -> Ints:
    """The weights on all channels of the source, whatever the groups."""
    channels = len(edge.weights)
    kernels = np.zeros((channels, *edge.window.kernel, edge.window.image[2]), np.int64)
    for channel, kernel in enumerate(edge.weights):
        first = channel * edge.groups // channels * edge.depth
        kernels[channel, ..., first : first + edge.depth] = kernel
    return kernels


class _Planner:
    def __init__(
        self,
        network: Network,
        name: str,
        source: str,
        raster: _Raster,
        used: Bools,
        pipelining: Pipelining,
    ) -> None:
        self._network = network
        self._name = name
        self._source = source
        self._raster = raster
        self._pipelining = pipelining
        self._shape = network.image(name)
        edge = network.kernel_edges(name)[source]
        self._window: Window = edge.window
        channels = self._shape[2]
        low, high = (end.reshape(-1, channels) for end in network.code_range(name))
        self._lowest = low.min(axis=0)
        self._highest = high.max(axis=0)
        is_built = used.reshape(-1, channels).any(axis=0) & (self._lowest < self._highest)
        self._built = np.flatnonzero(is_built)
        self._kernels = _whole_kernels(edge)[self._built]
        source_tops = network.code_range(source)[1].reshape(-1, edge.window.image[2])
        self._tops = source_tops.max(axis=0)

    @property
    def is_small(self) -> bool:
        if not len(self._built):
            return False
        weight = np.abs(self._kernels).sum(axis=(1, 2, 3)).max()
        return bool(self._input_bits <= _MOST_INPUT_BITS and weight <= _MOST_WEIGHT)

    @property
    def _input_bits(self) -> int:
        """The most that a neuron reads."""
        taps = np.count_nonzero(self._kernels, axis=(1, 2, 3)).max()
        return int(taps) * bits_for(self._tops.max())

    def stage(self) -> Stage | None:
        window = self._window
        # The step at which the last corner of each window passes, less its channel's first.
        ends = []
        for axis, distance in enumerate((self._raster.line, self._raster.pixel)):
            reach = (window.kernel[axis] - 1) * window.dilation[axis] - window.padding[axis]
            ends.append((np.arange(self._shape[axis]) * window.stride[axis] + reach) * distance)
        corners = ends[0][:, None] + ends[1]
        # Padding can make the windows of two lines end at once.
        if corners.min() < 0 or len(np.unique(corners)) < corners.size:
            return None
        return self._count_stage(corners) if self._is_count else self._window_stage(corners)

    @property
    def _is_count(self) -> bool:
        window = self._window
        for axis in range(2):
            places = window.places(axis, self._shape[axis])
            if places.min() < 0 or window.dilation[axis] > 1:
                return False
            if len(places) > 1 and window.stride[axis] < window.kernel[axis]:
                return False
        reads_one_channel = (self._kernels.any(axis=(1, 2)).sum(axis=1) == 1).all()
        has_ones = (self._kernels.sum(axis=3) == 1).all()
        return bool(reads_one_channel and has_ones and window.kernel != (1, 1))

    def _window_stage(self, corners: Ints) -> WindowStage:
        raster = self._raster
        window = self._window
        is_read = self._kernels.any(axis=0)
        places = np.argwhere(is_read)
        # A window is ready with the last of its taps that has a weight.
        before_corner = (np.array(window.kernel) - 1 - places[:, :2]) * window.dilation
        passes = raster.firsts[places[:, 2]] - before_corner @ [raster.line, raster.pixel]
        ready = max(int(passes.max()), 1 - int(corners.min()))
        steps = corners + ready
        lines = window.places(0, self._shape[0]) >= 0
        columns = window.places(1, self._shape[1]) >= 0
        taps = []
        for (down, across, channel), passed in zip(places.tolist(), passes.tolist(), strict=True):
            inside = (steps[lines[:, down]], steps[:, columns[:, across]])
            masks = tuple(column(each) for each in inside if each.size < steps.size)
            bits = bits_for(self._tops[channel])
            taps.append(_Tap(int(raster.lanes[channel]), ready - passed, masks, bits))
        neurons = self._neurons(self._kernels[:, is_read], self._tops[places[:, 2]])
        stream = self._stream(steps[..., None] + neurons.latency, neurons)
        pixels = window.pixels(*self._shape[:2])[:, places[:, 0] * window.kernel[1] + places[:, 1]]
        reads = np.where(pixels < 0, -1, pixels * window.image[2] + places[:, 2])
        return WindowStage(self._source, stream, taps, neurons, reads, self._input_bits)

    def _count_stage(self, corners: Ints) -> CountStage:
        raster = self._raster
        window = self._window
        lines = window.places(0, self._shape[0])
        columns = window.places(1, self._shape[1])
        # The steps at which each sum goes on from an earlier total. The sums along a line read
        # those down the columns, which are complete only in a block's last line.
        down = lines[:, 1:].reshape(-1, 1) * raster.line + columns.ravel() * raster.pixel
        across = lines[:, -1:] * raster.line + columns[:, 1:].ravel() * raster.pixel
        axes = zip(window.kernel, (raster.line, raster.pixel), (down, across), strict=True)
        summed = [(length, distance, steps) for length, distance, steps in axes if length > 1]

        read = self._kernels.any(axis=(1, 2)).argmax(axis=1)
        counts = []
        for channel in read.tolist():
            top = int(self._tops[channel])
            count = _Count(int(raster.lanes[channel]), bits_for(top), [])
            for waited, (length, distance, steps) in enumerate(summed):
                continues = column(steps + raster.firsts[channel] + waited)
                kept_bits = bits_for(top * (length - 1))
                top *= length
                count.sums.append(_RunningSum(distance, continues, bits_for(top), kept_bits))
            counts.append(count)

        layer = self._network.layer(self._name)
        tops = self._tops[read] * window.kernel[0] * window.kernel[1]
        if layer.bias is not None and not layer.bias.any():
            neurons = self._channels(None, list(map(bits_for, tops)))
        else:
            neurons = self._neurons(np.eye(len(counts), dtype=np.int64), tops)
        firsts = np.full(self._shape[2], raster.firsts.max())
        firsts[self._built] = raster.firsts[read]
        stream = self._stream(corners[..., None] + firsts + len(summed) + neurons.latency, neurons)
        return CountStage(self._source, stream, counts, neurons)

    def _neurons(self, weights: Ints, tops: Ints) -> _Neurons:
        function = self._network.layer(self._name).stored_activation
        low, high = self._network.channel_sum_range(self._name)
        activations = [
            neuron_activation(function, channel, int(low[channel]), int(high[channel]))
            for channel in self._built.tolist()
        ]
        pipelining = self._pipelining
        built = build_neurons(weights, tops, activations, pipelining.fabric, pipelining.effort)
        inputs = tuple(range(2, 2 + 2 * sum(map(bits_for, tops)), 2))  # the circuit's first nets
        nets = tuple(range(0, 2 * adder_nets(built).stop, 2))
        group = Group(built, [], self._built.tolist(), nets)
        macro = Macro.of(built.circuit, inputs, built.codes, pipelining, [group])
        return self._channels(macro, macro.outputs)

    def _channels(self, macro: Macro | None, built_widths: Sequence[int]) -> _Neurons:
        widths = np.array(list(map(bits_for, self._highest)))
        widths[self._built] = built_widths
        return _Neurons(macro, self._built.tolist(), self._lowest.tolist(), tuple(widths.tolist()))

    def _stream(self, steps: Ints, neurons: _Neurons) -> CodeStream:
        lanes = np.broadcast_to(np.arange(self._shape[2]), self._shape)
        return CodeStream(
            np.broadcast_to(steps, self._shape).ravel(), lanes.ravel(), neurons.widths
        )
