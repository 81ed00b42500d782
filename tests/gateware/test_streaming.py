"""The streaming core: which networks get it, what it keeps, and that it verifies and proves."""

import re
import shutil

import numpy as np
import pytest

import bnn2pga
from bnn2pga.errors import InputError
from bnn2pga.flow.compile import circuits
from bnn2pga.flow.size import estimated, synthesized
from bnn2pga.gateware.lib.prices import Cost
from bnn2pga.gateware.streaming import plan_streaming
from bnn2pga.gateware.streaming.capture import LaneTest
from bnn2pga.network import (
    DenseEdge,
    Input,
    KernelEdge,
    Layer,
    Linear,
    Network,
    Raw,
    Table,
    Thresholds,
    Window,
)
from bnn2pga.network.edges import copying_edge, matrix_edge
from bnn2pga.options import Hardware
from tests import networks

slow = pytest.mark.slow
BYTES = Raw(8)


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def raw_image(shape, encoding=BYTES):
    network = Network()
    size = int(np.prod(shape))
    network.add("x", Input(shape, 1 << encoding.bits, np.ones(size), np.zeros(size), encoding))
    return network


def add_cuts(network, source, count, cuts, rng):
    """Comparators on random elements. One on a signed input is a table over its patterns."""
    edge = copying_edge(rng.integers(0, network.size(source), count), network.size(source))
    chosen = rng.choice(cuts, (count, 1))
    function = Thresholds(chosen)
    encoding = getattr(network[source], "encoding", None)
    if getattr(encoding, "is_signed", False):
        steps = np.sort(np.hstack([encoding.codes(chosen), np.full_like(chosen, -encoding.lowest)]))
        function = Table(steps, np.where(chosen > 0, [0, 1, 0], [1, 0, 1]))
    return network.add(f"{source}_cuts", Layer((count,), function), {source: edge})


def add_luts(network, sources, per_class, classes, rng, is_class=True):
    """Neurons of four inputs, which read every element of the sources if they can, and votes."""
    count = per_class * classes
    sizes = [network.size(source) for source in sources]
    pins = np.resize(rng.permutation(sum(sizes)), 4 * count)
    pins[sum(sizes) :] = rng.permutation(pins[sum(sizes) :])
    neurons = np.arange(count).repeat(4)
    weights = np.tile([1, 2, 4, 8], count)
    edges = {}
    for source, size, first in zip(sources, sizes, np.cumsum(sizes) - sizes, strict=True):
        is_read = (first <= pins) & (pins < first + size)
        parts = neurons[is_read], pins[is_read] - first, weights[is_read]
        edges[source] = matrix_edge((count, size), *parts)
    network.add("luts", Layer((count,), Table.dense(rng.integers(0, 2, (count, 16)))), edges)
    votes = DenseEdge(np.eye(classes, dtype=np.int64).repeat(per_class, axis=1))
    network.add("votes", Layer((classes,), Linear(rng.integers(0, 3, classes))), {"luts": votes})
    return networks.add_output(network, "votes", is_class)


def pixels(side=6, kept=14, per_class=3, classes=3, cuts=(64, 115, 192), encoding=BYTES, **ending):
    rng = np.random.default_rng(0)
    network = raw_image((side, side), encoding)
    return add_luts(
        network, [add_cuts(network, "x", kept, cuts, rng)], per_class, classes, rng, **ending
    )


def add_counts(network, name, source, image, block, function=None):
    height, width, channels = image
    edge = KernelEdge(
        np.ones((channels, block, block, 1), np.int64), Window(image, (block,) * 2, (block,) * 2)
    )
    function = function or Linear(np.zeros(channels, np.int64))
    return network.add(
        name, Layer((height // block, width // block, channels), function), {source: edge}
    )


def counted_edges(side=8, block=2, directions=3, kept=20, per_class=3, classes=3, padding=1):
    """Per block, its brightness, and in some directions the count of differences over 32."""
    rng = np.random.default_rng(0)
    image = (side, side, 1)
    network = raw_image(image)
    kernels = np.zeros((directions, 9), np.int64)
    kernels[:, 4] = -1
    kernels[np.arange(directions), [0, 8, 5, 1, 2, 3, 6, 7][:directions]] = 1
    edge = KernelEdge(kernels.reshape(-1, 3, 3, 1), Window(image, (3, 3), padding=(padding,) * 2))
    shape = (side - 2 + 2 * padding,) * 2 + (directions,)
    network.add("edges", Layer(shape, Thresholds(np.full((directions, 1), 33))), {"x": edge})
    add_counts(network, "counts", "edges", shape, block)
    add_counts(network, "light", "x", image, block)
    sources = [
        add_cuts(network, "counts", kept, np.arange(1, block * block // 2 + 1), rng),
        add_cuts(network, "light", kept // 4, np.arange(1, 8) * 32 * block * block, rng),
    ]
    return add_luts(network, sources, per_class, classes, rng)


def build(network, folder, **options):
    compiled = bnn2pga.compile(network, folder, **{"stream_width": 8} | options)
    assert compiled.arch == "streaming"
    found = bnn2pga.verify(folder)
    assert found.ok, found
    proof = bnn2pga.prove(folder)
    assert proof.proved, proof
    return compiled


def test_pixels_are_compared_as_they_pass(tmp_path):
    compiled = build(pixels(), tmp_path, target="ice40")
    assert compiled.design.manifest.input.per_beat == 1
    assert 36 < compiled.interval < 44


@slow
@pytest.mark.parametrize(("target", "padding"), [("ice40", 1), long("generic", 0), long("xc7", 1)])
def test_counted_edges_go_through_line_buffers(tmp_path, target, padding):
    network = counted_edges(padding=padding)
    plan = plan_streaming(network, Hardware(target=target, stream_width=8))
    assert list(plan.front.stages) == ["edges", "counts", "light"]
    build(network, tmp_path, target=target)


@slow
@pytest.mark.parametrize("kept", [[0, 1, 2, 3], [0, 3], [1, 2]])
def test_a_small_neuron_may_be_made_from_another(tmp_path, kept):
    """Each of two kernels lacks one tap of the other, which its sum reads only to cancel it."""
    rng = np.random.default_rng(0)
    image = (3, 6, 1)
    network = raw_image(image)
    steps = Thresholds(np.array([[64, 128, 192]]))
    each = KernelEdge(np.ones((1, 1, 1, 1), np.int64), Window(image, (1, 1)))
    network.add("levels", Layer(image, steps), {"x": each})
    kernels = np.array([[0, 3, -1, 3, 2, -3, 1, 3, 1], [1, 3, -1, 3, 2, -3, 1, 3, 0]])
    edge = KernelEdge(kernels.reshape(2, 3, 3, 1), Window(image, (3, 3), (3, 3)))
    steps = Thresholds(np.array([[9, 13, 17]] * 2))
    network.add("blocks", Layer((1, 2, 2), steps), {"levels": edge})
    weights = np.zeros((3, 4), np.int64)
    weights[:, kept] = rng.integers(1, 4, (3, len(kept)))
    network.add("votes", Layer((3,), Linear(np.zeros(3, np.int64))), {"blocks": DenseEdge(weights)})
    networks.add_output(network, "votes", False)
    plan = plan_streaming(network, Hardware(stream_width=8))
    assert list(plan.front.stages) == ["levels", "blocks"]
    build(network, tmp_path, arch="streaming", target="ice40")


@slow
@pytest.mark.parametrize("encoding", [long(Raw(8)), Raw(8, is_signed=True)])
def test_many_cuts_come_from_a_rom(tmp_path, encoding):
    cuts = np.setdiff1d(np.arange(encoding.lowest + 1, encoding.highest), 0)
    network = pixels(14, 150, 13, cuts=cuts, encoding=encoding)
    plan = plan_streaming(network, Hardware(target="ice40", stream_width=8))
    assert plan.captures["x"].macro is None  # no cut has logic of its own
    build(network, tmp_path, target="ice40")


@slow
@pytest.mark.parametrize(
    ("encoding", "width"),
    [(Raw(32, is_signed=True), 32), long(Raw(12, is_signed=True), 40), long(Raw(2), 8)],
)
def test_other_types_and_widths(tmp_path, encoding, width):
    cuts = [encoding.highest // 3, encoding.highest // 2 + 1, encoding.lowest // 5 + 1]
    network = pixels(5, cuts=cuts, classes=7, encoding=encoding, is_class=False)
    build(network, tmp_path, stream_width=width, target="ecp5")


@slow
@pytest.mark.long
@pytest.mark.parametrize("make", ["random_dense", "random_convolutional"])
@pytest.mark.parametrize("seed", range(8))
def test_any_network_can_be_asked_for(tmp_path, make, seed):
    network = getattr(networks, make)(seed)
    width = -(-max(map(network.bits, [*network.inputs, *network.outputs])) // 8) * 8
    build(network, tmp_path, arch="streaming", stream_width=width)


def test_only_bits_that_are_read_are_kept():
    plan = plan_streaming(
        pixels(28, kept=100, per_class=4), Hardware(target="ice40", stream_width=8)
    )
    assert 0 < len(plan.front.kept["x"]) <= 4 * 4 * 3
    assert plan.interval < 800


@pytest.mark.parametrize(
    ("options", "arch"),
    [
        ({}, "streaming"),
        ({"target": "ice40-hx1k"}, "streaming"),
        ({"arch": "tree"}, "tree"),
        ({"stream_width": 8 * 36}, "tree"),
        ({"stream_width": None}, "tree"),
    ],
)
def test_it_is_chosen_by_the_stream_width_alone(options, arch):
    hardware = Hardware(**{"stream_width": 8} | options)
    assert next(circuits(pixels(), hardware, Cost())).manifest.arch == arch


def test_what_it_cannot_do_is_refused(tmp_path):
    with pytest.raises(InputError, match="add --stream-width"):
        bnn2pga.compile(pixels(), tmp_path, arch="streaming")
    with pytest.raises(InputError, match="more than --interval 36"):
        bnn2pga.compile(pixels(), tmp_path, arch="streaming", stream_width=8, interval=36)
    with pytest.raises(InputError, match="takes at most 16,384"):
        bnn2pga.compile(pixels(130), tmp_path, arch="streaming", stream_width=8)


def test_a_signed_test_is_the_same_function_in_order():
    rng = np.random.default_rng(0)
    for _ in range(100):
        toggles = tuple(np.flatnonzero(rng.random(15) < 0.2) + 1)
        test = LaneTest(0, 4, int(rng.integers(2)), toggles)
        values = np.arange(16)
        given, ordered = (
            (each.first + np.searchsorted(each.toggles, patterns, "right")) % 2
            for each, patterns in ((test, values), (test.by_sign(), values ^ 8))
        )
        assert np.array_equal(given, ordered)


@slow
def test_the_size_is_that_of_the_compiled_core(tmp_path):
    network = pixels(12, kept=60, per_class=8)
    compiled = bnn2pga.compile(network, tmp_path, target="ice40", stream_width=8)
    assert synthesized(network, "ice40", 8).cells == bnn2pga.synth(tmp_path).cells
    predicted = compiled.predicted_cells, compiled.predicted_block_rams
    assert estimated(network, "ice40", 8) == predicted


@slow
def test_a_neuron_that_the_padding_makes_constant_is_proved(tmp_path):
    """Its circuit still reads a code of the layer before, which nothing else may need."""
    image = (4, 4, 1)
    network = raw_image(image)
    copies = KernelEdge(np.ones((1, 1, 1, 1), np.int64), Window(image, (1, 1)))
    network.add("codes", Layer(image, Thresholds(4 * np.arange(1, 64)[None])), {"x": copies})
    kernel = np.array([[-1, 0, 0], [0, 0, 0], [0, 0, 1]]).reshape(1, 3, 3, 1)
    edge = KernelEdge(kernel, Window(image, (3, 3), padding=(1, 1)))
    network.add("edges", Layer(image, Thresholds(np.array([[20]]))), {"codes": edge})
    add_counts(network, "counts", "edges", image, 2)
    last = copying_edge(np.array([3]), 4)
    network.add("cuts", Layer((1,), Thresholds(np.array([[1]]))), {"counts": last})
    build(networks.add_output(network, "cuts", False), tmp_path)


@slow
def test_a_row_may_end_before_the_last_window_of_a_padded_convolution(tmp_path):
    image = (4, 8, 1)
    network = raw_image(image)
    edge = KernelEdge(np.ones((1, 3, 3, 1), np.int64), Window(image, (3, 3), padding=(1, 1)))
    network.add("blurred", Layer(image, Thresholds(np.array([[500]]))), {"x": edge})
    first = copying_edge(np.array([0]), 32)
    network.add("cuts", Layer((1,), Thresholds(np.array([[1]]))), {"blurred": first})
    build(networks.add_output(network, "cuts", False), tmp_path)


FAULTS = {
    "a line moves in a stall": (r"if \(step\) (delay5 <=)", r"\1"),
    "a bit is kept in a stall": (r"if \(step & (control_out\[\d\])\)", r"if (\1)"),
    "a bit is kept a step late": (r"position == 5'd8", "position == 5'd9"),
    "a word of the ROM": (r"control\[16\] = 8'h\w+", "control[16] = 8'h0"),
    "padding is not masked": (r" & \{8\{control_out\[0\]\}\}", ""),
    "a cut": (r"add1\[7\] \| add1\[6\]", "add1[7] | add1[5]"),
    "a short row keeps its data": (r"closed \? 8'd0", "closed ? 8'd1"),
    "the result does not wait": (r"\(not_o__valid \| o__ready\)", "1'b1"),
    "the result changes while it waits": (r"stage2_1 <= ", "stage2_1 <= stage2_1 ^ "),
}


@slow
@pytest.mark.parametrize("fault", [name if "stall" in name else long(name) for name in FAULTS])
def test_the_proof_rejects_a_fault(tmp_path, fault):
    verilog = bnn2pga.compile(counted_edges(4, directions=1), tmp_path, stream_width=8).verilog
    text, count = re.subn(*FAULTS[fault], verilog.read_text(), count=1)
    assert count == 1
    verilog.write_text(text)
    assert bnn2pga.prove(tmp_path).proof.verdict == "failed"


@slow
@pytest.mark.long
@pytest.mark.parametrize("simulator", ["amaranth", "icarus"])
def test_other_simulators_agree(tmp_path, simulator):
    if simulator == "icarus" and not shutil.which("iverilog"):
        pytest.skip("needs Icarus Verilog")
    bnn2pga.compile(counted_edges(4, directions=1), tmp_path, stream_width=8)
    assert bnn2pga.verify(tmp_path, simulator=simulator).ok
