import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnn2pga
from bnn2pga.gateware.lib.blocks import RamStyle, Store, tile
from bnn2pga.targets import family_for
from bnn2pga.tools.run import run, workspace
from tests.gateware.folded import samples

RAM = family_for("ice40").filled_block_ram


@settings(derandomize=True, max_examples=60)
@given(st.integers(1, 500), st.integers(2, 20_000))
def test_a_table_fills_its_ice40_blocks_exactly(width, depth):
    padded = RamStyle("block", filled=RAM).padded(Store(width, depth))
    assert padded.width >= width and padded.depth >= depth
    assert padded.width * padded.depth == 4096 * tile(Store(width, depth), RAM).blocks


def test_other_tables_keep_their_shape():
    assert RamStyle("block").padded(Store(5, 700)) == Store(5, 700)
    assert RamStyle("logic", filled=RAM).padded(Store(5, 700)) == Store(5, 700)
    assert RamStyle(filled=RAM).padded(Store(5, 20)) == Store(5, 20)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["ice40", "generic"])
def test_a_users_own_synth_ice40_leaves_no_weight_undefined(tmp_path, target):
    network = samples.dense((90, 30, 3))
    compiled = bnn2pga.compile(network, tmp_path, arch="folded", target=target, interval=300)
    script = "read_verilog top.v; synth_ice40 -run :map_ffram; select top; write_json -selected j"
    with workspace({"top.v": compiled.verilog.read_bytes()}) as folder:
        run("yosys", ["-q", "-p", script], folder)
        cells = json.loads((folder / "j").read_bytes())["modules"]["top"]["cells"]
    contents = [
        bits
        for name, cell in cells.items()
        if cell["type"] == "SB_RAM40_4K" and "weights" in name
        for bits in cell["parameters"].values()
    ]
    assert contents and not any("x" in bits for bits in contents)
