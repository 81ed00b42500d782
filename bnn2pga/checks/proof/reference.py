"""What each element of a network must compute, in the form that the proofs compare with.

Elements are numbered through all nodes. Their ranges are found here, not taken from the network.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, assert_never

import numpy as np

from bnn2pga.network import Ints, Layer, Linear, Network, Output, Pool, Table, Thresholds

Terms = dict[int, int]  # weights, by the number of the element that they apply to


class Interval(NamedTuple):
    """The integers `low..high`."""

    low: int
    high: int


@dataclass(frozen=True)
class Staircase:
    """A neuron's code, from the excess of its sum over the lowest sum, which is at most `span`.

    An excess that reaches `k` of the `steps` gives `codes[k]`. If `steps` is None, the code is
    `codes[0]` plus the excess.
    """

    span: int
    steps: tuple[int, ...] | None
    codes: tuple[int, ...]

    @property
    def interval(self) -> Interval:
        return Interval(min(self.codes), max(self.codes) + self.span * (self.steps is None))

    def __call__(self, excess: Ints) -> Ints:
        if self.steps is None:
            return excess + self.codes[0]
        return np.array(self.codes)[np.searchsorted(self.steps, excess, side="right")]


class NeuronSpec(NamedTuple):
    """The neuron's code is `staircase(Σ terms - least)`. Constant elements are not in `terms`."""

    terms: Terms
    least: int
    staircase: Staircase


class Reference:
    """`intervals` holds the range of each element so far. A proof appends a node's in order."""

    def __init__(self, network: Network) -> None:
        self.network = network
        sizes = accumulate(map(network.size, network), initial=0)
        self.firsts = dict(zip(network, sizes, strict=False))
        self.intervals: list[Interval] = []

    def varying(self, terms: Terms) -> tuple[Terms, int]:
        """The terms that can change, and the total of the others."""
        spans = self.intervals
        varying = {n: w for n, w in terms.items() if w and spans[n].low < spans[n].high}
        return varying, sum(w * spans[n].low for n, w in terms.items() if n not in varying)

    def neurons(self, name: str, layer: Layer) -> Iterator[NeuronSpec]:
        """Each neuron of a layer."""
        spans, known = self.intervals, dict[tuple[int, int, int], Staircase]()
        match activation := layer.activation:
            case Linear(bias):
                count = bias.size
            case Thresholds(steps) | Table(steps):
                count = int(np.prod(steps.shape[:-1]))
            case _:
                assert_never(activation)
        for element, all_terms in enumerate(self._terms(name, layer)):
            terms, fixed = self.varying(all_terms)
            least = sum([w * spans[n][w < 0] for n, w in terms.items()])
            most = sum([w * spans[n][w > 0] for n, w in terms.items()])
            if (key := (element % count, fixed + least, fixed + most)) not in known:
                known[key] = _staircase(layer, *key)
            yield NeuronSpec(terms, least, known[key])

    def _terms(self, name: str, layer: Layer) -> Iterator[Terms]:
        edges = self.network.sources(name)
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
                numbers = self.firsts[source] + elements[weights != 0]
                pairs = zip(numbers.tolist(), weights[weights != 0].tolist(), strict=True)
                for number, weight in pairs:
                    terms[number] = terms.get(number, 0) + weight
            yield terms

    def windows(self, name: str, pool: Pool) -> Iterator[tuple[list[int], bool]]:
        """For each element of a pool: those that it picks from, and whether the largest wins."""
        ((source, edge),) = self.network.sources(name).items()
        assert edge.window is not None
        channels, first = pool.shape[2], self.firsts[source]
        for window in edge.window.pixels(*pool.shape[:2]).tolist():
            for channel, is_max in enumerate(pool.is_max.tolist()):
                yield [first + tap * channels + channel for tap in window if tap >= 0], is_max

    def best(self, elements: list[int], is_max: bool) -> Interval:
        """The range of the largest, or smallest, of some elements."""
        spans = zip(*(self.intervals[number] for number in elements), strict=True)
        return Interval(*map(max if is_max else min, spans))

    def picks(self, name: str, output: Output) -> list[int]:
        """The elements that an output gives, or chooses its class from."""
        numbers = np.zeros(output.size, np.int64)
        for source, edge in self.network.sources(name).items():
            assert edge.picks is not None
            numbers = np.where(edge.picks >= 0, self.firsts[source] + edge.picks, numbers)
        return list(numbers.tolist())


def _staircase(layer: Layer, neuron: int, low: int, high: int) -> Staircase:
    """One row of the layer's activation, for sums in `low..high`."""
    match activation := layer.activation:
        case Linear(bias):
            return Staircase(high - low, None, (low + int(bias.flat[neuron]),))
        case Thresholds(steps):
            index = np.unravel_index(neuron, steps.shape[:-1])
            codes = np.arange(steps.shape[-1] + 1)
        case Table(steps):
            index = np.unravel_index(neuron, steps.shape[:-1])
            codes = activation.codes[index]
        case _:
            assert_never(activation)
    own = steps[index]
    inside = np.unique(own[(low < own) & (own <= high)])
    given = codes[np.searchsorted(own, [low, *inside], side="right")]
    return Staircase(high - low, tuple((inside - low).tolist()), tuple(given.tolist()))
