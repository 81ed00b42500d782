import io
from collections import defaultdict
from dataclasses import replace

import pytest
from vcd.reader import TokenKind, tokenize

from bnn2pga.checks import verify_design
from tests.checks.designs import with_threshold_moved
from tests.cli.user import XOR, bnn2pga


def waves(text):
    """Each signal's changes by time, under its dotted name."""
    scopes, names, changes, time = [], {}, defaultdict(dict), 0
    for token in tokenize(io.BytesIO(text.encode())):
        if token.kind is TokenKind.SCOPE:
            scopes.append(token.scope.ident)
        elif token.kind is TokenKind.UPSCOPE:
            scopes.pop()
        elif token.kind is TokenKind.VAR:
            names[token.var.id_code] = ".".join([*scopes, token.var.reference])
        elif token.kind is TokenKind.CHANGE_TIME:
            time = token.time_change
        elif token.kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
            changes[names[token.data.id_code]][time] = token.data.value
    return changes


def at(changes, clock):
    return int(changes[max(time for time in changes if time <= 10 * clock)])


def test_the_waveform_has_the_networks_names(tmp_path):
    bnn2pga("compile", XOR, "-o", tmp_path)
    assert "top.vcd" in bnn2pga("verify", tmp_path, "--vcd").out
    names = {name.rpartition(".")[2] for name in waves((tmp_path / "top.vcd").read_text())}
    assert names >= {"clk", "s_axis_tvalid", "a", "b", "neither", "both"}


@pytest.mark.parametrize("kind", ["comb", "tree"])
def test_the_waveform_shows_the_failing_row(compiled, kind):
    design = compiled(kind)
    network = with_threshold_moved(design.network, "hidden", 2, 1)
    found = verify_design(replace(design, network=network), vcd=True)
    mismatch, signals = found.mismatch, waves(found.files["top.vcd"])
    start = mismatch.clock - design.manifest.latency
    [delay] = [probe.delay for probe in design.manifest.probes if probe.node == "hidden"]
    assert [at(signals[f"top.inputs.x_{n}"], start) for n in range(6)] == mismatch.input
    assert at(signals["top.hidden.hidden_2"], start + delay) == mismatch.neuron_got
    assert [at(signals["top.outputs.y"], mismatch.clock)] == mismatch.got
