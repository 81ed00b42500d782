"""The C, Verilog and cocotb recipes of docs/integration.md, as they stand there."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import bnn2pga
from tests.checks.designs import ARCHITECTURES, classifier, needs_icarus, with_threshold_moved

ROOT = Path(__file__).parents[1]

SWITCHES_BENCH = """
module bench;
  reg clk = 0, rst = 1;
  reg [2:0] n;
  wire led;
  switches switches(.clk(clk), .rst(rst), .a(n[0]), .b(n[1]), .led(led));
  always #1 clk = !clk;
  initial begin
    #4 rst = 0;
    for (n = 0; n < 4; n = n + 1) #40 $write("%b", led);
    $finish(0);
  end
endmodule
"""
# The driver hands the row to the simulated core, and reads the result back.
DRIVER = r"""
#include <stdlib.h>
void transfer(const uint8_t *row, uint8_t *result)
{
    char command[64];
    snprintf(command, sizeof command, "vvp -n core.vvp +row=%02x", row[0]);
    if (fscanf(popen(command, "r"), "%hhx", result) != 1)
        exit(2);
}
"""
CORE_BENCH = """
module bench;
  reg clk = 0, rst = 1;
  reg [7:0] row;
  wire [7:0] result;
  wire valid;
  xor_net net(.clk(clk), .rst(rst), .s_axis_tdata(row), .s_axis_tvalid(!rst), .s_axis_tready(),
              .m_axis_tdata(result), .m_axis_tvalid(valid), .m_axis_tready(1'b1));
  always #1 clk = !clk;
  initial if ($value$plusargs("row=%h", row)) #4 rst = 0;
  always @(posedge clk) if (valid) begin $display("%h", result); $finish(0); end
endmodule
"""


def recipe(language):
    page = (ROOT / "docs" / "integration.md").read_text("utf-8")
    [block] = re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    return block


def output(folder, *commands):
    options = {"cwd": folder, "check": True, "stdout": subprocess.PIPE, "text": True, "timeout": 60}
    return [subprocess.run(command.split(), **options).stdout for command in commands][-1].strip()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes")
    bnn2pga.compile(ROOT / "examples" / "xor.toml", path, name="xor_net")
    return path


@needs_icarus
def test_the_verilog_recipe(folder):
    (folder / "user.v").write_text(recipe("verilog") + SWITCHES_BENCH)
    assert output(folder, "iverilog -o user.vvp user.v xor_net.v", "vvp -n user.vvp") == "0110"


@needs_icarus
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_c_recipe_drives_the_verilog(folder):
    (folder / "core.v").write_text(CORE_BENCH)
    (folder / "user.c").write_text(recipe("c") + DRIVER)
    commands = "iverilog -o core.vvp core.v xor_net.v", "gcc -Wall -Werror user.c -o user", "./user"
    assert output(folder, *commands) == "1"


@pytest.mark.slow
@needs_icarus
@pytest.mark.skipif(not find_spec("cocotbext"), reason="needs cocotb and cocotbext-axi")
@pytest.mark.parametrize("kind", ["tree", "reloadable"])
def test_the_cocotb_example(tmp_path, monkeypatch, kind):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # cocotb's runner acts differently under pytest
    command = [sys.executable, ROOT / "examples" / "cocotb" / "axi_stream.py", tmp_path]
    bnn2pga.compile(classifier(), tmp_path, **ARCHITECTURES[kind])
    assert subprocess.run(command, timeout=120).returncode == 0
    if kind == "tree":
        other = with_threshold_moved(classifier(), "hidden", 2, -3)
        bnn2pga.save_network(other, tmp_path / "network.npz")
        assert subprocess.run(command, timeout=120).returncode == 1
