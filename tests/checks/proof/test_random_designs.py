"""Seeded parts of the benchmarks of the proof, and the odd designs that those have turned up."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.equivalence import are_equivalent
from bnn2pga.checks.whole import prove_whole
from bnn2pga.network import (
    DenseEdge,
    KernelEdge,
    Layer,
    Network,
    Output,
    PickEdge,
    Thresholds,
    Window,
)
from tests import networks
from tests.checks.designs import classifier, write_design

pytestmark = pytest.mark.slow
needs_abc = pytest.mark.skipif(not shutil.which("berkeley-abc"), reason="needs ABC")
BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


def benchmark(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def totals(table):
    """The line of all mutants, by column."""
    heads, cells = (re.search(rf"(?m)^\| {first} \|(.*)\|$", table)[1] for first in ("kind", "all"))
    return dict(zip(heads.replace("|", " ").split(), map(int, cells.split("|")), strict=True))


@pytest.mark.parametrize(("first", "count"), [(0, 6), pytest.param(6, 42, marks=pytest.mark.long)])
def test_random_designs_are_proved(tmp_path, first, count):
    options = ("--first", first, "--count", count, "--processes", 1, "--out", tmp_path)
    assert f"{count} of {count} designs are proved" in benchmark("random_designs.py", *options)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("seed", "number"),
    [
        pytest.param(11, 18, id="a constant code in the register that packs it"),
        pytest.param(11, 198, id="a half adder's sum and carry in one column"),
        pytest.param(13, 2, id="a carry that is made of an OR and an XOR"),
        pytest.param(13, 134, id="a weight that fills most of a partial sum"),
        pytest.param(14, 130, id="codes whose lowest bit is constant"),
        pytest.param(17, 89, id="a score whose top bit is always set", marks=pytest.mark.long),
    ],
)
def test_designs_that_were_once_undecided_are_proved(tmp_path, seed, number):
    options = ("--seed", seed, "--first", number, "--count", 1, "--processes", 1, "--out", tmp_path)
    assert "1 of 1 designs are proved" in benchmark("random_designs.py", *options)


@needs_abc
@pytest.mark.parametrize(
    "options",
    [
        "--arch folded --interval 12 --count 10",
        pytest.param("--arch folded --interval 12 --count 60 --seed 1", marks=pytest.mark.long),
        pytest.param("--bus axi-lite --count 30", marks=pytest.mark.long),
    ],
)
def test_a_mutant_that_is_proved_is_equal(options):
    found = totals(
        benchmark("mutation.py", "random:6-4-2:1:1", "--accepted-only", *options.split())
    )
    assert found["failed"] > found["mutants"] / 2
    assert found["proved"] == found["equivalent"] + found["exhausted"] > 0


@needs_abc
@pytest.mark.parametrize(
    ("old", "new", "is_equal"),
    [
        ("if (rst) waited <= 7'd0", "if (rst) waited <= 7'd1", True),
        ("underrun <= 1'b1", "underrun <= 1'b0", False),
    ],
)
def test_the_check_of_equivalence_tells_mutants_apart(tmp_path, old, new, is_equal):
    design = write_design(tmp_path, networks.xor(), bus="wishbone", target="ice40")[0]
    text = design.verilog.read_text()
    assert old in text
    assert are_equivalent(design, text, text.replace(old, new), seconds=5) is is_equal


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "is_harmless"),
    [(r"queue\[1\] = \d+'h0", True), (r"reg \S+ rows_in_flight = \d+'d0", False)],
)
def test_the_search_for_taints_tells_mutants_apart(tmp_path, monkeypatch, old, is_harmless):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from taint import power_up_is_harmless

    design = write_design(tmp_path, classifier(6, 2), arch="folded", interval=12)[0]
    text = design.verilog.read_text()
    mutant, count = re.subn(old, lambda match: match[0][:-1] + "1", text)
    assert count == 1
    assert power_up_is_harmless(design, text, mutant) is is_harmless


def constant():
    network = Network()
    network.add("x", networks.plain_input((6,), 4))
    layer = Layer((2,), Thresholds(np.array([[0], [99]])))
    network.add("layer", layer, {"x": DenseEdge(np.ones((2, 6), np.int64))})
    return networks.add_output(network, "layer")


def with_an_input_of_one_level():
    network = Network()
    network.add("fixed", networks.plain_input((1,), 1))
    network.add("x", networks.plain_input((1,), 4))
    edges = {"fixed": PickEdge(np.array([0, -1])), "x": PickEdge(np.array([-1, 0]))}
    network.add("y", Output((2,), np.ones(2), np.zeros(2)), edges)
    return network


def padded_filter():
    """A 3×3 kernel on bytes, whose adders are too many for one BDD."""
    rng = np.random.default_rng(0)
    network = Network()
    network.add("x", networks.plain_input((3, 3, 1), 256))
    edge = KernelEdge(rng.integers(-3, 4, (2, 3, 3, 1)), Window((3, 3, 1), (3, 3), padding=(1, 1)))
    network.add("conv", Layer((3, 3, 2), Thresholds(np.array([[9], [-40]]))), {"x": edge})
    return networks.add_output(network, "conv")


@pytest.mark.parametrize(
    ("network", "hardware"),
    [
        (constant, {"arch": "tree", "stream_width": 8}),
        (constant, {"arch": "array", "stream_width": 8}),  # which also has only one stage
        (with_an_input_of_one_level, {"arch": "folded"}),
        (lambda: classifier(24, 2), {"reloadable": True, "target": "xc7"}),
        (with_an_input_of_one_level, {"reloadable": True}),  # and no weights
        (padded_filter, {"arch": "streaming", "stream_width": 8, "target": "ice40"}),
    ],
)
def test_odd_designs_are_proved(tmp_path, network, hardware):
    proof = prove_whole(write_design(tmp_path, network(), **hardware)[0])
    assert proof.verdict == "proved", proof.headline
