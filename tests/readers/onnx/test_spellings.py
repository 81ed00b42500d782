"""Older opsets, onnxruntime's operators, resizing, casts and the ends of classifiers."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization

from bnn2pga.errors import InputError
from tests.readers.onnx.graphs import (
    Builder,
    assert_matches_runtime,
    every_row,
    floats,
    ints,
    read,
    results,
    runtime,
    signs,
)

FLOAT = TensorProto.FLOAT
BIPOLAR, SIGNS = "-1:1:2", every_row([-1, 1], 6)
IMAGES = np.random.default_rng(0).integers(0, 4, (20, 2 * 4 * 5)).astype(np.float32)

OLDER = {
    "slice": (9, lambda g, x: g.Slice(x, starts=[1, 0], ends=[3, -1], axes=[2, 3])),
    "slice without axes": (9, lambda g, x: g.Slice(x, starts=[0, 1], ends=[99, 2])),
    "squeeze": (11, lambda g, x: g.Squeeze(g.Unsqueeze(x, axes=[1, -1]), axes=[1])),
    "split": (11, lambda g, x: g.Split(x, outputs=2, axis=3, split=[2, 3])[1]),
    "even split": (13, lambda g, x: g.Split(x, outputs=2, axis=2)[1]),
    "pad": (9, lambda g, x: g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=2.0)),
    "clip": (9, lambda g, x: g.Clip(x, max=2.0)),
    "reduce": (11, lambda g, x: g.ReduceSum(g.ReduceMax(x, axes=[-1]), axes=[1], keepdims=0)),
    "norm": (13, lambda g, x: g.ReduceL1(g.Sub(x, 1), axes=[2, 3])),
    "dropout": (7, lambda g, x: g.Dropout(x, ratio=0.5, outputs=2)[0]),
    "upsample 7": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5])),
    "upsample 9": (9, lambda g, x: g.Upsample(x, [1, 1, 3, 2])),
    "resize 10": (10, lambda g, x: g.Resize(x, [1, 1, 0.6, 1.7])),
    "batch norm": (7, lambda g, x: g.BatchNormalization(x, *floats(4, 2, 4, 5), spatial=0)),
    "quantise": (10, lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, 0.7), 0.7)),
}


@pytest.mark.parametrize("case", OLDER)
def test_an_older_opset(case):
    opset, build = OLDER[case]
    g = Builder(opset)
    model = g.model(build(g, g.input(2, 4, 5)))
    assert_matches_runtime(model, IMAGES, "0:3", output="scores")


def test_broadcasting_along_an_axis_in_opset_6():
    g = Builder(6)
    y = g.PRelu(g.Sub(g.input(2, 4, 5), [1, 2], broadcast=1, axis=1), [2, -1])
    found, x = read(g.model(y), "0:3"), IMAGES.reshape(-1, 2, 20) - [[1], [2]]
    expected = np.where(x < 0, x * [[2], [-1]], x)
    np.testing.assert_array_equal(results(found.network, IMAGES).reshape(x.shape), expected)
    assert found.check().rows and found.check().passed


def test_an_old_softmax_runs_over_all_later_axes():
    g = Builder(11)
    y = g.Softmax(g.Reshape(g.MatMul(g.input(6), signs(6, 4)), ints(-1, 4, 1, 1)))
    assert_matches_runtime(g.model(y), SIGNS, BIPOLAR)


@pytest.mark.parametrize("nearest", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize(
    "mode",
    [
        "asymmetric",
        "half_pixel",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        "tf_half_pixel_for_nn",
        "align_corners",
    ],
)
def test_resize(mode, nearest):
    none = np.zeros(0, np.float32)
    for sizes in ([[1, 1, 2, 1.5]], [[1, 1, 0.3, 0.8]], [none, ints(20, 2, 7, 3)]):
        g = Builder(11 if mode.startswith("tf") else 19)
        x = g.input(2, 4, 5, batch=20)
        y = g.Resize(x, none, *sizes, coordinate_transformation_mode=mode, nearest_mode=nearest)
        assert_matches_runtime(g.model(y), IMAGES, "0:3")


@pytest.mark.parametrize(
    "settings", [{"mode": "linear"}, {"coordinate_transformation_mode": "tf_crop_and_resize"}]
)
def test_other_resizing_is_refused_by_name(settings):
    g = Builder()
    y = g.Resize(g.input(2, 4, 5), [0, 0, -1, 0, 1, 1, 2, 1], [1, 1, 2, 2], **settings)
    with pytest.raises(InputError, match=f"{next(iter(settings.values()))}.* is not supported"):
        read(g.model(y), "0:3")


@pytest.mark.parametrize("include", [0, 1])
def test_an_average_whose_last_window_overhangs(include):
    g = Builder()
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    y = g.AveragePool(g.input(1, 4, 10), count_include_pad=include, **window)
    assert_matches_runtime(g.model(y), IMAGES, "0:3")


@pytest.mark.parametrize(
    "types", [["FLOAT16"], ["BFLOAT16"], ["INT32", "INT8"], ["INT64", "UINT8"], ["INT32", "UINT16"]]
)
def test_a_narrowing_cast_rounds_or_wraps(types):
    g = Builder()
    x = g.MatMul(g.input(3), [[37, -3], [101, 2], [-255, 1]])
    for name in [*types, "FLOAT"]:
        x = g.Cast(x, to=TensorProto.DataType.Value(name))
    assert_matches_runtime(g.model(x), every_row(range(0, 64, 7), 3), "0:63", output="scores")


def test_a_model_that_computes_in_float16():
    g = Builder()
    x = g.Flatten(g.Cast(g.input(2, 3), to=TensorProto.FLOAT16))
    model = g.model(g.Sign(g.MatMul(x, g.Cast(signs(6, 4) / 10, to=TensorProto.FLOAT16))))
    assert len(assert_matches_runtime(model, SIGNS, BIPOLAR).network.layers) == 1
    with pytest.raises(InputError, match="--input-range"):
        read(model)


def test_a_float_that_overflows_an_integer_is_refused():
    g = Builder()
    y = g.Cast(g.MatMul(g.input(6), signs(6, 2)), to=TensorProto.UINT32)
    with pytest.raises(InputError, match="overflow uint32"):
        read(g.model(y), BIPOLAR)


def test_a_cast_of_a_class():
    g = Builder()
    y = g.Cast(g.ArgMax(g.MatMul(g.input(6), signs(6, 3)), axis=1), to=TensorProto.BOOL)
    assert_matches_runtime(g.model(y), SIGNS, BIPOLAR)


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("softmax", ["Softmax", "LogSoftmax"])
def test_one_of_two_probabilities(softmax, column):
    g = Builder()
    scores = g.Add(g.MatMul(g.input(6), signs(6, 2)), [0.5, 1.25])
    model = g.model(g.Gather(getattr(g, softmax)(scores), ints(column), axis=1))
    logits = SIGNS @ signs(6, 2) + [0.5, 1.25]
    lead = logits[:, [column]] - logits[:, [1 - column]]
    for output, expected in (("class", lead > 0), ("scores", lead)):
        found = read(model, BIPOLAR, output=output)
        np.testing.assert_array_equal(results(found.network, SIGNS), expected)
        assert found.check().passed
    with pytest.raises(InputError, match="--output class"):
        read(model, BIPOLAR)


@pytest.mark.parametrize("output", [None, "class", "scores"])
def test_one_of_three_probabilities_is_refused(output):
    g = Builder()
    y = g.Gather(g.Softmax(g.MatMul(g.input(6), signs(6, 3))), ints(1), axis=1)
    with pytest.raises(InputError, match="one of its 3 normalised scores"):
        read(g.model(y), BIPOLAR, output=output)


def test_a_quantiser_after_the_softmax():
    g = Builder()
    scores = g.Softmax(g.Add(g.MatMul(g.input(6), signs(6, 3)), [0, 0.5, 1]))
    y = g.DequantizeLinear(g.QuantizeLinear(scores, 1 / 255), 1 / 255)
    found = assert_matches_runtime(g.model(y), SIGNS, BIPOLAR)
    assert "before the softmax" in found.notes[-1]
    with pytest.raises(InputError, match="close ones tie; use --output class"):
        read(g.model(g.ArgMax(y, axis=1)), BIPOLAR)


def log_loss(g, scores):
    """As skl2onnx writes an SGDClassifier."""
    p = g.Reciprocal(g.Add(g.Exp(g.Mul(scores, -1)), 1))
    total = g.ReduceSum(p, ints(1))
    is_zero = g.Cast(g.Not(g.Cast(total, to=TensorProto.BOOL)), to=FLOAT)
    return g.Div(g.Add(p, is_zero), g.Add(total, g.Mul(is_zero, 3)))


def one_against_the_rest(g, scores):
    return g.Concat(*map(g.Sigmoid, g.Split(scores, outputs=3, axis=1, num_outputs=3)), axis=1)


@pytest.mark.parametrize("bits", [2, 15])
@pytest.mark.parametrize(
    "ending",
    [
        log_loss,
        one_against_the_rest,
        lambda g, x: g.Normalizer(g.Sigmoid(x), norm="L1"),
        lambda g, x: g.Neg(g.Exp(x)),
    ],
)
def test_probabilities_that_keep_the_order_of_the_scores(ending, bits):
    weights = np.random.default_rng(0).integers(-(1 << bits), 1 << bits, (6, 3)) / (1 << bits)
    g = Builder()
    y = g.ArgMax(ending(g, g.Add(g.MatMul(g.input(6), weights.tolist()), floats(3))), axis=1)
    assert_matches_runtime(g.model(y), SIGNS, BIPOLAR)


def test_a_quantiser_without_a_domain_and_an_annotated_input():
    g = Builder()
    model = g.model(g.Quant(g.MatMul(g.input(2), [[1], [-2]]), 1, 0, 3, signed=1, narrow=0))
    rows = every_row(np.arange(-8, 8) / 4, 2)
    expected = runtime(model, rows)[0]
    model.graph.node[-1].domain = ""
    annotation = model.graph.quantization_annotation.add(tensor_name="x")
    annotation.quant_parameter_tensor_names.add(key="finn_datatype", value="FIXED<4,2>")
    network = read(model).network
    np.testing.assert_array_equal(results(network, rows), expected)
    assert network.input_levels.tolist() == [16, 16]
    model.graph.node[0].CopyFrom(helper.make_node("Sign", ["x"], model.graph.node[0].output))
    assert read(model).network.input_levels.tolist() == [3, 3]  # its own quantiser comes first


def test_float_quant_gives_the_levels_of_float4():
    float4 = helper.tensor_dtype_to_np_dtype(TensorProto.FLOAT4E2M1)
    latent, rows = floats(6, 4) * signs(6, 4) * 2, SIGNS / 2
    g = Builder()
    weights = g.FloatQuant(latent, 0.5, 2, 1, 1, 6)
    found = read(g.model(g.FloatQuant(g.MatMul(g.input(6), weights), 1, 2, 1, 1, 6)), "-.5:.5")
    sums = rows @ (np.clip(latent * 2, -6, 6).astype(float4).astype(float) / 2)
    expected = np.clip(sums, -6, 6).astype(float4).astype(float)
    np.testing.assert_array_equal(results(found.network, rows), expected)
    assert found.check().passed


class Rows(quantization.CalibrationDataReader):
    def __init__(self, rows):
        self.batches = iter([{"x": rows}])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_what_onnxruntime_quantises(form, tmp_path):
    random = np.random.default_rng(0)
    g = Builder()
    x = g.LeakyRelu(g.Conv(g.input(2, 4, 5), np.float32(random.normal(size=(2, 2, 2, 2)))))
    x = g.Concat(g.Add(g.Conv(x, np.float32(random.normal(size=(2, 2, 1, 1)))), x), x, axis=1)
    x = g.Flatten(g.Sigmoid(g.AveragePool(x, kernel_shape=[3, 3])))
    model = g.model(g.Gemm(x, np.float32(random.normal(size=(3, 8))), floats(3), transB=1))
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(g.nodes[-1].output[0], FLOAT, ["N", 3])
    )
    rows = np.float32(random.normal(size=(50, 2, 4, 5)))
    quantization.quantize_static(
        model, tmp_path / "q.onnx", Rows(rows), quantization.QuantFormat[form], per_channel=True,
        activation_type=quantization.QuantType.QUInt8, reduce_range=True,
    )  # fmt: skip
    model = onnx.load(tmp_path / "q.onnx")
    assert form == "QDQ" or "QGemm" in [node.op_type for node in model.graph.node]
    found = read(model)
    is_same = np.isclose(results(found.network, rows), runtime(model, rows)[0], 1e-5, 1e-5)
    assert is_same.all(axis=1).mean() > 0.9  # the rest are ties of float32
    assert found.check(rows).passed and found.check(rows).rows


def test_weights_that_onnxruntime_packs_into_bytes():
    random = np.random.default_rng(0)
    packed, zeros = (random.integers(0, 256, shape, np.uint8) for shape in ((3, 2, 8), (3, 1)))
    g = Builder()
    settings = {"K": 20, "N": 3, "bits": 4, "block_size": 16, "domain": "com.microsoft"}
    y = g.MatMulNBits(g.input(20), packed, [[1, 2], [0.5, 3], [1, 1]], zeros, **settings)
    assert_matches_runtime(g.model(y), IMAGES[:, :20], "0:3", output="scores")


def test_an_unforeseen_form_is_not_called_a_fault_of_the_file():
    g = Builder()
    with pytest.raises(InputError, match="this form is not supported") as refusal:
        read(g.model(g.Softmax(g.input(6), axis=7)), BIPOLAR)
    assert "valid" not in str(refusal.value)
