"""A reviewer can follow a folded design's Verilog by its names and comments."""

import re

import pytest

import bnn2pga
from tests import signals
from tests.gateware.folded import samples
from tests.gateware.folded.banks import filter_bank

# What Amaranth and the printer call a signal, a stream or a memory's port that has no name.
NAMELESS = r"_?signal|_?signature|held|nets|condition|bits|both|either|read_port\w*|write_port\w*"
MACRO = r"__(pe|tree|multiplier|max|argmax|dsp\w*)\d*$"


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (samples.residual(), {"interval": 100}),
        pytest.param(samples.tabled(1), {"interval": 40}, marks=pytest.mark.slow),
        pytest.param(filter_bank(rate=1), {"hop": 8}, marks=pytest.mark.slow),
        pytest.param(signals.causal(reads=12), {"hop": 3, "interval": 40}, marks=pytest.mark.slow),
    ],
)
def test_every_signal_has_a_name_and_every_layer_a_comment(tmp_path, network, options):
    compiled = bnn2pga.compile(network, tmp_path, arch="folded", **options)
    text = compiled.verilog.read_text()
    modules = re.findall(r"(?ms)([^\n]*)\nmodule (\w+)(.*?)^endmodule", text)
    layers = {node.module for node in compiled.design.manifest.details.nodes.values()}
    explained = set()
    for above, module, body in modules:
        if re.search(MACRO, module):
            assert above.startswith("//")
            assert not re.search(r"input wire (\[\d+:0\] )?x\b", body)
        else:
            names = re.findall(r"\b(?:reg|wire)(?: \[\d+:\d+\])? (\w+)", body)
            assert [name for name in names if re.fullmatch(rf"({NAMELESS})(_\d+)?", name)] == []
        if above.startswith("//"):
            explained.add(module.rpartition("__")[2])
    assert layers | {"input_stage", "output_stage"} <= explained
