import numpy as np

from bnn2pga.checks import verify_netlist
from bnn2pga.flow.synth import synthesize
from bnn2pga.targets.ice40.twins import separate_twin_pins
from bnn2pga.tools.files import json_text
from tests.checks.designs import write_design
from tests.networks import one_layer


def twin_pins(module):
    carries = [c["connections"] for c in module["cells"].values() if c["type"] == "SB_CARRY"]
    return sum(pins["I0"] == pins["I1"] and isinstance(pins["I0"][0], int) for pins in carries)


def test_no_net_drives_both_carry_pins_and_the_results_stay(tmp_path):
    network = one_layer(np.random.default_rng(0).choice([-1, 1], (4, 24)), steps=0)
    design, _ = write_design(tmp_path, network, target="ice40", interface="comb")
    module = synthesize({"top.v": design.verilog.read_bytes()}, "top", "ice40").module
    assert twin_pins(module)
    separate_twin_pins(module)
    assert not twin_pins(module)
    result = verify_netlist(design, json_text({"modules": {"top": module}}).encode())
    assert result.passed, str(result)
