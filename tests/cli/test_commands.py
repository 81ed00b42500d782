import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from tests.cli.user import XOR, bnn2pga, snapshot

ROWS = "b,a,xor\n0,0,0\n0,1,1\n1,1,1\n1,0,1\n"  # the third is wrong


def results(folder):
    return json.loads((folder / "bnn2pga.json").read_text())["results"]


def test_build_takes_xor_to_a_checked_netlist():
    built = bnn2pga("build", XOR, "--target", "ice40", "--json").json
    assert built["ok"] and built["folder"] == "hdl_out/xor"
    assert built["verify"]["exhaustive"] and built["prove"]["proved"] and built["netlist"]["passed"]
    assert built["synth"]["cells"] == sum(built["synth"]["layers"].values()) > 0
    folder = Path("hdl_out/xor")
    kept = {"manifest.json", "network.npz", "report.html", "top.h", "synth.ys", "synth.log"}
    assert kept <= set(os.listdir(folder))
    assert sorted(file.name for file in folder.rglob("*.v")) == ["top.v", "top_tb.v"]


def test_compile_gives_the_same_bytes_anywhere_and_drops_older_results(compiled):
    fresh = snapshot(compiled)
    bnn2pga("verify", compiled, "--vcd")
    assert "top.vcd" in snapshot(compiled) and "verify" in results(compiled)
    bnn2pga("compile", shutil.copy(XOR, "."), "-o", compiled)
    assert snapshot(compiled) == fresh
    assert not any(str(XOR.parents[1]).encode() in content for content in fresh.values())


def test_edited_verilog_fails_and_loses_its_results(compiled):
    assert "Synthesized for generic" in bnn2pga("synth", compiled).out
    verilog = compiled / "top.v"
    edited, changes = re.subn(r"(assign m_axis_tdata = )", r"\1~", verilog.read_text())
    verilog.write_text(edited)
    assert changes == 1 and not bnn2pga("verify", compiled, "--json", status=1).json["passed"]
    assert results(compiled).keys() == {"compile", "verify", "failures"}
    assert not (compiled / "synth.log").exists()
    assert "top.v.edited" in bnn2pga("compile", XOR, "-o", compiled).out
    assert (compiled / "top.v.edited").read_text() == edited


def test_a_design_without_its_ledger_is_checked_and_watched(compiled):
    (compiled / "bnn2pga.json").unlink()
    bnn2pga("verify", compiled)
    assert "Passed" in (compiled / "report.html").read_text("utf-8")
    with (compiled / "top.v").open("a") as verilog:
        verilog.write("broken")
    bnn2pga("synth", compiled, status=1)
    assert "Passed" not in (compiled / "report.html").read_text("utf-8")


def test_a_fresh_checkout_that_tracks_only_the_verilog_is_compiled_in_place(compiled):
    Path("hdl_out/xor").mkdir(parents=True)
    shutil.copy(compiled / "top.v", "hdl_out/xor")
    bnn2pga("compile", XOR)
    assert snapshot("hdl_out/xor") == snapshot(compiled)
    Path("hdl_out/or").mkdir()
    shutil.copy(compiled / "top.v", "hdl_out/or")
    assert "top.v.edited" in bnn2pga("compile", XOR.with_name("or.toml")).out


@pytest.mark.parametrize("command", ["run", "verify"])
def test_labels_expected_and_save(compiled, command):
    Path("rows.csv").write_text(ROWS)
    data = ["--inputs", "rows.csv", "--labels", "rows.csv", "--expected", "rows.csv"]
    subject = XOR if command == "run" else compiled
    found = bnn2pga(command, subject, *data, "--save", "y.npy", "--json", status=1).json
    assert (found["rows"], found["accuracy"], found["differences"]) == (4, 0.75, 1)
    assert found["confusion"] == [[1, 0], [1, 2]]
    assert found["first_differences"] == ["row 3: got 0, expected 1"]
    assert np.load("y.npy").tolist() == [[0], [1], [0], [1]]


def test_run_shows_a_small_truth_table():
    lines = [line.replace(" ", "") for line in bnn2pga("run", XOR).out.splitlines()]
    assert lines == ["ab|xor", "00|0", "01|1", "10|1", "11|0"]


def test_run_lists_inputs_of_text_by_their_texts():
    Path("t.csv").write_text("a,b,y\nlow,near,0\nmid,near,1\nhigh,near,1\nlow,far,1\nmid,far,0\n")
    bnn2pga("train", "t.csv", "-o", "t.npz")
    lines = [line.replace(" ", "") for line in bnn2pga("run", "t.npz").out.splitlines()]
    assert len(lines) == 7 and "midfar|0" in lines


@pytest.mark.parametrize("command", ["compile", "inspect"])
def test_a_neuron_that_can_never_fire_is_announced(command):
    neurons = {"shy": {"weights": {"a": 0.51, "b": 0.1}, "bias": -1}}
    network = {"inputs": ["a", "b"], "outputs": ["shy"], "neurons": neurons}
    Path("m.toml").write_text(tomli_w.dumps(network))
    assert re.search("shy.* never fire", bnn2pga(command, "m.toml").out)


def test_the_amaranth_simulator_gets_the_rebuilt_component(compiled):
    found = bnn2pga("verify", compiled, "--simulator", "amaranth", "--json").json
    assert found["passed"] and found["simulator"] == "amaranth"


NAMES = [
    "two words", 'a "quote"', "it's", "café", "cafe", "module", "Module", "*/ `x", "</script><b>",
    "[bold]$(ls)", "back\\slash", "clk", "入力", "\x1b[2J", "semi;colon, comma",
]  # fmt: skip


@pytest.mark.parametrize(
    "arch", ["tree", *(pytest.param(arch, marks=pytest.mark.slow) for arch in ("array", "folded"))]
)
def test_names_are_text(arch):
    inputs, hidden = NAMES[::3], [name for index, name in enumerate(NAMES) if index % 3]
    neurons = {
        name: {"weights": {inputs[n % 5]: 1, inputs[(n + 1 + n // 5) % 5]: -1}, "bias": 0}
        for n, name in enumerate(hidden)
    }
    model = Path('my "model" é; $x *.toml')
    model.write_text(tomli_w.dumps({"inputs": inputs, "outputs": hidden, "neurons": neurons}))
    header = ",".join('"' + name.replace('"', '""') + '"' for name in reversed(inputs))
    Path("rows.csv").write_text(f"{header}\n0,0,0,0,1\n")
    shown = bnn2pga("build", model, "--arch", arch, "--inputs", "rows.csv", "--save", "y.npy").out
    assert np.load("y.npy").tolist() == [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0]]
    shown += bnn2pga("inspect", model).out + bnn2pga("run", model).out
    assert "\x1b" not in shown and "café" in shown
    folder = Path("hdl_out", model.stem)
    assert "</script><b>" not in (folder / "report.html").read_text()
    if shutil.which("iverilog"):
        subprocess.run(["iverilog", "-o", "bench", "top.v", "top_tb.v"], cwd=folder, check=True)
        subprocess.run(["vvp", "bench"], cwd=folder, check=True)


def test_explore_puts_a_folders_designs_into_its_report(compiled):
    designs = bnn2pga("explore", compiled, "--json").json["designs"]
    assert results(compiled)["explore"]["designs"] == designs
    assert designs[0]["options"] in (compiled / "report.html").read_text("utf-8")
