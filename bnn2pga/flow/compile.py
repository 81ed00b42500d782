"""From a network and the hardware options to a component, and its manifest."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import msgspec
from amaranth.lib import wiring

from bnn2pga.errors import InputError
from bnn2pga.gateware.array import Array, CombArray
from bnn2pga.gateware.core import Core
from bnn2pga.gateware.narrow import with_stream_width
from bnn2pga.gateware.top import AxiTop
from bnn2pga.gateware.tree import CombTree, Tree
from bnn2pga.gateware.verilog import to_verilog
from bnn2pga.network import Network
from bnn2pga.targets import DEVICES
from bnn2pga.tools.design import CERTIFICATE, MANIFEST, Design
from bnn2pga.tools.manifest import Manifest

from .fit import candidates
from .options import Hardware
from .prices import Cost


@dataclass(frozen=True)
class _Recipe:
    """All that decides the hardware. The manifest keeps it, so the component can be rebuilt."""

    hardware: Hardware
    reserve: Cost  # of the device, for what surrounds the core
    rank: int = 0  # among the candidates of the automatic fit


@dataclass(frozen=True)
class Circuit:
    """A network as hardware. `core` is the architecture's component; `top` has the final ports."""

    manifest: Manifest
    core: Any
    top: wiring.Component

    def files(self) -> dict[str, str]:
        """The Verilog, and what only this architecture writes beside it."""
        name = self.manifest.top
        files = {f"{name}.v": to_verilog(self.top, name)}
        files |= {f"{name}_{file}": text for file, text in getattr(self.core, "files", {}).items()}
        # A core behind narrower ports holds the one that the certificate describes.
        inner = getattr(self.core, "core", self.core)
        if hasattr(inner, "certificate"):
            files[CERTIFICATE] = msgspec.json.encode(inner.certificate()).decode() + "\n"
        return files


def circuits(network: Network, hardware: Hardware, reserve: Cost) -> Iterator[Circuit]:
    """The circuits that suit the options, best first. Only the automatic fit gives several."""
    if not _is_fitted(hardware):
        arch = hardware.arch or ("array" if hardware.reloadable else "tree")
        yield _circuit(arch, _unrolled(network, arch, hardware), _Recipe(hardware, reserve))
        return
    for rank, candidate in enumerate(candidates(network, hardware, reserve)):
        yield _circuit(candidate.arch, candidate.build(), _Recipe(hardware, reserve, rank))


def rebuild(design: Design) -> Circuit:
    """The circuit that a folder was compiled from."""
    damaged = InputError(
        f"{design.folder / MANIFEST}: `details.recipe` is damaged; compile the model again"
    )
    try:
        recipe = msgspec.convert(design.manifest.details.get("recipe"), _Recipe)
    except msgspec.ValidationError:
        raise damaged from None
    found = circuits(design.network, recipe.hardware, recipe.reserve)
    if circuit := next(islice(found, max(recipe.rank, 0), None), None):
        return circuit
    raise damaged


def _is_fitted(hardware: Hardware) -> bool:
    if hardware.arch or hardware.reloadable or hardware.interface == "comb":
        return hardware.arch == "folded"
    return hardware.target in DEVICES or hardware.interval is not None


def _unrolled(network: Network, arch: str, hardware: Hardware) -> Any:
    target, effort = hardware.target, hardware.effort
    if hardware.interface == "comb":
        if arch == "array":
            return CombArray(network)
        return CombTree(network, target=target, effort=effort)
    core: Core
    if arch == "array":
        core = Array(network, reloadable=hardware.reloadable)
    else:
        core = Tree(network, target=target, clock=hardware.clock, effort=effort)
    if hardware.stream_width is not None:
        core = with_stream_width(core, hardware.stream_width)
    if hardware.interval is not None and core.interval > hardware.interval:
        raise InputError(
            f"with --stream-width {hardware.stream_width} a row takes {core.interval} clocks, more "
            f"than --interval {hardware.interval}; widen the stream or raise the interval"
        )
    return core


def _circuit(arch: str, core: Any, recipe: _Recipe) -> Circuit:
    hardware, is_stream = recipe.hardware, isinstance(core, Core)
    below_top = "core." if is_stream else ""
    manifest = Manifest(
        top=hardware.name,
        arch=arch,
        interface=hardware.interface,
        target=hardware.target,
        latency=int(core.latency) if is_stream else 0,
        interval=int(core.interval) if is_stream else 1,
        input=core.inputs,
        output=core.outputs,
        framed=is_stream and core.framed,
        clock_mhz=hardware.clock,
        reloadable=hardware.reloadable,
        probes=[vars(probe) | {"net": below_top + probe.net} for probe in core.probes],
        details=getattr(core, "details", {}) | {"recipe": asdict(recipe)},
    )
    return Circuit(manifest, core, AxiTop(core) if is_stream else core)
