"""What `explore` found."""

from dataclasses import dataclass

from bnn2pga.targets import area_unit

from .result import Count, Result, columns


@dataclass(frozen=True)
class DesignPoint:
    """A design's estimates. `interval` and `latency` are in clocks; `options` build it.

    `rows_per_second` holds at the clock that it is pipelined for. It fits each of the `devices`.
    """

    arch: str
    target: str
    interval: Count
    latency: Count
    clock_mhz: float
    rows_per_second: float
    cells: Count
    block_rams: Count
    dsps: Count
    devices: list[str]
    options: str
    large_rams: Count = 0


@dataclass(frozen=True)
class Explored(Result):
    """For each target, the `designs` from the fastest to the smallest."""

    designs: list[DesignPoint]

    def lines(self) -> list[str]:
        units = dict.fromkeys(area_unit(point.target) for point in self.designs)
        area = " or ".join(units).capitalize()
        head = ["Interval", "Rows/s", "Latency", area, "Block RAMs", "Fits", "Options"]
        designs = [_texts(point) for point in self.designs]
        note = "These are estimates. Interval and latency are in clocks."
        return [*columns([head, *designs]), note, "Next: bnn2pga build MODEL OPTIONS"]


def _texts(point: DesignPoint) -> list[str]:
    """A design's line in the listing."""
    blocks = f"{point.block_rams:,}"
    if point.large_rams:
        blocks += f" + {point.large_rams} large"
    if point.dsps:
        blocks += f" + {point.dsps} DSPs"
    return [
        f"{point.interval:,}",
        f"{point.rows_per_second:,.0f}",
        f"{point.latency:,}",
        f"{point.cells:,}",
        blocks,
        _devices(point.devices),
        point.options,
    ]


def _devices(names: list[str]) -> str:
    if len(names) > 2:
        return f"{names[0]} and {len(names) - 1} more"
    return ", ".join(names) or "-"
