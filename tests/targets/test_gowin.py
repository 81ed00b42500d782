import numpy as np
import pytest

import bnn2pga
from bnn2pga.targets import DEVICES, router_for
from tests import networks


@pytest.mark.parametrize(("device", "buffers"), [("gowin-20k", 2), ("gowin-9k", 0)])
def test_a_netlist_gets_pads_and_on_the_gw2a_slower_addresses(device, buffers):
    ports = {"a": {"direction": "input", "bits": [2]}}
    ram = {"type": "DPB", "connections": {"ADA": [2], "ADB": [2, 3, 2]}}
    ground = {"type": "GND", "connections": {"G": [3]}}
    module = {"ports": ports, "netnames": {}, "cells": {"ram": ram, "ground": ground}}
    router_for(device).repair(module, DEVICES[device])
    drivers = {c["connections"]["F"][0]: c for c in module["cells"].values() if c["type"] == "LUT1"}
    first, constant, third = ram["connections"]["ADB"]
    assert (first, constant, len(drivers)) == (third, 3, buffers)
    for _ in range(buffers):
        (first,) = drivers[first]["connections"]["I0"]
    (pad,) = (cell for cell in module["cells"].values() if cell["type"] == "IBUF")
    assert pad["connections"] == {"I": ports["a"]["bits"], "O": [first]} and first == 2


@pytest.mark.slow
@pytest.mark.parametrize("hardware", [{}, {"arch": "folded", "interval": 8}])
def test_a_design_of_alus_is_checked_before_and_after_synthesis_and_routed(tmp_path, hardware):
    pytest.importorskip("apycula")
    network = networks.one_layer(np.random.default_rng(0).integers(-3, 4, (4, 24)), 3, 1)
    built = bnn2pga.build(network, tmp_path, target="gowin-9k", **hardware)
    assert built.ok and built.netlist.ok and built.synth.fmax_mhz
    assert "ALU #(" in built.compile.verilog.read_text()
    assert built.prove.proved or hardware
