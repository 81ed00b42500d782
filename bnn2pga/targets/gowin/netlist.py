"""What nextpnr needs of a Gowin netlist beyond what synthesis gives."""

from collections.abc import Iterator
from typing import Any

from ..device import Device
from ..netlist import fresh_nets, json_cell
from ..router import Primitive

_PADS = {
    "input": Primitive("IBUF", {}, {"I": "pin"}, {"O": "net"}),
    "output": Primitive("OBUF", {}, {"I": "net"}, {"O": "pin"}),
}
_BUFFER = Primitive("LUT1", {"INIT": "10"}, {"I0": "before"}, {"F": "after"})
_BUFFERS = 2  # with their wires, these take longer than that hold time


def prepare(module: dict[str, Any], device: Device) -> None:
    """Ready a flat module in Yosys's JSON."""
    fresh = fresh_nets(module)
    _add_pads(module, fresh)
    if device.die.startswith("GW2A"):
        _delay_addresses(module, fresh)


def _delay_addresses(module: dict[str, Any], fresh: Iterator[int]) -> None:
    """nextpnr 0.11 counts the hold time of a block RAM's second address four times, as 0.9 ns.

    On the GW2A a nearby flip-flop is quicker than that, so these pins get buffers. It also joins
    them to the one address of a single-port RAM.
    """
    cells = list(module["cells"].values())
    constants = (cell["connections"].values() for cell in cells if cell["type"] in ("VCC", "GND"))
    delayed: dict[int, int] = {net: net for ports in constants for (net,) in ports}
    for cell in cells:
        address = cell["connections"].get("ADB") or cell["connections"].get("AD", [])
        for place, net in enumerate(address):
            if isinstance(net, int) and net not in delayed:
                delayed[net] = net
                for _ in range(_BUFFERS):
                    nets = {"before": delayed[net], "after": next(fresh)}
                    module["cells"][f"$hold{nets['after']}"] = json_cell(_BUFFER, nets)
                    delayed[net] = nets["after"]
            address[place] = delayed.get(net, net)


def _add_pads(module: dict[str, Any], fresh: Iterator[int]) -> None:
    for name, port in module["ports"].items():
        nets, port["bits"] = port["bits"], [next(fresh) for _ in port["bits"]]
        module["netnames"][f"{name}_pad"] = {"bits": nets}
        module["netnames"][name] = {"bits": port["bits"]}
        for net, pin in zip(nets, port["bits"], strict=True):
            pad = json_cell(_PADS[port["direction"]], {"net": net, "pin": pin})
            module["cells"][f"$pad{pin}"] = pad
