"""Cells as iCE40 primitives. A logic cell is an SB_LUT4 and the SB_CARRY on its pins I1 and I2."""

from collections.abc import Sequence

from amaranth import Const, Instance, Value

from bnn2pga.cells.netlist import FALSE, Cell, Literal
from bnn2pga.cells.packing import as_luts
from bnn2pga.gateware.tree.luts import Place, declare, linked, split, truth_for
from bnn2pga.gateware.tree.wires import Wires

_PARITY, _LAST_PIN = 0x6996, 0xFF00


def emit(wires: Wires, cells: Sequence[Cell]) -> None:
    in_luts, chains = split(cells)
    declare(wires, "lut", [output for cell in in_luts for output in cell.outputs])
    for cell in in_luts:
        for inputs, (output,), truth in as_luts(cell):
            pins = [wires.net(literal) for literal in (*inputs, FALSE, FALSE, FALSE)[:4]]
            _lut(wires, pins, truth_for(truth, inputs, 4, output), output)
    for run in linked(chains, wires.fabric.longest_chain):
        _run(wires, run)


def _lut(wires: Wires, pins: list[Value], truth: int, output: Literal) -> None:
    i0, i1, i2, i3 = pins
    wires.m.submodules += Instance(
        "SB_LUT4",
        p_LUT_INIT=Const(truth, 16),
        i_I0=i0,
        i_I1=i1,
        i_I2=i2,
        i_I3=i3,
        o_O=wires.net(output),
    )


def _run(wires: Wires, run: list[Place]) -> None:
    declare(wires, "add", [place.output for place in run])
    carries = wires.signal("carry", len(run) - 1)
    zero = carry = wires.net(FALSE)
    for index, (operands, output, _) in enumerate(run):
        a, b = wires.net(operands[0]), wires.net(operands[-1])
        if output:
            truth = _PARITY if len(operands) == 2 else _LAST_PIN
            _lut(wires, [zero, a, b, carry], truth_for(truth, [FALSE] * 4, 4, output), output)
        if index < len(carries):
            before, carry = carry, carries[index]
            wires.m.submodules += Instance("SB_CARRY", i_I0=a, i_I1=b, i_CI=before, o_CO=carry)
