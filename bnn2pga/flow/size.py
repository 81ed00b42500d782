"""The size of a network as a `tree`, the measure of a budget of cells."""

from bnn2pga.cells import lower
from bnn2pga.cells.schedule import register_count
from bnn2pga.gateware.tree import CombTree
from bnn2pga.gateware.tree.pipeline import TreePlan, plan_tree
from bnn2pga.gateware.verilog import to_verilog
from bnn2pga.network import Network
from bnn2pga.targets import cell_costs_for, family_for

from .synth import synthesize

TREE_SHARE = 0.9  # of a device's cells, the most for a tree: a fuller device may not route


def estimated_cells(network: Network, target: str) -> int:
    """The compiler's own count of the combinational design, which needs no tool."""
    return lower(network, target=target).cell_count


def pipelined_cells(tree: TreePlan, target: str) -> float:
    """What the tree takes of a device, whose logic cells each hold one flip-flop."""
    logic = tree.netlist.cell_count * cell_costs_for(target).pipelined_area
    return max(logic, register_count(tree.netlist, tree.schedules))


def synthesized_cells(network: Network, target: str) -> int:
    """The count that `synth` gives for `compile --interface comb`."""
    verilog = to_verilog(CombTree(plan_tree(network, target=target, comb=True)), "top")
    return synthesize({"top.v": verilog.encode()}, "top", family_for(target).name).logic_cells()
