import itertools
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import bnn2pga
from bnn2pga.api.output import report
from bnn2pga.errors import InputError
from bnn2pga.network import Beats, Edge, Layer, Network, Output
from bnn2pga.report.grids import grids
from bnn2pga.results.findings import Findings
from bnn2pga.tools.design import Design
from bnn2pga.tools.manifest import Manifest, ProbePoint
from tests.damage import damaged_json
from tests.networks import plain_input, random_convolutional, random_dense, xor
from tests.report.browser import evaluate, needs_chromium

NASTY = '</script><img src=x onerror=fail()> <!-- "é" */ & {{ 1 }}'
SIMULATION = {
    "passed": True, "simulator": "builtin", "rows": 7, "own_rows": 4, "exhaustive": True,
    "latency": 3, "interval": 1, "notes": [], "failure": None,
}  # fmt: skip
RESULTS = {
    "compile": {"notes": [NASTY]},
    "verify": SIMULATION,
    "prove": {"verdict": "partial", "headline": "Proved in part.", "not_covered": ["the queue"]},
    "data": {"rows": 7, "accuracy": 5 / 7, "classes": [NASTY, "b"], "confusion": [[3, 0], [2, 2]]},
    "synth": {
        "target": "ice40", "cells": 1234, "flip_flops": 5, "block_rams": 0,
        "primitives": {"SB_LUT4": 1200}, "layers": {"both": 1000, NASTY: 234},
        "device": "ice40-up5k", "fits": True,
        "resources": {"logic cells": {"used": 1234, "available": 5280}},
        "clock_mhz": 90, "fmax_mhz": 71.5, "notes": [], "problem": "it is too slow",
        "critical_path": [{"node": NASTY, "net": "core.both_out", "delay_ns": 14}],
    },
    "netlist": SIMULATION | {"passed": False, "failure": f"neuron {NASTY} differs"},
}  # fmt: skip


def page(network, results=None, **changes):
    sides = Beats.whole_input(network), Beats.whole_output(network)
    manifest = replace(Manifest("top", "tree", "stream", "generic", 3, 1, *sides), **changes)
    findings = Findings.from_json(results or {}, Path("bnn2pga.json"))
    return report(Design(Path("out"), manifest, network), findings)["report.html"]


class Read(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.parts, self.tags, self.links = [], [], []
        self.feed(text)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.parts.append(data)


def small_classifier():
    """Every kind of neuron, several levels, a skip and ties."""
    network = Network()
    network.add("x", plain_input((3,), 3, names=(NASTY, "b", "B")))
    hidden = Layer((2,), np.array([[0, 2], [-1, -1]]))
    network.add("h", hidden, {"x": Edge(np.array([[1, -1, 2], [-2, 0, 1]]))})
    edges = {"h": Edge(np.array([[1, 0], [0, 1], [1, -1]])), "x": Edge(np.eye(3, dtype=int))}
    network.add("s", Layer((3,), bias=np.array([0, 0, 2])), edges)
    picks = {"s": Edge(picks=np.arange(3))}
    network.add("scores", Output((3,), np.ones(3), np.zeros(3)), picks)
    network.add("y", Output((3,), np.ones(3), np.zeros(3), True, (NASTY, "b", "c")), picks)
    return network


def test_every_finding_is_shown_and_nothing_is_fetched():
    read = Read(page(xor(), RESULTS))
    for shown in (
        "7 given rows and all 4 possible inputs",
        "Not covered: the queue",
        "71.43%",
        "b 2 2 50.0%",
        "both 1,000 · 81%",
        "1,234 of 5,280 · 23%",
        "Fmax is 71.5 MHz",
        "core.both_out 14.00 ns",
        "Failed: it is too slow",
        "Simulation Failed after synthesis",
        "2 × 2: 2 add, 2 subtract, 0 pass",
        "s_axis_tdata in 8",
        f"neuron {NASTY} differs",
    ):
        assert shown in read.text
    assert all(link.startswith(("#", "data:")) for link in read.links)
    assert "img" not in read.tags and read.tags.count("script") == 2


def test_a_step_that_has_not_run_is_not_claimed():
    text = Read(page(xor())).text
    assert "Simulation Not run" in text and "Proof Not run" in text and "Not routed" in text
    assert "Passed" not in text and "Accuracy" not in text


def test_the_pipeline_follows_the_probes():
    delays = {"x": 0, "neither": 2, "both": 1, "xor": 5}
    probes = [ProbePoint(node, "", (), 1, delay) for node, delay in delays.items()]
    text = Read(page(xor(), probes=probes, latency=6)).text
    assert "neither clocks 1 to 2 both clock 1 xor clocks 3 to 5 (ports) clock 6" in text


@pytest.mark.parametrize("make", [random_dense, random_convolutional])
def test_the_grids_count_every_weight(make):
    for seed in range(12):
        network = make(seed)
        weights = [e.weights for name in network.layers for e in network.sources(name).values()]
        drawn, more = grids(network)
        assert not more and "<svg" in page(network)
        for kind, sign in (("add", 1), ("subtract", -1)):
            wanted = sum(int((np.sign(block) == sign).sum()) for block in weights)
            assert sum(grid.counts[kind] for grid in drawn) == wanted
            assert sum(int((np.sign(grid.weights) == sign).sum()) for grid in drawn) == wanted


def test_a_large_network_gives_a_small_page():
    rng = np.random.default_rng(0)
    sizes = [2000, 600, *[30] * 150]
    weights = [rng.integers(-1, 2, (n, m)) for m, n in itertools.pairwise(sizes)]
    text = page(bnn2pga.from_matrices(weights))
    assert len(text) < 1_500_000 and "600 × 2,000" in text and "135 more layers" in text


def test_damaged_results_give_a_page_or_a_clear_error():
    refused = 0
    for seed in range(150):
        try:
            page(xor(), damaged_json(RESULTS, seed))
        except InputError as error:
            refused += "bnn2pga.json is damaged" in str(error)
    assert refused > 50


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
@pytest.mark.parametrize(
    "options", [{"interface": "comb"}, {"reloadable": True, "stream_width": 16}]
)
def test_the_instantiation_compiles_without_a_warning(tmp_path, options):
    bnn2pga.compile(xor(), tmp_path, name="net", **options)
    text = (tmp_path / "report.html").read_text("utf-8")
    copied = re.search('id="instantiation">(.*?)</pre>', text, re.DOTALL)[1]
    (tmp_path / "user.v").write_text(f"module user(input clk, input rst);\n{copied}\nendmodule\n")
    command = ["iverilog", "-Wportbind", "-Wimplicit", "user.v", "net.v"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@needs_chromium
def test_clicking_the_inputs_lights_the_neurons_as_the_network_computes(tmp_path):
    network = small_classifier()
    script = """
        const shapes = [...document.querySelectorAll(".drawing .node")], seen = [];
        const click = (place) => shapes[place].dispatchEvent(new MouseEvent("click"));
        for (let count = 1; count <= 27; count++) {
          seen.push(shapes.map((shape) =>
            [shape.querySelector(".value").textContent, shape.classList.contains("lit")]));
          [2, 1, 0].forEach((place, power) => count % 3 ** power || click(place));
        }
        return seen;
    """
    seen = evaluate(page(network, RESULTS), script, tmp_path)
    codes = network.trace(np.array([*itertools.product(range(3), repeat=3)]))
    wanted = np.hstack([codes[name] for name in ("x", "h", "s", "scores")]).tolist()
    assert [row[:-1] for row in seen] == [[[str(c), c > 0] for c in row] for row in wanted]
    assert [row[-1][0] for row in seen] == [network["y"].labels[c] for c in codes["y"][:, 0]]


@needs_chromium
def test_a_large_grid_is_painted_by_sign(tmp_path):
    weights = np.random.default_rng(0).integers(-3, 4, (5, 40))
    script = """
        const canvas = document.querySelector("canvas");
        return [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data];
    """
    pixels = evaluate(page(bnn2pga.from_matrices([weights])), script, tmp_path)
    red, _, blue, opacity = np.reshape(pixels, (5, 40, 4)).transpose(2, 0, 1)
    assert np.array_equal(np.sign(blue - red) * (opacity > 0), np.sign(weights))
