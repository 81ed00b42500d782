"""The reader through the commands: approximations, its own check, tables and `inspect`."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from bnn2pga.readers.onnx.lower import thresholds
from tests.cli.user import bnn2pga
from tests.readers.onnx.graphs import Builder, every_row, read, runtime

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.normal(size=(3, 16, 16)).astype(np.float32)
SIGNS = np.sign(FLOATS)
ROWS = RANDOM.uniform(-0.5, 3.5, (200, 16)).astype(np.float32)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(g, *outputs):
    onnx.save(model := g.model(*outputs), "model.onnx")
    return model


def layers(first, second, last):
    g = Builder()
    x = g.Sign(g.Add(g.MatMul(g.input(16), first, name="first"), 0.3))
    x = g.Sign(g.Add(g.MatMul(x, second, name="second"), 0.3))
    return save(g, g.MatMul(x, last, name="last"))


def changed_rows(model, rows, *options):
    """The count that `run` reports, which must be the true one."""
    np.save("x.npy", rows)
    typed = bnn2pga("run", "model.onnx", "--inputs=x.npy", "--save=y.npy", *options, "--json")
    theirs = runtime(model, rows)[0]
    theirs = theirs.argmax(axis=1) if theirs.shape[1] > 1 else theirs
    assert typed.json["changed_rows"] == (np.load("y.npy") != theirs).sum()
    return typed.json["changed_rows"]


def test_inputs_are_rounded_only_on_request():
    model = layers(*SIGNS)
    assert changed_rows(model, ROWS, "--input-range=0:3:0.25", "--round-inputs") > 0
    refused = bnn2pga("run", "model.onnx", "--inputs=x.npy", "--input-range=0:3", status=2)
    assert "--round-inputs" in refused.err


def test_the_suggested_range_works():
    layers(*SIGNS)
    np.save("x.npy", ROWS)
    refused = bnn2pga("run", "model.onnx", "--inputs=x.npy", status=2)
    options = " ".join(refused.err.split()).partition("rows fit ")[2].split()
    assert "200" in bnn2pga("run", "model.onnx", "--inputs=x.npy", "--save=y.npy", *options).out


def test_more_weight_bits_change_fewer_rows():
    model, rows = layers(FLOATS[0], SIGNS[1], FLOATS[2]), np.rint(ROWS).clip(0, 3)
    few, many = (
        changed_rows(model, rows, "--input-range=0:3", f"--weight-bits={n}") for n in (3, 12)
    )
    assert few > many
    found = read(model, "0:3", weight_bits=3)
    assert np.abs(found.network.sources("first")["x"].weights).max() == 3
    assert found.check(rows).passed


def test_a_middle_layer_is_never_rounded():
    layers(SIGNS[0], FLOATS[1], SIGNS[2])
    typed = bnn2pga("inspect", "model.onnx", "--input-range=0:3", "--weight-bits=8", status=2)
    assert "node 'second'" in typed.err


def test_weight_bits_take_in_a_standardisation():
    g = Builder()
    x = g.Div(g.Sub(g.input(16), FLOATS[0, 0]), np.abs(FLOATS[0, 1]) + 0.5)
    model = save(g, g.MatMul(x, SIGNS[0]))
    assert (
        changed_rows(model, np.rint(ROWS).clip(0, 3), "--input-range=0:3", "--weight-bits=10") < 9
    )


def test_a_fault_in_the_reader_fails_the_build(tmp_path, monkeypatch):
    right = thresholds.with_thresholds
    monkeypatch.setattr(
        thresholds,
        "with_thresholds",
        lambda wire, cuts, kind, shift, codes: right(
            wire, cuts, kind, shift + (wire.name == "second")
        ),
    )
    layers(*SIGNS)
    typed = bnn2pga("build", "model.onnx", "--input-range=0:3", "-o", "out", status=1)
    assert "layer 'second'" in typed.out + typed.err
    assert not (tmp_path / "out").exists()


def test_a_difference_from_rounding_is_listed():
    g = Builder()
    sums = g.MatMul(g.input(2), [[1], [1]], name="close")
    model = save(g, g.Greater(g.Add(g.Mul(sums, 1e-9), 1), 1))  # float32 loses the sum
    check = read(model, "0:1").check()
    assert check.passed and "layer 'close'" in check.rounding[0]
    assert "within float rounding" in bnn2pga("inspect", "model.onnx", "--input-range=0:1").out


def test_inspect_names_the_idle_neurons():
    g = Builder()
    weights = [[0.51, 1, 2, 1], [0.1, -1, -2, 1]]
    x = g.Greater(g.Add(g.MatMul(g.input(2), weights, name="hidden"), [-1, 0, 0, 0]), 0)
    save(g, g.Greater(g.MatMul(g.Cast(x, to=TensorProto.FLOAT), [[1], [1], [1], [0]]), 0))
    out = bnn2pga("inspect", "model.onnx", "--input-range=0:1").out
    assert re.search(r"hidden +dense +4 +2 .* 1 constant, 1 duplicated, 1 unused", out)
    assert "can never fire" in out
    assert "can never fire" in bnn2pga("compile", "model.onnx", "--input-range=0:1").out


def sigmoid_xor(g):
    x = g.Sigmoid(g.Gemm(g.input(2), [[5.93, 3.71], [6.02, 3.68]], [-2.47, -5.66]))
    return g.Sigmoid(g.Gemm(x, [[7.52], [-8.13]], [-3.41]))


@pytest.mark.parametrize("decide", [lambda g, p: g.Greater(p, 0.5), lambda g, p: g.Round(p)])
def test_a_float_network_is_tabulated(decide):
    g = Builder()
    model = save(g, decide(g, sigmoid_xor(g)))
    ran = bnn2pga("run", "model.onnx", "--input-range=0:1", "--json").json
    assert ran["outputs"] == [[0], [1], [1], [0]] and "tabulated" in ran["notes"][0]
    assert changed_rows(model, ROWS[:, :2] / 3, "--input-range=0:1", "--round-inputs") > 0


def test_a_probability_is_decided_on_request():
    g = Builder()
    save(g, sigmoid_xor(g))
    assert "--output class" in bnn2pga("run", "model.onnx", "--input-range=0:1", status=2).err
    ran = bnn2pga("run", "model.onnx", "--input-range=0:1", "--output=class", "--json").json
    assert ran["outputs"] == [[0], [1], [1], [0]]


def test_a_float_classifier_is_tabulated():
    g = Builder()
    x = g.Tanh(g.MatMul(g.input(3), FLOATS[0, :3]))
    model = save(g, g.Softmax(g.MatMul(x, FLOATS[1, :, :3])))
    np.save("x.npy", rows := every_row([-1, 0, 1], 3))
    np.save("y.npy", runtime(model, rows)[0].argmax(axis=1))
    bnn2pga("run", "model.onnx", "--input-range=-1:1", "--inputs=x.npy", "--expected=y.npy")
