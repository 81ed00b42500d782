"""Routes and times a core on its own, however many ports it has.

Only the clock gets a pin. Every other port bit gets a flip-flop, as in a design around the core, so
paths from and to the ports count too, and a combinational core has an Fmax.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from bnn2pga.targets import Device
from bnn2pga.tools.manifest import Manifest
from bnn2pga.tools.run import workspace

from .nextpnr import NETLIST, nextpnr, placer_arguments
from .origins import Origins

_UNPINNED = {"ice40": "--pcf-allow-unconstrained", "ecp5": "--lpf-allow-unconstrained"}
# The primitive, its clock and data pins, and its parameters.
_FLIP_FLOP = {
    "ice40": ("SB_DFF", "C", "D", {}),
    "ecp5": ("TRELLIS_FF", "CLK", "DI", {"CEMUX": "1 ", "GSR": "DISABLED"}),
}


@dataclass(frozen=True)
class Hop:
    """A stretch of the critical path within one node, and the net where it ends."""

    node: str
    net: str
    delay_ns: float


@dataclass(frozen=True)
class Timing:
    fmax_mhz: float | None
    critical_path: list[Hop]
    ports_timed: bool
    log: str


def route(
    module: dict[str, Any], origins: Origins, cells: int, device: Device, manifest: Manifest
) -> Timing:
    """Place and route a synthesized module of `cells` logic cells."""
    bits = _numbers(port["bits"] for port in module["ports"].values())
    # An iCE40 flip-flop takes a whole logic cell. With no room for them, the ports stay open.
    ports_timed = device.family != "ice40" or cells + len(bits) <= device.cells
    netlist = {"modules": {"top": _harness(module, device.family, ports_timed)}}
    with workspace({NETLIST: msgspec.json.encode(netlist)}) as folder:
        arguments = [_UNPINNED[device.family], *placer_arguments(manifest)]
        routing = nextpnr(folder, device, arguments, manifest.clock_mhz)
    return Timing(routing.fmax_mhz, _hops(routing.path, origins), ports_timed, routing.log)


def _harness(module: dict[str, Any], family: str, registers: bool) -> dict[str, Any]:
    """The module with `clk` as its only port, and each net named `bit` and its number."""
    used = _numbers(bits for c in module["cells"].values() for bits in c["connections"].values())
    ends = {
        direction: _numbers(
            p["bits"] for p in module["ports"].values() if p["direction"] == direction
        )
        for direction in ("input", "output")
    }
    nets = used | ends["input"] | ends["output"]
    fresh = itertools.count(max(nets, default=1) + 1)
    clock = module["ports"]["clk"]["bits"][0] if "clk" in module["ports"] else next(fresh)
    cells = dict(module["cells"])
    if registers:
        kind, clock_pin, data_pin, parameters = _FLIP_FLOP[family]
        # An input's register feeds itself: nextpnr times it without asking what it holds.
        pairs = [(bit, bit) for bit in sorted(ends["input"] & (used | ends["output"]) - {clock})]
        pairs += [(bit, next(fresh)) for bit in sorted(ends["output"])]
        for data, held in pairs:
            cells[f"$port{held}"] = {
                "type": kind,
                "parameters": parameters,
                "port_directions": {clock_pin: "input", data_pin: "input", "Q": "output"},
                "connections": {clock_pin: [clock], data_pin: [data], "Q": [held]},
            }
    return {
        "attributes": {"top": 1},
        "ports": {"clk": {"direction": "input", "bits": [clock]}},
        "cells": cells,
        "netnames": {f"bit{bit}": {"bits": [bit]} for bit in sorted(nets - {clock})},
    }


def _numbers(nets: Iterable[list[int | str]]) -> set[int]:
    """The nets among lists of bits, which also hold constants as text."""
    return {bit for bits in nets for bit in bits if isinstance(bit, int)}


def _hops(path: list[tuple[str, float]], origins: Origins) -> list[Hop]:
    """The path in stretches, each of which ends at a named net or where its node ends."""
    bits: list[tuple[int, float]] = []
    waiting = 0.0  # the delay of nets that nextpnr added
    for net, delay in path:
        waiting += delay
        if (number := net.removeprefix("bit").partition("$")[0]).isdigit():
            bits.append((int(number), waiting))
            waiting = 0.0
    hops, stretch = [], 0.0
    for (bit, delay), following in itertools.zip_longest(bits, bits[1:]):
        stretch += delay + waiting * (following is None)
        node, name = origins.node_of(bit), origins.name_of(bit)
        if name or following is None or origins.node_of(following[0]) != node:
            name = name or f"logic before {origins.name_after(bit) or 'a register'}"
            hops.append(Hop(node, name, round(stretch, 2)))
            stretch = 0.0
    return hops
