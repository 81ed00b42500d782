"""What synthesis, routing and a board's build found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from bnn2pga.files import command_line
from bnn2pga.targets import SUGGESTED, family_for

from .result import Count, Result, columns, counted, portion


class Resource(TypedDict):
    """One kind of a device's parts."""

    used: Count
    available: Count


@dataclass(frozen=True)
class Hop:
    """A stretch of the critical path within one node, and the net where it ends."""

    node: str
    net: str
    delay_ns: float


@dataclass(frozen=True)
class Synthesized(Result):
    """`fits` is None without a device. `layers` shares the `cells` among the network's nodes.

    `routed` says that routing was tried. `clock_mhz` is the clock that was asked for, and
    `rows_per_second` the rate at `fmax_mhz`. `problem` says why the command exits 1, and `cause`
    says the same without the way out. Standard cells count in gate equivalents, and have an area
    where they are those of a `library`, which is a file's name.
    """

    target: str
    cells: Count
    flip_flops: Count
    block_rams: Count
    primitives: dict[str, Count]
    layers: dict[str, Count]
    device: str | None = None
    fits: bool | None = None
    resources: dict[str, Resource] = field(default_factory=dict)
    routed: bool = False
    dsps: Count = 0
    large_rams: Count = 0
    clock_mhz: float | None = None
    fmax_mhz: float | None = None
    rows_per_second: Count | None = None
    critical_path: list[Hop] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    cause: str | None = field(default=None, repr=False)
    library: str | None = None
    area_um2: float | None = None

    def __post_init__(self) -> None:
        family_for(self.target)

    @property
    def ok(self) -> bool:
        return self.problem is None

    @property
    def shares(self) -> dict[str, float]:
        """How much of each of the device's resources is used."""
        return {name: r["used"] / max(1, r["available"]) for name, r in self.resources.items()}

    def summary(self) -> list[str]:
        parts = [
            counted(self.cells, family_for(self.target).cell_name),
            counted(self.flip_flops, "flip-flop"),
        ]
        blocks = {
            "block RAM": self.block_rams,
            "large RAM": self.large_rams,
            "DSP block": self.dsps,
        }
        parts += [counted(count, block) for block, count in blocks.items() if count]
        lines = [f"Synthesized for {self.target}: {', '.join(parts)}."]
        if self.area_um2 is not None:
            area = f"{self.area_um2:,.0f} µm²"
            lines.append(f"The cells of {self.library} take {area}, before layout.")
        if self.fits:
            use = ", ".join(f"{portion(x)} of the {name}" for name, x in self.shares.items() if x)
            lines.append(f"Fits {self.device}: {use}." if use else f"Fits {self.device}.")
        if self.fmax_mhz is not None:
            rate = f"{self.rows_per_second:,} rows per second"
            lines.append(f"Routed on {self.device}: Fmax {self.fmax_mhz:g} MHz, {rate}.")
        lines += self.notes
        if self.problem:
            lines.append(f"FAILED: {self.problem}")
        return lines

    def lines(self) -> list[str]:
        layers = [["", node, f"{cells:,}"] for node, cells in self.layers.items()]
        path = [["", f"{hop.delay_ns:5.2f} ns", hop.node, hop.net] for hop in self.critical_path]
        return [
            *(["Cells by layer, estimated:", *columns(layers)] if layers else []),
            *(["Critical path:", *columns(path)] if path else []),
            *self.summary(),
        ]


@dataclass(frozen=True)
class Flashable(Result):
    """A bitstream for a board, or the `problem` that left none; `cause` lacks the way out.

    `flash` is the command that loads it, and `flash_here` the same from inside the folder. The
    figures include the board's wrapper. Where another tool must finish the work, there is no
    bitstream but a `project`, which is its main file, and the command to `finish` it.
    """

    board: str
    device: str | None = None
    bitstream: Path | None = None
    flash: str | None = None
    flash_here: str | None = None
    project: Path | None = None
    finish: str | None = None
    clock_mhz: float | None = None
    fmax_mhz: float | None = None
    cells: Count | None = None
    block_rams: Count | None = None
    notes: list[str] = field(default_factory=list)
    fits: bool = True
    problem: str | None = None
    cause: str | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.problem is None

    def lines(self) -> list[str]:
        if self.problem:
            return [f"FAILED: {self.problem}"]
        if self.project:
            return [f"Wrote {self.project} for {self.board}.", *self.notes]
        clock = f"clocked at {self.clock_mhz:g} MHz (Fmax {self.fmax_mhz:g} MHz)"
        return [f"Wrote {self.bitstream} for {self.board}, {clock}.", *self.notes]


def route_command(folder: Path, target: str, synthesized: str | None = None) -> str | None:
    """The command that routes a folder compiled for `target`, unless only a vendor's tool can.

    It stays with the target that the folder was last `synthesized` for, if that can be routed.
    """
    if family_for(target).vendor_tool:
        return None
    candidates = (synthesized, target, SUGGESTED.name)
    routable = next(name for name in candidates if name and family_for(name).router)
    options = [] if routable == target else ["--target", routable]
    return command_line(["bnn2pga", "synth", folder, "--route", *options])
