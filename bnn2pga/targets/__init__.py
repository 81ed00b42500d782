"""The families and devices that `--target` names.

Each family has a folder, whose `__init__.py` holds its `Family`. Outside this package only
`gateware.emit`, which writes cells as primitives, names a family. Nothing here builds hardware.
"""

from bnn2pga.errors import InputError

from .arc import Arc, Setup
from .asic import ASIC
from .blocks import BlockCell, ModeError, MultiplierBlock, Net, RamBlock, RamPort
from .board import NamedBoard
from .costs import BlockRam, CellCosts, GateCosts, InferredCosts
from .device import Device
from .ecp5 import ECP5
from .family import CellTypes, Family, StandardCells
from .generic import GENERIC
from .gowin import GOWIN
from .ice40 import ICE40
from .router import (
    ROUTED,
    BoardClock,
    BoardFlow,
    ClockSource,
    Pin,
    Primitive,
    Router,
    Tool,
    VendorProject,
)
from .xc7 import XC7

__all__ = [
    "ASIC",
    "BOARDS",
    "DEVICES",
    "FAMILIES",
    "GENERIC",
    "ROUTED",
    "SUGGESTED",
    "TARGETS",
    "TOOLS",
    "Arc",
    "BlockCell",
    "BlockRam",
    "BoardClock",
    "BoardFlow",
    "CellCosts",
    "CellTypes",
    "ClockSource",
    "Device",
    "Family",
    "GateCosts",
    "InferredCosts",
    "ModeError",
    "MultiplierBlock",
    "NamedBoard",
    "Net",
    "Pin",
    "Primitive",
    "RamBlock",
    "RamPort",
    "Router",
    "Setup",
    "StandardCells",
    "Tool",
    "VendorProject",
    "area_unit",
    "board_flow_for",
    "cell_costs_for",
    "family_for",
    "routable_titles",
    "router_for",
]

FAMILIES = {family.name: family for family in (GENERIC, ICE40, ECP5, XC7, GOWIN, ASIC)}
SUGGESTED = ECP5  # named in advice and examples: its devices hold the most
DEVICES = {device.name: device for family in FAMILIES.values() for device in family.devices}
BOARDS = {board.name: board for family in FAMILIES.values() for board in family.boards}
TARGETS = (*FAMILIES, *DEVICES)
_ROUTERS = [family.router for family in FAMILIES.values() if family.router]
TOOLS = {tool.name: tool for router in _ROUTERS for tool in (router.nextpnr, router.packer)}


def family_for(target: str) -> Family:
    """The family of a `--target`, which names a family or a device."""
    if target not in TARGETS:
        raise InputError(f"unknown --target {target!r}; choose one of {', '.join(TARGETS)}")
    return FAMILIES[DEVICES[target].family if target in DEVICES else target]


def area_unit(target: str) -> str:
    """What `--cells` counts on a target, in the plural."""
    return f"{ASIC.cell_name}s" if target == ASIC.name else "cells"


def cell_costs_for(target: str) -> CellCosts:
    """The costs on a `--target`: a device's own where it has them, else its family's."""
    device = DEVICES.get(target)
    return (device and device.cell_costs) or family_for(target).cell_costs


def routable_titles() -> str:
    """The families that nextpnr routes, for a message: "A, B or C"."""
    *first, last = (family.title for family in FAMILIES.values() if family.router)
    return f"{', '.join(first)} or {last}"


def board_flow_for(target: str) -> BoardFlow:
    """The pins and clocks of a device, or of a family that has devices."""
    return family_for(target).vendor_flow or router_for(target)


def router_for(target: str) -> Router:
    """The router of a device or a family that nextpnr routes."""
    router = family_for(target).router
    assert router, target
    return router
