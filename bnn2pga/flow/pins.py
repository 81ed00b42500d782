"""Pin constraints for nextpnr."""

from collections.abc import Mapping

import msgspec

from bnn2pga.errors import InputError
from bnn2pga.targets import Device, Pin, router_for
from bnn2pga.tools.run import complaint, run, workspace

from .boards import Board
from .nextpnr import NETLIST


def constraints(device: Device, pins: Mapping[str, Pin]) -> dict[str, str]:
    """The file that puts each port bit on its pin."""
    router = router_for(device.name)
    lines = (line for port, pin in pins.items() for line in router.constrain(port, pin))
    return {router.pin_file: "\n".join(lines) + "\n"}


def check_pins(board: Board) -> None:
    """Have nextpnr look up the package and the pins, which takes seconds where a build is long."""
    pins = {f"pin_{pin.name}": pin for pin in board.pins}
    nets = {port: {"bits": [net]} for net, port in enumerate(pins, 2)}
    ports = {port: {"direction": "input", **bits} for port, bits in nets.items()}
    module = {"attributes": {"top": 1}, "ports": ports, "cells": {}, "netnames": nets}
    device, router = board.device, router_for(board.device.name)
    files = constraints(device, pins)
    arguments = [*device.filled_in(router.selecting), *router.pinning]
    arguments += ["--json", NETLIST, "--pack-only"]
    with workspace({NETLIST: msgspec.json.encode({"modules": {"top": module}}), **files}) as folder:
        result = run(router.nextpnr.name, arguments, folder, check=False)
    if result.returncode:
        reason = complaint(result).splitlines()[0].removeprefix("ERROR: ").rstrip(".")
        raise InputError(
            f"{board.name}: nextpnr does not accept it for {device.name}: {reason}; "
            "compare the package and the pins with the board's schematic"
        )
