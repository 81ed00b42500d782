"""Small edits of a flat module in Yosys's JSON, where a net is a number and a constant is text."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from .router import Primitive


def fresh_nets(module: dict[str, Any]) -> Iterator[int]:
    """Numbers that no net of the module has."""
    nets = [bits for cell in module["cells"].values() for bits in cell["connections"].values()]
    nets += [named["bits"] for kind in ("ports", "netnames") for named in module[kind].values()]
    numbers = (bit for bits in nets for bit in bits if isinstance(bit, int))
    return itertools.count(max(numbers, default=1) + 1)


def json_cell(primitive: Primitive, nets: Mapping[str, int | str]) -> dict[str, Any]:
    """A primitive whose ports have one bit each, on the `nets` that its ports name."""
    sides = {"input": primitive.inputs, "output": primitive.outputs}
    return {
        "type": primitive.kind,
        "parameters": dict(primitive.parameters),
        "port_directions": {port: side for side, ports in sides.items() for port in ports},
        "connections": {
            port: [nets[net] if isinstance(net, str) else str(net)]
            for ports in sides.values()
            for port, net in ports.items()
        },
    }
