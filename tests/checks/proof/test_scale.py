"""The steps that let one row, one position or one interval stand for many hide no fault."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from bnn2pga.checks.failure import Failure
from bnn2pga.checks.proof import prove_design
from bnn2pga.checks.proof.base.reference import Interval, Staircase
from bnn2pga.checks.proof.datapath import neurons
from bnn2pga.checks.proof.datapath.activation import Activation, SumBit
from bnn2pga.checks.proof.datapath.gates import GateGraph
from bnn2pga.checks.proof.datapath.linear import CodeBits, Rewriter
from bnn2pga.network import (
    DenseEdge,
    KernelEdge,
    Layer,
    Linear,
    Network,
    Pool,
    PoolEdge,
    Thresholds,
    Window,
)
from tests import networks
from tests.checks.designs import classifier, with_threshold_moved, write_design
from tests.checks.proof.test_folded import proved, rejected
from tests.gateware.folded import samples
from tests.gateware.folded.banks import filter_bank

SLOW = pytest.mark.slow


def changed(design, folder, old, new):
    """The design with the first match of a pattern replaced in its Verilog."""
    text, count = re.subn(old, new, design.verilog.read_text(), count=1)
    assert count
    design = replace(design, folder=folder)
    design.verilog.write_text(text)
    return design


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Two padded filters on 7×9 pixels that stream through, with no probes in the manifest.

    A row has 63 words, so the rings' pointers repeat only after 32 rows.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bnn2pga.gateware.folded.fit.planner.STORED_BITS", 0)
        network = samples.filter_(7, width=9)
        design, _ = write_design(
            tmp_path_factory.mktemp("image"), network, arch="folded", interval=63
        )
    return replace(design, manifest=replace(design.manifest, probes=[]))


def test_an_image_with_no_probes(image):
    proved(image)


ONE_PLACE = {
    "one pixel of a layer": (
        r"x_word_2 <= x_buffer_out_2",
        r"\g<0> ^ {1'b0, loop_line == 3'd4 && loop_column == 4'd6}",
    ),
    "one beat of the input": (
        r"filling \? 8'd0 : i__payload\[7:0\]",
        r"(\g<0>) ^ {7'd0, beat == 4'd11}",
    ),
    "one zero after an early tlast": (r"filling \? 8'd0", "filling && beat != 4'd9 ? 8'd0"),
    "one word of the result": (
        r"earlier_beats <= \{queue_out",
        r"\g<0> ^ {1'b0, word_number == 6'd41}",
    ),
    "one word of the result, in every eighth row": (
        r"earlier_beats <= \{queue_out",
        r"\g<0> ^ {1'b0, word_number == 6'd41 && read == 3'd5}",
    ),
    "an address, in every 32nd row": (
        r"x_address_2 <= x_read_at",
        r"\g<0> ^ {4'd0, x_read_at == 5'd3 && loop_line == 3'd4 && loop_column == 4'd6}",
    ),
    "a pointer, in every 32nd row": (
        r"x_read_at <= x_read_at \+ 5'd1",
        r"\g<0> + {4'd0, x_read_at == 5'd3 && loop_line == 3'd4 && loop_column == 4'd6}",
    ),
    "the place of a write, after a pause": (
        r"else if \(advance & from_x_valid\) x_buffer_written",
        "else if (from_x_valid) x_buffer_written",
    ),
    "a beat that passes unseen after a pause": (r"else advance <= moves", "else advance <= 1'b1"),
}


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(name, marks=[SLOW] * ("32nd" not in name and "pixel" not in name))
        for name in ONE_PLACE
    ],
)
def test_a_fault_in_one_place(image, tmp_path, fault):
    rejected(changed(image, tmp_path, *ONE_PLACE[fault]))


@SLOW
def test_a_valid_flag_is_only_a_hint(image, tmp_path):
    """The name is given to the flag of the clock before."""
    design = changed(image, tmp_path, "", "")
    text = design.verilog.read_text().replace("result_valid", "real_valid")
    design.verilog.write_text(re.sub(r"reg due\b.*;", r"\g<0> wire result_valid = due;", text))
    assert prove_design(design).verdict in ("failed", "none")


@SLOW
def test_a_long_interval_with_sizes_that_share_no_factor(tmp_path):
    network = Network()
    network.add("x", networks.plain_input((1, 301, 15), 256))
    rng = np.random.default_rng(0)
    edge = KernelEdge(rng.integers(-99, 100, (3, 1, 3, 15)), Window((1, 301, 15), (1, 3)))
    network.add("a", Layer((1, 299, 3), Thresholds(np.array([[0], [500], [-900]]))), {"x": edge})
    pool = PoolEdge(Window((1, 299, 3), (1, 23), (1, 23)))
    network.add("pool", Pool((1, 13, 3), np.ones(3, np.bool_)), {"a": pool})
    networks.add_output(network, "pool")
    design, _ = write_design(tmp_path, network, arch="folded", interval=200_000)
    assert design.manifest.interval > 20_000
    proved(design)


def test_a_reset_that_leaves_a_port_busy(copy_of):
    """Results stay right, but come less often than the manifest says."""
    reset = r"(if \(rst\) rows_in_flight <= \d+'d)0"
    assert "interval" in rejected(copy_of(reset, r"\g<1>1", arch="folded", interval=12))


@SLOW
def test_a_latency_that_only_the_first_row_keeps(copy_of):
    """A later result is offered a clock late, if it comes after a pause."""
    design = copy_of(arch="folded", interval=12)
    late = (
        "reg used = 1'b0; reg was_waiting = 1'b0; wire is_filled = read != written;\n"
        "  always @(posedge clk) used <= ~rst & (used | o__valid);\n"
        "  always @(posedge clk) was_waiting <= ~rst & is_filled;\n"
        "  wire waiting = is_filled & (was_waiting | ~used);"
    )
    design = changed(design, design.folder, "wire waiting = read != written;", late)
    assert "latency" in rejected(design)


@pytest.fixture(scope="module")
def addressed(tmp_path_factory):
    design, _ = write_design(tmp_path_factory.mktemp("bank"), filter_bank(rate=100), hop=8)
    return design.inner[0]


@SLOW
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (r"from_x_address <= from_x_address \+", "from_x_address <= from_x_address -", "neuron"),
        (
            r"always @\(posedge clk\)\s+if \(rst\) launch <= 1'b0;\s+else launch <= admitted;",
            "reg late = 1'b0;\n  always @(posedge clk) late <= admitted & ~rst;\n"
            "  always @(posedge clk) launch <= late & ~rst;",
            "could lose, repeat or delay",
        ),
    ],
    ids=["address", "late launch"],
)
def test_faults_in_a_core_that_reads_by_address(addressed, tmp_path, old, new, problem):
    assert addressed.manifest.addressed
    assert problem in rejected(changed(addressed, tmp_path, old, new))


@SLOW
def test_adders_of_plain_gates(tmp_path):
    design, _ = write_design(tmp_path, classifier(90, 2), arch="folded", target="asic", interval=30)
    proved(design)
    rejected(replace(design, network=with_threshold_moved(design.network, "hidden", 1, 1)))


@SLOW
def test_many_steps_on_a_wide_sum(tmp_path):
    rng = np.random.default_rng(0)
    network = Network()
    network.add("x", networks.plain_input((3,), 1 << 16))
    edges = {"x": DenseEdge(rng.integers(-5000, 5000, (2, 3)) | 1)}
    networks.add_output(network, networks.add_layer(network, "wide", (2,), edges, rng, 31))
    design, _ = write_design(tmp_path, network, arch="folded", interval=100)
    proved(design)
    rejected(replace(design, network=with_threshold_moved(network, "wide", (1, 17), 1)))


def exceeds(graph, bits, limit):
    result = 0
    for place, bit in enumerate(bits):
        result = graph.mux(bit, result, 0) if limit >> place & 1 else graph.mux(bit, 1, result)
    return result


@pytest.mark.parametrize("seed", range(6))
def test_intervals_find_a_single_wrong_sum(seed):
    """The gates count the steps modulo 2, from the 40 bits of `factor·excess + offset`."""
    rng = random.Random(seed)
    span = (1 << 30) - rng.randrange(1000)
    factor = rng.choice([1, 5, -1, -77])
    offset = (1 << 38) + rng.randrange(1 << 20)
    steps = sorted(rng.sample(range(1, span), 12))
    staircase = Staircase(span, tuple(steps), (0, 1) * 6 + (0,))
    graph = GateGraph()
    bits = [graph.leaf() for _ in range(40)]
    known = {bit >> 1: SumBit(factor, offset, place, False) for place, bit in enumerate(bits)}

    def reaches(step):
        if factor > 0:
            return exceeds(graph, bits, factor * step + offset - 1)
        return exceeds(graph, bits, factor * step + offset) ^ 1

    code = 0
    for step in steps:
        code = graph.xor(code, reaches(step))
    assert Activation(graph, [code], known, range(span + 1)).gives(staircase)
    for wrong in (0, rng.randrange(span), steps[3], span):
        spoiled = graph.xor(code, graph.xor(reaches(wrong), reaches(wrong + 1)))
        assert not Activation(graph, [spoiled], known, range(span + 1)).gives(staircase)

    # The same gates serve a staircase that is three times as wide, at every third sum from 1001.
    sums = range(1001, 1002 + 3 * span, 3)
    for delay in (-3, -2, 0, 1):
        wider = Staircase(sums.stop, (7, *(sums[n] + delay for n in steps)), (1, *staircase.codes))
        assert Activation(graph, [code], known, sums).gives(wider) == (-3 < delay < 1)


def added(graph, a, b, carry=0):
    """The sum of two words, without its last carry."""
    total = []
    for left, right in zip(a, b, strict=True):
        total.append(graph.xor(graph.xor(left, right), carry))
        carry = graph.majority(left, right, carry)
    return total


def counted(graph, bits, width):
    total = [0] * width
    for bit in bits:
        total = added(graph, total, [0] * width, bit)
    return total


@pytest.mark.parametrize("overflows", [False, True])
def test_a_count_that_just_fills_its_word(overflows):
    """Of 64 bits, 63 fit a word of six. A count of all 64 in it wraps when all are set."""
    graph = GateGraph()
    bits = [graph.leaf() for _ in range(64)]
    if overflows:
        code = added(graph, [*counted(graph, bits, 6), 0], [1] + [0] * 6, 0)
    else:
        # The lowest sum bit of three is kept apart, for the next adder.
        kept, carry = added(graph, [bits[0], 0], [bits[1], 0], bits[2])
        word = added(graph, counted(graph, bits[3:], 6), [0, carry, 0, 0, 0, 0])
        code = added(graph, [*word, 0], [1] + [0] * 6, kept)
    terms = [neurons.WeightedCode(1, CodeBits([bit], Interval(0, 1))) for bit in bits]
    task = neurons.NeuronTask(code, terms, 0, Staircase(64, None, (1,)))
    guesses = [bit >> 1 for bit in code]
    if overflows:
        with pytest.raises(Failure):
            neurons.check_neuron(graph, Rewriter(graph, {}), task, "it", guesses)
    else:
        neurons.check_neuron(graph, Rewriter(graph, {}), task, "it")


@pytest.mark.parametrize("steps", [None, (5, 6, 20), tuple(range(3, 54, 2))])
@pytest.mark.parametrize("low_bit", [0, 1, "the top bit"])
def test_codes_with_a_constant_or_repeated_bit(low_bit, steps):
    """Most sums in the range then never occur, and the gates give the codes of the others alone."""
    graph = GateGraph()
    tops = [graph.leaf() for _ in range(18)]
    count = counted(graph, tops, 5)
    codes = [[top if low_bit == "the top bit" else low_bit, top] for top in tops]
    staircase = Staircase(54, steps, tuple(range(len(steps or ()) + 1)))
    sums = np.arange(19) * 3 if low_bit == "the top bit" else np.arange(19) * 2 + 18 * low_bit

    def check(wanted):
        code = []
        for place in range(6):
            level, *others = (wanted >> place & 1).tolist()
            for number, other in enumerate(others):
                level = graph.mux(exceeds(graph, count, number), other, level)
            code.append(level)
        terms = [neurons.WeightedCode(1, CodeBits(bits, Interval(0, 3))) for bits in codes]
        task = neurons.NeuronTask(code, terms, 0, staircase)
        neurons.check_neuron(graph, Rewriter(graph, {}), task, "it")

    check(staircase(sums))
    for wrong in (0, 7, 18):
        with pytest.raises(Failure):
            check(staircase(sums) ^ (np.arange(19) == wrong))


@SLOW
def test_a_class_that_waits_in_a_buffer_for_a_later_output(tmp_path):
    rng = np.random.default_rng(0)
    network = Network()
    network.add("x", networks.plain_input((6,), 4))
    edge = DenseEdge(rng.integers(-3, 4, (3, 6)))
    network.add("scores", Layer((3,), Linear(np.full(3, 60))), {"x": edge})
    networks.add_layer(
        network, "a", (8,), {"scores": DenseEdge(rng.integers(-3, 4, (8, 3)))}, rng, 2
    )
    networks.add_layer(network, "b", (8,), {"a": DenseEdge(rng.integers(-3, 4, (8, 8)))}, rng, 2)
    networks.add_output(network, "scores", True, name="winner")
    networks.add_output(network, "b", name="later")
    design = write_design(tmp_path / "right", network, arch="folded", interval=30)[0]
    assert re.search(r"if \(from_winner_valid\) source\d\[", design.verilog.read_text())
    proved(design)
    rejected(changed(design, tmp_path, r"result_data <= argmax_y", "result_data <= ~argmax_y"))
    rejected(changed(design, tmp_path, r"<= from_winner_data", "<= ~from_winner_data"))
    rejected(changed(design, tmp_path, r"source1\[(source1_address0)\]", r"source1[~\1]"))
