"""`synth`: cell counts from Yosys, and fit and Fmax from nextpnr."""

from dataclasses import dataclass, field, replace

from bnn2pga.errors import FitError, InputError
from bnn2pga.flow.origins import Origins
from bnn2pga.flow.route import Hop, route
from bnn2pga.flow.synth import Synthesis, synthesize
from bnn2pga.options import verb
from bnn2pga.options.verbs import SynthOptions
from bnn2pga.targets import DEVICES, Device, devices_of, family_of
from bnn2pga.tools.design import Design
from bnn2pga.tools.manifest import Manifest

from .output import Output, opened
from .result import Result, columns, counted

_ROOM = 0.9  # of a device's cells, where we pick the device: a fuller one may not route


@dataclass(frozen=True)
class Synthesized(Result):
    """`fits` is None without a device. `layers` shares the `cells` among the network's nodes.

    `clock_mhz` is the clock that was asked for, and `rows_per_second` the rate at `fmax_mhz`.
    `problem` says why the command exits 1.
    """

    synthesis: Synthesis = field(repr=False)
    target: str
    cells: int
    flip_flops: int
    block_rams: int
    primitives: dict[str, int]
    layers: dict[str, int]
    device: str | None = None
    fits: bool | None = None
    resources: dict[str, dict[str, int]] = field(default_factory=dict)
    clock_mhz: float | None = None
    fmax_mhz: float | None = None
    rows_per_second: int | None = None
    critical_path: list[Hop] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    @property
    def ok(self) -> bool:
        return self.problem is None

    def summary(self) -> list[str]:
        cells = counted(self.cells, "LUT4" if self.target == "generic" else "logic cell")
        memories = f", {counted(self.block_rams, 'block RAM')}" if self.block_rams else ""
        flip_flops = counted(self.flip_flops, "flip-flop")
        lines = [f"Synthesized for {self.target}: {cells}, {flip_flops}{memories}."]
        if self.fits:
            use = [(name, r["used"] / r["available"]) for name, r in self.resources.items()]
            shares = ", ".join(f"{_percent(share)} of the {name}" for name, share in use if share)
            lines.append(f"Fits {self.device}{': ' * bool(shares)}{shares}.")
        if self.fmax_mhz is not None:
            rate = f"{self.rows_per_second:,} rows per second"
            lines.append(f"Routed on {self.device}: Fmax {self.fmax_mhz:g} MHz, {rate}.")
        return [*lines, *self.notes, *([f"FAILED: {self.problem}"] if self.problem else [])]

    def lines(self) -> list[str]:
        layers = [["", node, f"{cells:,}"] for node, cells in self.layers.items()]
        path = [["", f"{hop.delay_ns:5.2f} ns", hop.node, hop.net] for hop in self.critical_path]
        return [
            *(["Cells by layer, estimated:", *columns(layers)] if layers else []),
            *(["Critical path:", *columns(path)] if path else []),
            *self.summary(),
        ]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


@verb(SynthOptions)
def synth(options: SynthOptions) -> Synthesized:
    """Synthesize the Verilog in `folder`, and with `route` also place, route and time it.

    `target` replaces the one that it was compiled for, where the Verilog allows that.
    """
    with opened(options.folder) as output:
        return synth_in(output, options.route, options.target)


def synth_in(output: Output, routed: bool, target: str | None = None) -> Synthesized:
    design = output.design
    target = _checked_target(design, target or design.manifest.target, routed)
    synthesis = synthesize_design(design, target)
    cells, origins = synthesis.logic_cells(), Origins(synthesis.module, design)
    result = Synthesized(
        synthesis,
        target,
        cells,
        synthesis.flip_flops,
        synthesis.block_rams,
        synthesis.primitives,
        origins.area(cells),
        clock_mhz=design.manifest.clock_mhz,
    )
    files = synthesis.files
    if target in DEVICES or routed:
        device = DEVICES.get(target) or _pick_device(result)
        result = _on_device(result, device, design.manifest)
        if routed and result.fits:
            result, log = _routed(result, origins, device, design.manifest)
            files["route.log"] = log
    output.record("synth", result.as_json(), files, outdates="netlist")
    return result


def synthesize_design(design: Design, target: str, *, map_memories: bool = True) -> Synthesis:
    sources = {design.verilog.name: design.verilog.read_bytes()}
    return synthesize(sources, design.manifest.top, target, map_memories=map_memories)


def _checked_target(design: Design, target: str, routed: bool) -> str:
    family, own = family_of(target), design.manifest.family
    if own not in ("generic", family):
        raise InputError(
            f"{design.verilog} was compiled for {own}, not {family}; "
            f"compile the model again with --target {target}"
        )
    if routed and not devices_of(family):
        way_out = "give one with --target" if own == "generic" else "route it in Vivado"
        raise InputError(f"--route needs an iCE40 or ECP5 target, not {target}; {way_out}")
    return target


def _resources(result: Synthesized, device: Device) -> dict[str, dict[str, int]]:
    return {
        "logic cells": {"used": result.cells, "available": device.cells},
        "flip-flops": {"used": result.flip_flops, "available": device.cells},
        "block RAMs": {"used": result.block_rams, "available": device.block_rams},
    }


def _holders(result: Synthesized, devices: list[Device], room: float = 1) -> list[Device]:
    return [
        device
        for device in devices
        if max(result.cells, result.flip_flops) <= room * device.cells
        and result.block_rams <= device.block_rams
    ]


def _pick_device(result: Synthesized) -> Device:
    """The family's smallest device with room for the design, else its largest."""
    devices = devices_of(result.synthesis.family)
    return (_holders(result, devices, _ROOM) or devices[-1:])[0]


def _smaller(manifest: Manifest, device: Device) -> str:
    """How to get a smaller design."""
    if manifest.arch == "folded":
        return f"compile with an --interval above {manifest.interval}"
    return f"compile with --arch folded --target {device.name}"


def _on_device(result: Synthesized, device: Device, manifest: Manifest) -> Synthesized:
    resources, problem = _resources(result, device), None
    short = [
        f"{use['used']:,} {name}, {use['used'] - use['available']:,} more than there are"
        for name, use in resources.items()
        if use["used"] > use["available"]
    ]
    if short:
        larger = _holders(result, devices_of(device.family))
        other = f"{larger[0].name} would hold it, or " if larger else ""
        problem = (
            f"the design does not fit {device.name}: it needs {' and '.join(short)}; {other}"
            f"{_smaller(manifest, device)}"
        )
    return replace(result, device=device.name, fits=not short, resources=resources, problem=problem)


def _routed(
    result: Synthesized, origins: Origins, device: Device, manifest: Manifest
) -> tuple[Synthesized, str]:
    clock = result.clock_mhz
    try:
        timing = route(result.synthesis.module, origins, result.cells, device, manifest)
    except FitError as error:
        problem = f"{error}; take a larger device, or {_smaller(manifest, device)}"
        return replace(result, fits=False, problem=problem), str(error)
    result = replace(result, fmax_mhz=timing.fmax_mhz, critical_path=timing.critical_path)
    if timing.fmax_mhz:
        result = replace(result, rows_per_second=round(timing.fmax_mhz * 1e6 / manifest.interval))
    if not timing.ports_timed:
        note = "The device has no room for registers at the ports, so their paths are not timed."
        result = replace(result, notes=[note])
    elif not timing.fmax_mhz:
        result = replace(result, notes=["It is routed, and has no path to time."])
    if clock and timing.fmax_mhz and timing.fmax_mhz < clock:
        problem = (
            f"the design reaches {timing.fmax_mhz:g} MHz on {device.name}, short of --clock "
            f"{clock:g}; clock it no faster than that, or lower --clock"
        )
        result = replace(result, problem=problem)
    return result, timing.log
