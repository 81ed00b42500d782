"""Synthesis with Yosys, and the count of what it gives."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from bnn2pga import progress
from bnn2pga.targets import family_of
from bnn2pga.tools.run import Files, run, workspace

from .nextpnr import NETLIST, packed_cells


@dataclass(frozen=True)
class _Recipe:
    """A Yosys script, with its labels just before and after the mapping of memories.

    `repairs` run just before that mapping.
    """

    command: str
    memories: str
    logic: str
    repairs: tuple[str, ...] = ()

    def steps(self, top: str, map_memories: bool) -> list[str]:
        # Each stops before `check`, whose `autoname` can take longer than all the rest.
        part = f"{self.command} -top {top} -run"
        if not map_memories:
            return [f"{part} :{self.memories}", f"{part} {self.logic}:check"]
        return [f"{part} :{self.memories}", *self.repairs, f"{part} {self.memories}:check"]


_DEFINED_BLOCK_RAMS = (
    "# Yosys 0.71 reorders a block RAM's contents with XORs, in which undefined bits spoil others.",
    "memory_libmap -lib +/ice40/brams.txt",
    "setundef -zero -params t:$__ICE40_RAM4K_",
)
_RECIPES = {
    "ice40": _Recipe("synth_ice40", "map_ram", "map_gates", _DEFINED_BLOCK_RAMS),
    "ecp5": _Recipe("synth_ecp5 -nowidelut -nodsp", "map_ram", "map_gates"),
    "xc7": _Recipe(
        "synth_xilinx -flatten -noiopad -noclkbuf -nodsp -nowidelut -abc9", "map_memory", "fine"
    ),
}
LOOKUP_TABLE = re.compile(r"SB_LUT4|LUT|INV|SRL|\$lut")
_FLIP_FLOP = re.compile(r"SB_DFF|TRELLIS_FF|FD[RSCP]E|\$_.*DFF")
_BLOCK_RAM = re.compile(r"SB_RAM|DP16KD|PDPW16KD|RAMB|\$mem")
_MEMORY = re.compile(r"DP16KD|PDPW16KD|RAM(?!32M$)")  # those that are not simulated as mapped
_LOGIC_WORDS = 16  # `generic` builds a memory of up to this many words from logic


@dataclass(frozen=True)
class Synthesis:
    """`netlist` is Yosys's JSON of the flat top module, and `module` that module, parsed."""

    family: str
    script: str
    log: str
    netlist: bytes
    module: dict[str, Any]

    @property
    def files(self) -> dict[str, bytes | str]:
        return {"synth.ys": self.script, "synth.log": self.log, NETLIST: self.netlist}

    @property
    def primitives(self) -> dict[str, int]:
        return dict(sorted(Counter(c["type"] for c in self.module["cells"].values()).items()))

    @property
    def flip_flops(self) -> int:
        return self._count(_FLIP_FLOP)

    @property
    def block_rams(self) -> int:
        return self._count(_BLOCK_RAM)

    @property
    def can_be_simulated(self) -> bool:
        return not self._count(_MEMORY)

    def logic_cells(self) -> int:
        """nextpnr's count after packing, which pays for carry chains; elsewhere Yosys's LUTs."""
        if self.family in ("ice40", "ecp5"):
            return packed_cells(self.netlist, self.family)
        return max(self._count(LOOKUP_TABLE), 4 * self.primitives.get("CARRY4", 0))

    def _count(self, kinds: re.Pattern[str]) -> int:
        return sum(count for kind, count in self.primitives.items() if kinds.match(kind))


def synthesize(sources: Files, top: str, target: str, *, map_memories: bool = True) -> Synthesis:
    """Map Verilog files to a family's primitives; `generic` gives LUT4s and whole memories."""
    family = family_of(target)
    if family == "generic":
        steps = [
            f"synth -flatten -top {top} -run :fine",
            f"memory_map t:$mem_v2 r:SIZE<={_LOGIC_WORDS} %i",
            "techmap",
            "opt -fast",
            "abc -lut 4 -script +strash;if",
            "opt_clean",
        ]
    else:
        steps = _RECIPES[family].steps(top, map_memories)
    lines = [
        f"read_verilog -sv {' '.join(sources)}",
        "# ABC's closing self-check is a SAT call that does not finish on shared adder graphs.",
        "scratchpad -set abc9.verify 0",
        *steps,
        "setattr -mod -unset keep_hierarchy",
        "setattr -unset keep_hierarchy",
        "flatten",
        "delete t:$scopeinfo",
        f"select {top}",
        "stat",
        f"write_json -selected {NETLIST}",
    ]
    script = "\n".join(lines) + "\n"
    with progress.step(f"Synthesizing for {family}"):
        with workspace({**sources, "synth.ys": script}) as folder:
            run("yosys", ["-q", "-l", "synth.log", "synth.ys"], folder)
            log = (folder / "synth.log").read_text("utf-8", "replace")
            netlist = (folder / NETLIST).read_bytes()
    return Synthesis(family, script, log, netlist, msgspec.json.decode(netlist)["modules"][top])
