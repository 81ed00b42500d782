"""nextpnr 0.11 can route for ever where one net drives both carry pins of an iCE40 logic cell.

Our adders avoid that. Synthesis can still bring it about, by merging two nets that are equal.
"""

from typing import Any

from ..netlist import fresh_nets, json_cell
from ..router import Primitive

_BUFFER = Primitive(
    "SB_LUT4",
    {"LUT_INIT": f"{0xAAAA:016b}"},
    {"I0": "net", "I1": 0, "I2": 0, "I3": 0},
    {"O": "twin"},
)


def separate_twin_pins(module: dict[str, Any]) -> None:
    """Feed the second of such pins through a buffer, in Yosys's JSON of a flat module."""
    cells = module["cells"]
    fresh = fresh_nets(module)
    twins: dict[int, int] = {}
    # The LUT must follow its carry, or the two no longer share a cell.
    for kind, first, second in (("SB_CARRY", "I0", "I1"), ("SB_LUT4", "I1", "I2")):
        for pins in [cell["connections"] for cell in cells.values() if cell["type"] == kind]:
            (net,) = pins.get(first) or ["0"]
            if isinstance(net, int) and pins.get(second) == [net]:
                pins[second] = [twins.setdefault(net, next(fresh))]
    for net, twin in twins.items():
        module["netnames"][f"twin{twin}"] = {"bits": [twin]}
        cells[f"$twin{twin}"] = json_cell(_BUFFER, {"net": net, "twin": twin})
