"""Keras files against NumPy, and against what QKeras and Larq themselves gave."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from bnn2pga.readers import Reading, read_model
from tests.readers.keras.files import FORMATS, dense, functional, layer, save, sequential, source
from tests.readers.onnx.graphs import results

pytestmark = pytest.mark.usefixtures("no_child")

RECORDED = tomllib.loads(Path(__file__).with_name("quantisers.toml").read_text())
LARQ = "ste_", "dorefa", "approx_", "magnitude_"
BINARY = {
    "input_quantizer": "ste_sign",
    "kernel_quantizer": {"class_name": "SteSign", "config": {}},
}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def sign(x):
    return np.where(x >= 0, 1, -1)


def batch_norm(size, name="norm"):
    gamma, beta, mean, deviation = normal(4, size, seed=len(name))
    made = layer("BatchNormalization", gamma, beta, name=name, fixed=[mean, deviation**2], axis=-1)
    return made, lambda x: (x - mean) / np.sqrt(deviation**2 + 1e-3) * gamma + beta


def scores(path, rows, input_range=None):
    found = read_model(path, Reading(input_range=input_range, output="scores"))
    assert found.check(rows).passed
    return results(found.network, rows).reshape(len(rows), -1)


@pytest.mark.parametrize("name", RECORDED["activations"])
def test_an_activation(tmp_path, name):
    quantiser = layer("QActivation", activation=name)
    if name.startswith(LARQ):
        quantiser = dense([[1]], "QuantDense", input_quantizer=name)
    model = sequential(source(1), quantiser)
    found = scores(save(model, tmp_path / "m.h5"), np.float32(RECORDED["values"])[:, None])
    np.testing.assert_allclose(found[:, 0], RECORDED["activations"][name], 1e-5, 1e-7)


@pytest.mark.parametrize("name", RECORDED["kernels"])
def test_a_kernel_and_its_automatic_scale(tmp_path, name):
    kind = "QuantDense" if name.startswith(LARQ) else "QDense"
    model = sequential(source(4), dense(RECORDED["kernel"], kind, kernel_quantizer=name))
    found = scores(save(model, tmp_path / "m.h5"), np.eye(4), "0:1")
    np.testing.assert_allclose(found.ravel(), RECORDED["kernels"][name], 1e-5, 1e-7)


@pytest.mark.parametrize("suffix, major", FORMATS)
def test_a_functional_model_with_shared_and_nested_layers(tmp_path, suffix, major):
    first, second, last = normal(5, 6), normal(6, 6), normal(12, 3)
    (norm, normalise), (inner_norm, normalise_inner) = batch_norm(6), batch_norm(6, "inner norm")
    shared = dense(first, "QuantDense", "shared", **BINARY)
    nested = sequential(source(6), inner_norm, dense(second, "QuantDense", **BINARY), name="nested")
    add, join = layer("Subtract"), layer("Concatenate", axis=-1)
    end = dense(last, "QuantDense", "end", **BINARY)
    a, b = shared.on(("a", 0)), shared.on(("b", 0))
    output = end.on(join.on(norm.on(a), add.on(nested.on(b), a)))
    layers = [source(5, name="a"), source(5, name="b"), shared, nested, norm, add, join, end]
    path = save(functional(layers, [output]), tmp_path / f"m{suffix}", major)

    rows = normal(100, 10)
    a, b = sign(rows[:, :5]) @ sign(first), sign(rows[:, 5:]) @ sign(first)
    joined = np.hstack([normalise(a), sign(normalise_inner(b)) @ sign(second) - a])
    np.testing.assert_array_equal(scores(path, rows), sign(joined) @ sign(last))


@pytest.mark.parametrize("pad_values", [0.0, 1.0])
def test_a_strided_convolution_with_a_pool_before_its_batch_norm(tmp_path, pad_values):
    kernel, last, (norm, normalise) = normal(3, 3, 2, 4), normal(24, 3), batch_norm(4)
    window = {"strides": [2, 1], "padding": "same", "pad_values": pad_values, "use_bias": False}
    model = sequential(
        source(8, 6, 2),
        layer("QuantConv2D", kernel, **window, **BINARY),
        layer("MaxPooling2D", pool_size=[2, 2]),
        norm,
        layer("Flatten"),
        dense(last, "QuantDense", **BINARY),
    )
    rows = normal(50, 8, 6, 2)
    padded = np.pad(sign(rows), [(0, 0), (0, 1), (1, 1), (0, 0)], constant_values=pad_values)
    sums = np.einsum("nhwcij,ijco->nhwo", sliding_window_view(padded, (3, 3), (1, 2)), sign(kernel))
    pooled = sums[:, ::2].reshape(50, 2, 2, 3, 2, 4).max(axis=(2, 4))
    expected = sign(normalise(pooled)).reshape(50, -1) @ sign(last)
    np.testing.assert_array_equal(scores(save(model, tmp_path / "m.h5"), rows), expected)


def test_a_causal_depthwise_convolution(tmp_path):
    kernel = np.rint(normal(2, 2, 3) * 2)
    model = sequential(
        source(4, 2),
        layer("Rescaling", scale=0.5, offset=-1),
        layer("UpSampling1D", size=2),
        layer("DepthwiseConv1D", kernel, padding="causal", dilation_rate=[3], use_bias=False),
        layer("Cropping1D", cropping=[1, 2]),
        layer("Activation", activation="relu"),
        layer("GlobalAveragePooling1D"),
    )
    rows = np.random.default_rng(0).integers(0, 4, (50, 4, 2))
    x = np.pad((rows / 2 - 1).repeat(2, axis=1), [(0, 0), (3, 0), (0, 0)])[..., None]
    sums = (x[:, :8] * kernel[0] + x[:, 3:] * kernel[1]).reshape(50, 8, 6)
    expected = np.maximum(sums[:, 1:-2], 0).mean(axis=1)
    np.testing.assert_allclose(
        scores(save(model, tmp_path / "m.h5"), rows, "0:3"), expected, atol=1e-9
    )


def test_a_batch_norm_is_folded_before_the_kernel_is_quantised(tmp_path):
    folded = layer(
        "QConv2DBatchnorm",
        *([[[[0.3, 0.3]]]], [0, 0], [2, -1], [0.5, 0]),  # kernel, bias, gamma, beta
        fixed=[7, [0, 1], [1, 1]],  # iteration, mean, variance
        kernel_quantizer="quantized_bits(3,0,alpha=1)",
        epsilon=0,
    )
    path = save(sequential(source(1, 1, 1), folded), tmp_path / "m.h5")
    assert scores(path, np.eye(2, 1), "0:1").tolist() == [[1, 0.75], [0.5, 1]]
