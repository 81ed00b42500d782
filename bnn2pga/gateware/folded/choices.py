"""The ways to fold one layer or pool so that it keeps a given pace."""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd, isqrt
from typing import TypeVar

from bnn2pga.network import Bools, Window

from ..lib import ceil_div
from .layer import FoldedLayer, Matrix
from .layer_sweep import LayerSweep
from .scan import Scan
from .sweep import PoolSweep, Sweep
from .timing import Flow, Pace

Sources = dict[str, tuple[Flow, Window]]
Shape = tuple[int, int, int]
_S = TypeVar("_S", bound=Sweep)
_SPARSE = 0.75  # of a sum's words; a scan that needs more of them does not pay for its addresses


def divisors(number: int) -> list[int]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def layer_sweeps(
    layer: FoldedLayer, shape: Shape, sources: Sources, grain: int, pace: Pace
) -> Iterator[LayerSweep]:
    """For each length of a sum, the fewest PEs that keep the pace; and a PE for every neuron.

    The lanes of a sweep's words divide `grain`, unless that is 0.
    """
    clocks = pace.interval // shape[0] // shape[1]
    groups = [w.image[2] // layer.matrices[s].weights.shape[-1] for s, (_, w) in sources.items()]
    whole = [window.image[2] // flow.lanes for flow, window in sources.values()]
    for blocks in divisors(gcd(*groups, *whole)):
        neurons = shape[2] // blocks
        # Only a stage's very last word may be short.
        multiple = gcd(grain, neurons) if shape[0] * shape[1] * blocks > 1 else grain
        options = {name: _scans(*source, blocks) for name, source in sources.items()}
        for steps, scans in _sums(layer, options, clocks // blocks):
            least = ceil_div(neurons, clocks // blocks // steps)
            sizes = [(least, steps)]
            if steps == blocks == 1:
                sizes += [(neurons, 1), (neurons, clocks)]
            for least, words in dict.fromkeys(sizes):
                if lanes := _lanes(least, words, multiple):
                    pe = ceil_div(least, lanes) * lanes
                    for way in layer.ways:
                        sweep = LayerSweep(shape, layer.bits, scans, pe, lanes, pace, layer, way)
                        yield from _variants(sweep) if sweep.is_possible else ()


def _sums(
    layer: FoldedLayer, options: dict[str, list[Scan]], most: int
) -> Iterator[tuple[int, dict[str, Scan]]]:
    """Each length of a sum up to `most` steps, with the narrowest scans that take no more."""
    shortest = max(scans[-1].steps for scans in options.values())
    dense = {scan.steps for scans in options.values() for scan in scans}
    sparse = {name: _sparse(layer.matrices[name], scans) for name, scans in options.items()}
    for steps in sorted(dense.union(*({s.steps for s in scans} for scans in sparse.values()))):
        if not shortest <= steps <= most:
            continue
        scans = {n: next(s for s in all_ if s.steps <= steps) for n, all_ in options.items()}
        if steps in dense:
            yield steps, scans
        narrower = {
            name: replace(scan, kept=steps)
            for name, own in sparse.items()
            for scan in reversed(own)
            if scan.steps <= steps and scan.simd < scans[name].simd
        }
        if narrower:
            yield steps, scans | narrower


def _sparse(matrix: Matrix, scans: list[Scan]) -> list[Scan]:
    """Those of a source's scans that gain by skipping words of zeros, from the narrowest."""
    found = []
    for scan in scans:
        is_plain = scan.taps == (1, 1) and scan.window.image[2] == matrix.weights.shape[-1]
        if is_plain and matrix.density * scan.word_lanes < _SPARSE:
            layout = scan.source.lanes, scan.source.skip, scan.pack
            if layout not in matrix.sparse_steps:
                matrix.sparse_steps[layout] = int(scan.live_steps(matrix).sum(axis=1).max())
            if (kept := max(1, matrix.sparse_steps[layout])) <= _SPARSE * scan.steps:
                found.append(replace(scan, kept=kept))
    return found


def pool_sweeps(
    is_max: Bools, bits: int, shape: Shape, sources: Sources, grain: int, pace: Pace
) -> Iterator[PoolSweep]:
    """A pool takes a word's channels together, so each word is a block."""
    ((name, (flow, window)),) = sources.items()
    for pack in divisors(shape[2] // flow.lanes):
        pe = pack * flow.lanes
        for taps in _taps(window):
            scan = Scan(flow, window, shape[2] // pe, pack, taps)
            if lanes := _lanes(pe, scan.steps, gcd(grain, pe)):
                yield from _variants(PoolSweep(shape, bits, {name: scan}, pe, lanes, pace, is_max))


def _lanes(results: int, clocks: int, multiple: int) -> int:
    """The fewest lanes that carry some results away in some clocks, or 0."""
    least = ceil_div(results, clocks)
    return next((n for n in divisors(multiple) if n >= least), 0) if multiple else least


def _taps(window: Window) -> list[tuple[int, int]]:
    height, width = window.kernel
    return list(dict.fromkeys([(1, 1), (height, 1), (height, width)]))


def _scans(flow: Flow, window: Window, blocks: int) -> list[Scan]:
    """A source's scans, from the narrowest to the widest."""
    words = Scan(flow, window, blocks, 1).source_words
    small = range(1, isqrt(words) + 2)
    packs = {ceil_div(words, n) for n in (*small, *(ceil_div(words, pack) for pack in small))}
    scans = [Scan(flow, window, blocks, pack) for pack in sorted(packs)]
    return scans + [Scan(flow, window, blocks, words, taps) for taps in _taps(window)[1:]]


def _sliding(scan: Scan) -> Scan:
    sliding = replace(scan, slides=True)
    return sliding if scan.taps[1] > 1 and scan.window.stride[1] == 1 and sliding.lag >= 0 else scan


def _variants(sweep: _S) -> Iterator[_S]:
    """The sweep as it is, and sliding if it takes a window per clock, where fast enough."""
    variants = [sweep]
    if sweep.counts[:3] == (1, 1, 1):
        scans = {name: _sliding(scan) for name, scan in sweep.scans.items()}
        if any(scan.slides for scan in scans.values()):
            variants.append(replace(sweep, scans=scans))
    return (variant for variant in variants if variant.busy <= sweep.pace.interval)
