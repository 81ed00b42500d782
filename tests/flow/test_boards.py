from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bnn2pga
from bnn2pga.checks import Simulator
from bnn2pga.errors import FitError, InputError
from bnn2pga.flow import bitstream
from bnn2pga.flow.bitstream import Bitstream, board_clock, build_bitstream
from bnn2pga.flow.board_top import board_top, bridge_cost, check_board
from bnn2pga.flow.boards import load_board
from bnn2pga.flow.pins import check_pins, constraints
from bnn2pga.network import Edge, Network
from bnn2pga.targets import Pin
from bnn2pga.tools.netlist import read_netlist
from tests import networks
from tests.checks.designs import write_design

ICESTICK = """\
device = "ice40-hx1k"
package = "TQ144"
clock = { pin = 21, mhz = 12 }
uart = { rx = 9, tx = "8", baud = 115200 }
buttons = [78, "!79", 80, "!81"]
leds = [99, "!98", 97, 96, "!95"]
"""
SYNC_WORD = {"ice40": bytes.fromhex("7eaa997e"), "ecp5": bytes.fromhex("ffffbdb3")}


def described(folder, text=ICESTICK, encoding="utf-8"):
    (folder / "board.toml").write_text(text, encoding)
    return load_board(folder / "board.toml")


def test_the_named_boards_take_their_pins_from_amaranth_boards():
    icebreaker, ulx3s = load_board("icebreaker"), load_board("ulx3s", "ecp5-45f")
    assert (icebreaker.oscillator, icebreaker.uart) == (Pin("35"), (Pin("6"), Pin("9")))
    assert icebreaker.buttons == (Pin("20"), Pin("19"), Pin("18"), Pin("10", active_low=True))
    assert (ulx3s.device.name, ulx3s.oscillator_mhz) == ("ecp5-45f", 25)
    assert ulx3s.uart == (Pin("M1"), Pin("L4"))
    assert ulx3s.high == (Pin("L2"), Pin("F1"))


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("arty", "generic", "unknown --board 'arty'; choose icebreaker or ulx3s"),
        ("ulx3s", "ecp5", "name yours with --target ecp5-12f"),
        ("icebreaker", "ecp5-25f", "has an ice40-up5k, but --target is ecp5-25f"),
        ("missing.toml", "generic", "cannot read missing.toml: No such file"),
    ],
)
def test_a_wrong_board_or_target_is_refused(name, target, message):
    with pytest.raises(InputError, match=message):
        load_board(name, target)


def test_a_description_gives_a_board(tmp_path):
    board = described(tmp_path, ICESTICK.replace("\n", "\r\n"), "utf-8-sig")
    assert (board.device.option, board.device.package, board.baud) == ("--hx1k", "tq144", 115200)
    assert board.buttons[:2] == (Pin("78"), Pin("79", active_low=True))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ice40-hx1k", "xc7a35t", "unknown device 'xc7a35t'; choose one of ice40-up5k"),
        ("package", "pakage", "unknown field `pakage`"),
        ("mhz = 12", "mhz = 12_000_000", "clock.mhz"),
        (", mhz = 12", "", "missing required field `mhz`"),
        ("rx = 9", 'rx = "9\\nset_io x 1"', "uart.rx"),
        ("99", "21", "pin 21 is used 2 times"),
        ("leds = [", "leds = ", "line 6"),
    ],
)
def test_a_bad_description_is_refused_by_its_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"board\.toml: .*{message}"):
        described(tmp_path, ICESTICK.replace(old, new))


def test_a_pin_that_the_package_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"board\.toml: .*'Z9'.*schematic"):
        check_pins(described(tmp_path, ICESTICK.replace("99", '"Z9"')))


def test_what_cannot_go_on_the_board_is_refused(tmp_path):
    board, wide = described(tmp_path), Network()
    networks.add_output(wide, wide.add("x", networks.plain_input((3,), 4)))
    with pytest.raises(InputError, match=r"needs 6 buttons, and .* has 4; use --board-io uart"):
        check_board(wide, board, "buttons")
    with pytest.raises(InputError, match="has no `uart`"):
        check_board(wide, replace(board, uart=None), "uart")
    with pytest.raises(InputError, match="leave out --reloadable"):
        check_board(wide, board, "uart", reloadable=True)
    with pytest.raises(InputError, match="cannot make a clock as slow as 5 MHz"):
        board_clock(board, 5)


@pytest.mark.parametrize("hardware", [{"interface": "comb"}, {"arch": "folded"}])
def test_the_leds_follow_the_buttons(tmp_path, hardware):
    network = Network()
    network.add("x", networks.plain_input((2,), 3, names=("left", "right")))
    edges = {"x": Edge(np.array([[1, 2], [1, 0]]))}
    scores = networks.add_layer(network, "scores", (2,), edges, None, 0)
    design, _ = write_design(tmp_path, networks.add_output(network, scores), **hardware)
    board = described(tmp_path)
    top = board_top(design, board, "buttons", board_clock(board, None))
    assert (
        top.notes[1] == "'right': button 3 (pin 80), button 4 (pin 81), in binary, lowest bit first"
    )
    assert "set_io buttons[0] 78\nset_io -pullup yes buttons[1] 79\n" in "".join(
        constraints(board.device, top.pins).values()
    )
    # The simulator knows its clock as `clk`.
    outer = f"""module outer(input clk, input [3:0] buttons, output [4:0] leds);
        {top.module} board(.oscillator(clk), .buttons(buttons), .leds(leds)); endmodule\n"""
    (tmp_path / "all.v").write_text(outer + top.verilog + design.verilog.read_text())
    simulator = Simulator(read_netlist(tmp_path / "all.v", "outer", family="generic"))
    for _ in range(300):  # the power-on reset
        simulator.tick()
    for pressed in range(16):
        simulator.poke("buttons", pressed ^ 0b1010)
        for _ in range(20 + 4 * (design.manifest.latency + design.manifest.interval)):
            simulator.tick()
        left, right = min(pressed & 3, 2), min(pressed >> 2, 2)
        assert simulator.value("leds") ^ 0b10010 == left + 2 * right | left << 3


@pytest.mark.parametrize(("clock", "outcome"), [(None, [24, 18]), (24, "give --clock 18$")])
def test_a_missed_clock_is_lowered_unless_it_was_asked_for(tmp_path, monkeypatch, clock, outcome):
    tried = []

    def build(design, board, io, clock):
        tried.append(clock.mhz)
        return Bitstream(board, "top.bin", {}, clock.mhz, 20.1, 0, 0, [])

    monkeypatch.setattr(bitstream, "_build", build)
    design, _ = write_design(tmp_path, networks.xor(), clock=clock)
    if clock:
        with pytest.raises(FitError, match=outcome):
            build_bitstream(design, load_board("icebreaker"))
    else:
        assert build_bitstream(design, load_board("icebreaker")).clock_mhz == tried[-1]
        assert tried == outcome


def test_the_flash_command_keeps_a_users_text_as_text(tmp_path):
    board = described(tmp_path, ICESTICK + "flash = 'tinyprog -p ;reboot'")
    made = Bitstream(board, "top.bin", {}, 12, 50, 0, 0, [])
    assert made.flash_command(Path("-my dir")) == "tinyprog -p ';reboot' './-my dir/top.bin'"


def test_the_flash_command_keeps_a_windows_path(tmp_path):
    line = r"""flash = 'C:\tools\iceprog.exe "D:\my dir\x" #1'"""
    assert described(tmp_path, ICESTICK + line).flash == (
        r"C:\tools\iceprog.exe",
        r"D:\my dir\x",
        "#1",
    )


@pytest.mark.parametrize("clock", [20, 40])
def test_a_package_without_a_pll_is_refused_before_any_step(tmp_path, clock):
    board = described(tmp_path, ICESTICK.replace("TQ144", "vq100").replace("12 }", "25 }"))
    with pytest.raises(InputError, match=r"no PLL .* vq100 .*; leave out --clock"):
        bnn2pga.build(networks.xor(), tmp_path / "out", board=board.name, clock=clock)
    assert not (tmp_path / "out").exists()
    assert board_clock(board, 25) == board_clock(board, None)


@pytest.mark.slow
def test_an_oscillator_on_the_plls_own_pin_gets_a_bitstream(tmp_path):
    design, _ = write_design(tmp_path, networks.xor(), clock=24)
    made = build_bitstream(design, described(tmp_path, ICESTICK.replace("21", "49")), "buttons")
    assert made.clock_mhz == 24 and "SB_PLL40_PAD" in made.files["board.sv"]


def test_a_described_board_gets_a_bitstream_for_its_buttons(tmp_path):
    design, _ = write_design(tmp_path, networks.xor(), interface="comb")
    made = build_bitstream(design, described(tmp_path), "buttons")
    assert SYNC_WORD["ice40"] in made.files["top.bin"][:64]
    assert not any(name.endswith(".v") for name in made.files)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("icebreaker", "generic"), ("ulx3s", "ecp5-12f")])
def test_build_ends_in_a_bitstream_with_a_pll_and_the_bridge(tmp_path, name, target):
    built = bnn2pga.build(networks.xor(), tmp_path / "xor", board=name, target=target)
    family = load_board(name, target).device.family
    assert built.ok and SYNC_WORD[family] in built.board.bitstream.read_bytes()[:128]
    assert built.board.flash.endswith(str(built.board.bitstream))
    assert "PLL" in (tmp_path / "xor" / "board.sv").read_text()
    cells, block_rams = bridge_cost(family, 2)
    assert built.board.cells <= built.synth.cells + cells
    assert built.board.block_rams == block_rams
