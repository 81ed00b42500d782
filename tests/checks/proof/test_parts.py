"""The parts that the proof trusts."""

import random
from importlib import resources
from itertools import product

import pytest

from bnn2pga.checks.failure import Failure
from bnn2pga.checks.proof.base.algebra import algebra_of, constant, truth_tables
from bnn2pga.checks.proof.base.claims import ActivationClaim, ArgmaxClaim, SumClaim
from bnn2pga.checks.proof.base.reference import Interval, Staircase
from bnn2pga.checks.proof.certificate import AdderPlan, PlannedSum
from bnn2pga.checks.proof.datapath.gates import GateGraph
from bnn2pga.checks.proof.sums import AdderIdentities
from bnn2pga.tools.run import run, workspace


def answer(claim, *operands):
    """What a claim wants for operands that are `(value, width)`, and whether it wants anything."""
    with algebra_of(0) as (logic, _):
        words, applies = claim(logic, [constant(*operand) for operand in operands])
    return [sum(-bit << place for place, bit in enumerate(word)) for word in words], bool(applies)


def test_the_claims_mean_what_integers_do():
    rng = random.Random(0)
    for _ in range(200):
        a, b, c = (rng.randrange(8) for _ in range(3))
        assert answer(SumClaim(4), (a, 3), (b, 3), (c, 3)) == ([(a + b + c) % 16], True)
        players = [word for i, value in enumerate((a, b, c)) for word in ((value, 3), (i, 2))]
        for best in (min, max):
            wanted = [best(a, b, c), [a, b, c].index(best(a, b, c))]
            assert answer(ArgmaxClaim(best is max), *players) == (wanted, True)
        steps = tuple(sorted(rng.choices(range(1, 32), k=5)))
        codes = tuple(rng.choices(range(8), k=6))
        terms = (3, Interval(0, 7)), (-2, Interval(0, 5))
        neuron = ActivationClaim(terms, 10, 5, Staircase(31, steps, codes), 3)
        (code,), applies = answer(neuron, (a, 3), (b, 3))
        assert applies == (b <= 5)
        assert not applies or code == codes[sum(3 * a - 2 * b + 10 >= step for step in steps)]


@pytest.mark.parametrize("width", [4, 12], ids=["tables", "diagrams"])
def test_functions_are_equal_just_if_their_numbers_are(width):
    with algebra_of(2 * width) as (logic, variables):
        a, b = variables[::2], variables[1::2]
        assert logic.add(a, b) == logic.add(b, a)
        carry = logic.add([*a, 0], [~bit for bit in b])[-1]
        assert carry == logic.exceeds(a, b) != ~logic.exceeds(b, a)
        assert logic.within(a, 5, 5) not in (0, -1)


HALF_ADDER = [([[2, 4]], [6, 8])]
BOTH = [(0, 1), (1, 1)]


def test_sums_give_their_weights():
    sums = [PlannedSum([6, 8], 0, BOTH, []), PlannedSum([0, 6, 8, 0], 0, [], [(0, 2)])]
    assert AdderIdentities(AdderPlan([1, 1], HALF_ADDER, sums)).weights == [
        {0: 1, 1: 1},
        {0: 2, 1: 2},
    ]


@pytest.mark.parametrize(
    ("adders", "sums", "reason"),
    [
        (HALF_ADDER, [PlannedSum([6, 8], 1, BOTH, [])], "do not add up"),
        (HALF_ADDER, [PlannedSum([6, 8], 0, [(0, 1), (1, 2)], [])], "do not add up"),
        ([([[2, 4]], [6])], [PlannedSum([6, 0], 0, BOTH, [])], "drops a carry"),
        (
            HALF_ADDER,
            [PlannedSum([6], 0, BOTH, []), PlannedSum([6, 0], 0, [], [(0, 1)])],
            "overflowed",
        ),
        ([([[2, 6]], [6, 8])], [], "before it is made"),
        ([*HALF_ADDER, ([[2]], [6])], [], "not new"),
        ([*HALF_ADDER, ([[3, 4]], [6, 10])], [], "not new"),
    ],
)
def test_false_arithmetic_is_refused(adders, sums, reason):
    with pytest.raises(Failure, match=reason):
        AdderIdentities(AdderPlan([1, 1], adders, sums))


def test_the_queue_monitor_s_lemma_holds_whatever_the_design_does():
    folder = resources.files("bnn2pga.checks.proof") / "monitors"
    files = {name: (folder / name).read_text() for name in ("queue.v", "started.v")}
    script = (
        "read_verilog -formal queue.v started.v; hierarchy -top queue -chparam STAGES 3 "
        "-chparam LATENCY 5; proc; flatten; sat -seq 10 -prove in_order 1 -verify"
    )
    with workspace(files) as path:
        assert "SUCCESS" in run("yosys", ["-p", script], path).stdout


def test_a_half_adders_sum_and_carry_exclude_each_other():
    graph = GateGraph()
    a = graph.leaf()
    b = graph.leaf()
    for flip_a, flip_b in product((0, 1), repeat=2):
        total = graph.xor(a ^ flip_a, b ^ flip_b)
        carry = graph.mux(a ^ flip_a, b ^ flip_b, 0)
        assert graph.exclusive(total, carry) == (total, carry)


def test_every_gate_of_the_graph_keeps_its_function():
    rng = random.Random(0)
    for _ in range(200):
        graph = GateGraph()
        leaves = [graph.leaf() for _ in range(3)]
        given = {leaf >> 1: table for leaf, table in zip(leaves, truth_tables(3), strict=True)}
        literals = [0, *leaves]
        for _ in range(12):
            pins = [rng.choice(literals) ^ rng.getrandbits(1) for _ in range(3)]
            pins[2] = rng.choice([0, pins[1] ^ 1, pins[2]])  # an AND, an XOR or a multiplexer
            literals.append(graph.mux(*pins))
            select, high, low, gate = graph.evaluate([*pins, literals[-1]], given)
            assert (gate ^ (select & high | ~select & low)) & 0xFF == 0
