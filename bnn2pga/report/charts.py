"""The bars of the charts of area, pipeline and bands."""

from dataclasses import dataclass

from bnn2pga.design.wrappers import WindowWrapper
from bnn2pga.network import Network
from bnn2pga.network.bands import filter_bands
from bnn2pga.results.findings import Findings
from bnn2pga.results.result import counted, portion
from bnn2pga.tools.design import Design

_MOST_BARS = 40  # a choice, for the page's length


@dataclass(frozen=True)
class Bar:
    """It spans `start` to `end`, as shares of the chart's width."""

    name: str
    start: float
    end: float
    text: str


def area(design: Design, found: Findings) -> list[Bar]:
    """Cells by node: after synthesis where that has run, else as the compiler counts them."""
    details = design.manifest.details
    sizes = {name: node.area for name, node in details.nodes.items()}
    sizes |= {name: grid.rows * grid.columns for name, grid in details.grids.items()}
    sizes = {name: size for name, size in sizes.items() if size}
    if found.synth:
        sizes = dict.fromkeys(design.network.layers, 0) | found.synth.layers
    total = sum(sizes.values())
    largest = set(sorted(sizes, key=sizes.__getitem__)[-_MOST_BARS:])
    bars = [(name, size) for name, size in sizes.items() if name in largest]
    rest = total - sum(size for _, size in bars)
    if rest:
        bars.append((f"{len(sizes) - len(bars):,} smaller nodes", rest))
    widest = max([1, *(size for _, size in bars)])

    def text(size: int) -> str:
        return f"{size:,} · {portion(size / total)}" if size else "none of its own"

    return [Bar(name, 0, size / widest, text(size)) for name, size in bars]


def pipeline(design: Design, found: Findings) -> list[Bar]:
    """When each node works on an input; for `folded`, for how much of the interval."""
    manifest = design.manifest
    network = design.network
    if manifest.interface == "comb":
        return []
    if manifest.arch == "folded":
        busy = {name: node.busy_clocks for name, node in design.manifest.details.nodes.items()}
        bars = [
            Bar(name, 0, min(1, clocks / manifest.interval), counted(clocks, "clock"))
            for name, clocks in busy.items()
            if clocks
        ]
        return bars[:_MOST_BARS]
    if isinstance(manifest.outer, WindowWrapper):  # each core of a chain keeps its own time
        return []
    delays = {probe.node: probe.delay for probe in manifest.probes}
    ready: dict[str, int] = {}
    spans = []
    for name in network:
        start = max((ready[source] for source in network.sources(name)), default=0)
        ready[name] = max(start, delays.get(name, 0))
        if name in delays:
            spans.append((name, start, ready[name]))
    last = max(ready.values())
    spans = spans[:_MOST_BARS]
    if manifest.latency > last:
        spans.append(("(ports)", last, manifest.latency))
    whole = max(1, last, manifest.latency)
    return [Bar(name, start / whole, end / whole, _span(start, end)) for name, start, end in spans]


def bands(network: Network) -> list[Bar]:
    """The bands of a signal's front end, on a scale from 0 to half the sample rate."""
    sample_rate = next(iter(network.inputs.values())).sample_rate
    return [
        Bar(str(number), 2 * band.low, 2 * band.high, band.text(sample_rate))
        for number, band in enumerate(filter_bands(network), 1)
    ]


def _span(start: int, end: int) -> str:
    if end == start:
        return "no register"
    return f"clock {end:,}" if end == start + 1 else f"clocks {start + 1:,} to {end:,}"
