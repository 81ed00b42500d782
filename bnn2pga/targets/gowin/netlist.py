"""What nextpnr needs of a Gowin netlist beyond what synthesis gives."""

from typing import Any

from ..netlist import fresh_nets, json_cell
from ..router import Primitive

_PADS = {
    "input": Primitive("IBUF", {}, {"I": "pin"}, {"O": "net"}),
    "output": Primitive("OBUF", {}, {"I": "net"}, {"O": "pin"}),
}


def prepare(module: dict[str, Any]) -> None:
    """Give each port its buffer, in Yosys's JSON of a flat module."""
    fresh = fresh_nets(module)
    for name, port in module["ports"].items():
        nets, port["bits"] = port["bits"], [next(fresh) for _ in port["bits"]]
        module["netnames"][f"{name}_pad"] = {"bits": nets}
        module["netnames"][name] = {"bits": port["bits"]}
        for net, pin in zip(nets, port["bits"], strict=True):
            pad = json_cell(_PADS[port["direction"]], {"net": net, "pin": pin})
            module["cells"][f"$pad{pin}"] = pad
