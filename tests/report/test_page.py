import itertools
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import bnn2pga
from bnn2pga.api.output import report
from bnn2pga.design.beats import Beats
from bnn2pga.design.manifest import Manifest, ProbePoint
from bnn2pga.errors import InputError
from bnn2pga.network import (
    DenseEdge,
    KernelEdge,
    Layer,
    Linear,
    Network,
    Output,
    PickEdge,
    Table,
    Thresholds,
    TrainedSize,
    Window,
)
from bnn2pga.report.grids import grids
from bnn2pga.report.plot import Point, scatter
from bnn2pga.results.findings import Findings
from bnn2pga.tools.design import Design
from tests.cli import user
from tests.damage import damaged_json
from tests.networks import plain_input, random_convolutional, random_dense, xor
from tests.readers.onnx.graphs import Builder
from tests.report.browser import evaluate, needs_chromium

NASTY = '</script><img src=x onerror=fail()> <!-- "é" */ & {{ 1 }}'
SIMULATION = {
    "passed": True, "simulator": "builtin", "rows": 7, "own_rows": 4, "exhaustive": True,
    "latency": 3, "interval": 1, "notes": [], "failure": None,
}  # fmt: skip
RESULTS = {
    "compile": {"model": NASTY, "notes": [NASTY]},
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


def page(network, results=None, bus=None, **changes):
    sides = Beats.whole_input(network), Beats.whole_output(network)
    manifest = replace(Manifest("top", "tree", "stream", "generic", 3, 1, *sides), **changes)
    findings = Findings.from_json(results or {}, Path("bnn2pga.json"))
    return report(Design(Path("out"), manifest.declared(bus), network), findings)["report.html"]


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
    network.add("x", replace(plain_input((3,), 3, names=(NASTY, "b", "B")), offset=-np.ones(3)))
    hidden = Layer((2,), Thresholds(np.array([[0, 2], [-1, -1]])))
    network.add("h", hidden, {"x": DenseEdge(np.array([[1, -1, 2], [-2, 0, 1]]))})
    table = Layer((1,), Table.dense([[2, 0, 1, 0, 2]]))
    network.add("t", table, {"h": DenseEdge(np.array([[1, 1]]))})
    edges = {
        "h": DenseEdge(np.array([[1, 0], [0, 1], [1, -1]])),
        "x": DenseEdge(np.eye(3, dtype=int)),
    }
    network.add("s", Layer((3,), Linear(np.array([0, 0, 2]))), edges)
    picks = {"s": PickEdge(np.arange(3))}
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
        "On ice40-up5k, Fmax is 71.5 MHz",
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
    codes = network.trace(np.array([*itertools.product([1, 2, 0], repeat=3)]))
    wanted = np.hstack([codes["x"] - 1, *(codes[name] for name in ("h", "t", "s", "scores"))])
    wanted = [
        [[str(value).replace("-", "−"), value > 0] for value in row] for row in wanted.tolist()
    ]
    assert [row[:-1] for row in seen] == wanted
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


@needs_chromium
def test_on_a_dark_phone_the_drawing_fits_and_inputs_are_toggle_buttons(tmp_path):
    script = """
        document.body.style.width = "360px";
        const box = (query) => document.querySelector(query).getBoundingClientRect();
        const input = document.querySelector(".node"), pressed = [input.ariaPressed];
        input.dispatchEvent(new KeyboardEvent("keydown", { key: " " }));
        document.querySelectorAll(".scroll").forEach(markIfWide);
        return [
          box(".drawing").right <= 360, box("#copy").bottom <= box("#instantiation").top,
          document.querySelector("#network .wide") !== null,
          getComputedStyle(document.documentElement).colorScheme,
          input.role, ...pressed, input.ariaPressed, document.getElementById("readout").textContent,
        ];
    """
    network = bnn2pga.read(user.XOR.with_name("any_gate.toml"))
    seen = evaluate(page(network), script, tmp_path, "--blink-settings=preferredColorScheme=0")
    assert seen == [True, True, True, "dark", "button", "false", "true", "y = 0"]


@needs_chromium
def test_on_a_phone_a_wide_drawing_and_the_registers_can_be_read(tmp_path):
    script = """
        const all = (query) => [...document.querySelectorAll(query)];
        const heights = all("svg .name").map((text) => text.getBoundingClientRect().height);
        const hidden = all("#registers .scroll").map((box) => box.scrollWidth - box.clientWidth);
        return [Math.min(...heights), Math.max(...hidden), document.body.scrollWidth];
    """
    network = bnn2pga.read(user.XOR.with_name("parity.toml"))
    script = f'document.body.style.width = "360px"; {script}'
    seen = evaluate(page(network, bus="spi"), script, tmp_path, "--window-size=500,800")
    text_height, hidden_width, page_width = seen
    assert text_height >= 12
    assert hidden_width == 0
    assert page_width == 360


@needs_chromium
def test_a_signed_input_shows_its_value_beside_its_bits(tmp_path):
    network = bnn2pga.from_matrices([[[1]]], [[-0.5]], levels=4)
    network = bnn2pga.read(network, raw="int2:1:2")
    script = """
        const input = document.querySelector(".node");
        return [0, 1, 2, 3].map(() => {
          input.dispatchEvent(new MouseEvent("click"));
          return input.querySelector(".value").textContent;
        }).sort();
    """
    assert evaluate(page(network), script, tmp_path) == ["0: 2", "1: 3", "2: 0", "3: 1"]


def test_the_report_names_the_band_and_the_channel_that_a_filter_hears():
    """A quarter of the sample rate, on the second of two channels."""
    taps = np.zeros((2, 16, 1, 2), int)
    taps[0, :, 0, 1] = [1, 0, -1, 0] * 4
    taps[1, :, 0, 1] = [0, 1, 0, -1] * 4
    network = Network()
    network.add("x", replace(plain_input((20, 2), 2), sample_rate=8000.0))
    magnitudes = Table(np.tile(np.arange(-3, 5), (2, 1)), np.tile(abs(np.arange(-4, 5)), (2, 1)))
    filters = KernelEdge(taps, Window((20, 1, 2), (16, 1)))
    network.add("filters", Layer((5, 1, 2), magnitudes), {"x": filters})
    sums = KernelEdge(np.ones((1, 5, 1, 2), int), Window((5, 1, 2), (5, 1)))
    network.add("level", Layer((1, 1, 1), Thresholds(np.array([[9]]))), {"filters": sums})
    network.add("y", Output((1,), np.ones(1), np.zeros(1)), {"level": PickEdge(np.arange(1))})
    text = Read(page(network)).text
    assert "from 0 to 4,000 Hz" in text
    assert "1750 to 2250 Hz in channel 2" in text
    assert "filters listen to" not in Read(page(xor())).text


def test_a_failed_board_is_never_only_green():
    board = {"board": "icebreaker", "problem": "it misses its clock"}
    text = Read(page(xor(), {"verify": SIMULATION, "board": board})).text
    assert "1 check failed" in text and "icebreaker Not made" in text


def test_a_regression_shows_its_errors():
    data = {"rows": 9, "mae": 0.25, "r2": 0.9, "error_percentiles": {"50": 0.1, "100": 2}}
    text = Read(page(xor(), {"data": data})).text
    assert "R² 0.9000" in text and "MAE 0.25" in text and "100% of the errors up to 2" in text


def test_the_sizes_that_were_trained_are_plotted():
    network = xor()
    pairs = (200, 0.9), (500, 0.951)
    network.sizes = tuple(TrainedSize(*x, "held-out accuracy", "xc7", x[0] == 500) for x in pairs)
    read = Read(page(network))
    assert "200 90.00% 500 95.10% this model" in read.text and read.tags.count("circle") == 2


def test_a_ternary_neuron_of_a_trained_model_shows_its_value(tmp_path):
    g, weights = Builder(), np.float32([[1, -1], [1, 1]])
    hidden = g.Sign(g.MatMul(g.input(2), weights))
    bnn2pga.compile(g.model(g.Sign(g.MatMul(hidden, weights))), tmp_path, input_range="-1:1")
    text = (tmp_path / "report.html").read_text("utf-8")
    signals = json.loads(re.search('id="signals">(.*?)</script>', text)[1])
    assert len(signals) == 8 and all(signal["unit"] in ([-1, 1], [1, -1]) for signal in signals)


def suggested(text):
    return [shlex.split(line) for line in re.findall("<code>bnn2pga (.*?)</code>", text)]


def test_routing_is_suggested_only_where_it_can_work():
    synth = RESULTS["synth"] | {"target": "ice40-hx8k", "fmax_mhz": None, "problem": None}
    assert "<code>bnn2pga synth . --route --target ice40-hx8k<" in page(xor(), {"synth": synth})
    text = page(xor(), target="xc7")
    assert "Vivado" in text and not any("--route" in words for words in suggested(text))


@pytest.mark.slow
def test_every_suggested_command_works_in_the_folder(tmp_path, monkeypatch):
    bnn2pga.compile(xor(), tmp_path)
    monkeypatch.chdir(tmp_path)
    for words in suggested(Path("report.html").read_text("utf-8")):
        user.bnn2pga(*words)
    assert not suggested(Path("report.html").read_text("utf-8"))


@pytest.mark.parametrize("xs", [[300], [200, 260], [200, 500, 1000], [1, 10**9], [0, 0]])
def test_a_plot_keeps_its_points_and_ticks_in_the_frame(xs):
    points = [Point(x, 90 + rank / 8, NASTY) for rank, x in enumerate(xs)]
    root = ElementTree.fromstring(scatter(points, "cells", NASTY))
    circles, texts = root.findall("{*}circle"), root.findall("{*}text")
    assert len(circles) == len(xs) and 6 <= len(texts) <= 14
    assert all(66 < float(c.get("cx")) < 344 and 14 < float(c.get("cy")) < 226 for c in circles)


@pytest.mark.parametrize("bus, clocks", [("wishbone", 9), ("axi-lite", 12), ("spi", 963)])
def test_a_bus_design_has_the_rate_of_its_bus(bus, clocks):
    """START, one word in, the core's three clocks, and one word out."""
    synth = RESULTS["synth"] | {"fmax_mhz": 90, "rows_per_second": 90_000_000}
    sides = {"input": Beats(1, 32, (0, 1)), "output": Beats(1, 32, (0,))}
    text = Read(page(xor(), {"synth": synth}, bus=bus, **sides)).text
    assert f"at most {round(90e6 / clocks):,} inputs per second" in text
    assert f"One row takes {clocks} clocks" in text and "90,000,000" not in text


def test_the_first_screen_names_the_bitstream():
    board = {"board": "icebreaker", "bitstream": "hdl_out/m/top.bin"}
    first_screen = Read(page(xor(), {"board": board})).text.partition("What was verified")[0]
    assert "Bitstream Written top.bin for icebreaker" in first_screen


def test_numbers_and_messages_are_written_for_people():
    errors = {"mae": 123456.7, "error_percentiles": {"50": 1.23456e-5, "100": 2.5e7}}
    classes = {"classes": [0.0, 1.0, 2.5], "confusion": np.eye(3, dtype=int).tolist()}
    results = {"data": {"rows": 3, **errors, **classes}, "compile": {"notes": ["Use `<b>`."]}}
    html = page(xor(), results)
    for shown in ("MAE 123,457", "up to 0.00001235", "up to 25,000,000", "0 1 2.5 recall"):
        assert shown in Read(html).text
    assert "Use <code>&lt;b&gt;</code>." in html


def test_the_plot_and_the_table_of_sizes_name_each_file():
    network = xor()
    network.sizes = tuple(
        TrainedSize(cells - 9, cells / 1000, "accuracy", "xc7", False, f"m-{cells}.npz")
        for cells in (200, 500)
    )
    text = Read(page(network)).text
    assert "m-200.npz m-500.npz" in text and "191 20.00% m-200.npz 491 50.00% m-500.npz" in text


def test_a_layer_that_has_a_weight_is_not_all_zeros(tmp_path):
    weights = np.zeros((20, 20), np.int64)
    weights[0, 0] = 1
    network = bnn2pga.from_matrices([weights], [np.full(20, -0.5)])
    assert "over 99%" in str(bnn2pga.inspect(network))
    assert "over 99%" in page(network)


@pytest.mark.parametrize(("target", "unit"), [("asic", "Gate equivalents"), ("ice40", "Cells")])
def test_areas_have_the_unit_of_their_target(tmp_path, target, unit):
    network = xor()
    network.sizes = (TrainedSize(9, 1.0, "accuracy", target, True),)
    bnn2pga.compile(network, tmp_path, target=target, interface="comb")
    assert unit in str(bnn2pga.explore(tmp_path))
    text = (tmp_path / "report.html").read_text("utf-8")
    assert text.count(f">{unit}</th>") == 2
    assert (">Block RAMs</th>" in text) == (target != "asic")
