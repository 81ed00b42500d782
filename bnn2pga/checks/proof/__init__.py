"""Proof that the Verilog on disk equals the network. It shares no code with the compiler."""

from bnn2pga.results.proof import Proof
from bnn2pga.tools.design import NETWORK, Design
from bnn2pga.tools.netlist import NetlistError

from ..check import verify_design
from ..failure import Failure
from ..stimulus import EXHAUSTIVE_ROWS, input_count
from .exhaustive import is_small, prove_array
from .tree import prove_tree

__all__ = ["Proof", "prove_design"]

_OTHER_CODES = "Input codes that lie outside the manifest's `levels`."
_BEYOND = "The reading of the model into network.npz, synthesis, and timing."
_WAY_OUT = "`verify` simulates a sample of them; --arch tree has a proof at any size"


def prove_design(design: Design) -> Proof:
    """The most that can be shown of a design. A failed step is returned, not raised."""
    try:
        return _strongest(design)
    except (Failure, NetlistError) as error:
        failure = f"{design.verilog}: {error}"
        return Proof("failed", f"FAILED: the proof stops at {failure}.", failure=failure)


def _strongest(design: Design) -> Proof:
    manifest, network, file = design.manifest, design.network, design.verilog.name
    too_many = f"No proof that {file} equals {NETWORK}: it has too many inputs to try them all."
    results = f"The results, for any input: {_WAY_OUT}."
    if manifest.arch == "tree":
        return _proved(design, prove_tree(design))
    if manifest.arch == "array" and not manifest.reloadable:
        holds = prove_array(design)
        if is_small(network):
            return _proved(design, holds)
        return Proof("none", too_many, holds, [results])
    if input_count(network) > EXHAUSTIVE_ROWS or not is_small(network):
        return Proof("none", too_many, [], [results, "The handshake."])
    found = verify_design(design)
    if found.failure is not None:
        return Proof("failed", f"FAILED: {found.failure}", failure=found.failure)
    if not found.exhaustive:
        return Proof("none", too_many, [], [results, "The handshake."])
    return Proof(
        "partial",
        f"Tried every input: {file} equals {NETWORK} on all {found.own_rows:,}, in simulation. "
        "That is no proof, since the design keeps state between rows.",
        ["Each input gave the network's result, in one seeded order."],
        ["Other orders of rows, and other stalls and resets than the seeded ones of `verify`."],
    )


def _proved(design: Design, holds: list[str]) -> Proof:
    has_gaps = (design.network.input_levels != 1 << design.manifest.input.bits).any()
    headline = f"Proved: {design.verilog.name} equals {NETWORK} for every input."
    return Proof("proved", headline, holds, [_OTHER_CODES, _BEYOND] if has_gaps else [_BEYOND])
