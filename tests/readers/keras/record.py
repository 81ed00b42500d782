"""Saves models with the real libraries, and their results, for `test_recorded.py`.

No two of these libraries run in one environment, so each is recorded in its own:

    python record.py hgq2 recorded/hgq2.zip              hgq2 0.2.0, quantizers 1.2.2, keras 3.15.1
    python record.py qkeras_v3 recorded/qkeras_v3.zip    qkeras-v3 1.3.0, keras 3.16.0
    python record.py keras2 recorded/keras2.zip          tensorflow 2.15.1, qkeras 0.9, larq 0.14

A third argument is another seed. Keras 3 ran on its JAX backend.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
from keras import layers

RANDOM = np.random.default_rng([int(seed) for seed in sys.argv[3:]] or [1])


def pick(*choices):
    return choices[RANDOM.integers(len(choices))]


def chain(shape, *steps):
    x = source = keras.Input(shape)
    for step in steps:
        x = step(x)
    return keras.Model(source, x)


def hgq2():
    from hgq import layers as q
    from hgq.config import QuantizerConfig

    def lane(overflow=None, **more):
        roundings = "RND", "TRN", "RND_CONV", "RND_ZERO", "RND_INF", "RND_MIN_INF", "TRN_ZERO"
        modes = {"overflow_mode": overflow or pick("WRAP", "SAT", "SAT_SYM")}
        modes["round_mode"] = more.pop("round_mode", pick(*roundings))
        return QuantizerConfig(pick("kif", "kbi"), more.pop("place", "datalane"), **modes, **more)

    def weights():
        return {"kq_conf": lane(place="weight"), "bq_conf": lane(place="bias")}

    def branches(x):
        a, b = q.QDense(4, iq_conf=lane("SAT"))(x), q.QDense(4, "relu", iq_conf=lane("SAT"))(x)
        return q.QAveragePow2()([q.QAdd()([a, b]), q.QSubtract()([b, a]), q.QMaximum()([a, b])])

    yield "defaults", chain((6,), q.QDense(5, "relu"), q.QDense(3))
    yield (
        "modes",
        chain(
            (6,),
            q.QDense(5, iq_conf=lane("WRAP", round_mode=pick("TRN", "S_RND_CONV")), **weights()),
            q.QDense(5, iq_conf=lane(scaler=0.5), enable_oq=True, oq_conf=lane(), **weights()),
            q.Quantizer(lane(affine=(2, 0.5))),
            q.QDense(3, bq_conf=QuantizerConfig("dummy"), enable_iq=False),
        ),
    )
    yield (
        "image",
        chain(
            (5, 4, 2),
            q.QConv2D(3, 2, padding="same", activation="relu", **weights()),
            q.QMaxPooling2D(2, 1, iq_conf=lane(heterogeneous_axis=(-1,))),
            q.QBatchNormalization(center=pick(True, False), **weights()),
            q.QAveragePooling2D(2, enable_oq=True),
            layers.Reshape((2, 3)),
            q.QConv1D(2, 2, padding="causal", iq_conf=lane(heterogeneous_axis=())),
            q.QGlobalAveragePooling1D(),
        ),
    )
    yield (
        "mixer",
        chain(
            (4, 3),
            q.QEinsumDenseBatchnorm("bnc,cC->bnC", (4, 3), "relu", bias_axes="C"),
            q.QEinsumDense("bnc,nN->bNc", (3, 3), bias_axes="N", **weights()),
            q.QUnaryFunctionLUT("tanh"),
            pick(q.QMeanPow2(axes=1), q.QSum(axes=1, scale=0.5)),
        ),
    )
    yield "table", chain((6,), q.QBatchNormDense(6), q.QAffinedUnaryFunctionLUT("silu"))
    yield "branches", chain((5,), branches, q.QDense(3))


def qkeras_models(q, is_v3):
    def bits(alpha=None):
        return q.quantized_bits(4, pick(0, 1), 1, alpha=alpha or pick(1, "auto_po2"))

    def weights(*roles):
        return {f"{role}_quantizer": bits() for role in roles} | {"bias_quantizer": bits(1)}

    def relu():
        return q.QActivation(pick("quantized_relu(3,1)", q.quantized_relu(3, 2)))

    first = "quantized_bits(4,1)"
    stride = pick(1, 2, 3)
    transposed = {"strides": stride, "padding": pick("same", "valid")}
    yield (
        "windows",
        chain(
            (4, 4, 2),
            *(q.QActivation(first), q.QConv2DBatchnorm(3, 2, **weights("kernel")), relu()),
            *(q.QDepthwiseConv2DBatchnorm(2, **weights("depthwise")), relu()),
            *(q.QConv2DTranspose(2, pick(2, 3), **transposed, **weights("kernel")), relu()),
            q.QSeparableConv2D(2, 2, padding="same", **weights("depthwise", "pointwise")),
            *(relu(), q.QDepthwiseConv2D(1, depth_multiplier=2, **weights("depthwise")), relu()),
            q.QAveragePooling2D(2, average_quantizer="quantized_bits(4,0,1)"),
        ),
    )
    dense = [q.QActivation(first), q.QDense(6, kernel_quantizer=pick("ternary()", "binary()"))]
    dense += [layers.BatchNormalization(), layers.Activation(q.binary_tanh)]
    dense += [q.QDense(6, activation=q.quantized_tanh(3), kernel_quantizer="quantized_po2(4)")]
    if is_v3:
        frozen = q.quantized_bits(4, alpha="auto_po2", post_training_scale=np.full((1, 5), 2.0))
        dense += [q.QDenseBatchnorm(6, use_bias=False, **weights("kernel")), relu()]
        dense += [q.QDense(5, kernel_quantizer=frozen, kernel_pruner=q.MagnitudePruner(0.5))]
    else:
        dense += [q.QDense(5, **weights("kernel")), q.QBatchNormalization()]
    yield "dense", chain((8,), *dense, relu(), q.QDense(3, **weights("kernel")))


def qkeras_v3():
    import qkeras

    yield from qkeras_models(qkeras, is_v3=True)


def keras2():
    import larq
    import qkeras
    import tensorflow as tf

    qkeras.qconvolutional.array_ops.stack = tf.stack  # which TensorFlow has moved since
    yield from qkeras_models(qkeras, is_v3=False)
    binary = {"input_quantizer": "ste_sign", "kernel_quantizer": "ste_sign"}
    separable = {f"{role}_quantizer": "ste_tern" for role in ("depthwise", "pointwise")}
    yield (
        "larq",
        chain(
            (4, 4, 2),
            larq.layers.QuantConv2D(3, 2, padding="same", pad_values=1.0, **binary),
            *(layers.PReLU(shared_axes=[1, 2]), layers.BatchNormalization(scale=False)),
            larq.layers.QuantConv2DTranspose(2, 3, 2, "same", 1, **binary),
            *(layers.Activation(larq.activations.hard_tanh), larq.quantizers.DoReFa(2)),
            *(larq.layers.QuantSeparableConv2D(2, 2, 2, **separable), layers.UpSampling2D()),
            *(layers.LeakyReLU(), layers.Flatten(), larq.layers.QuantDense(3, **binary)),
        ),
    )
    shared = larq.layers.QuantDense(4, **binary)
    inner = chain((4,), larq.layers.QuantDense(4, **binary), layers.BatchNormalization(), shared)
    inner.trainable, shared.trainable = False, True
    constant = np.float32([[0.5, -1.25, 2.5, 0.25]])
    yield (
        "nested",
        chain(
            (4,),
            lambda x: tf.where(x > 0.25, 1.0, -1.0),
            lambda x: constant - inner(x) + inner(-x),
            lambda x: layers.Add()([shared(x - constant), tf.sign(x) * 2]),
        ),
    )


def random_weight(weight):
    """Values like trained ones, by the weight's name. HGQ2's bit widths include 0."""
    name, shape = weight.name.split("/")[-1].split(":")[0], tuple(weight.shape)
    ranges = {"i": (0, 2.4), "f": (-0.8, 3.4), "b": (0.2, 5.4)}
    if not shape:
        return weight
    if name == "k" or name.endswith("mask"):
        return RANDOM.random(shape) < 0.8
    if name in ranges or "variance" in name:
        return RANDOM.uniform(*ranges.get(name, (0.5, 2)), shape)
    return RANDOM.normal(0, 0.7, shape)


def record(library, archive, folder):
    for name, model in globals()[library]():
        rows = np.float32(RANDOM.normal(0, 3, (32, *model.input_shape[1:])))
        for _ in range(100):  # until the results depend on the rows
            for weight in model.weights:
                weight.assign(np.asarray(random_weight(weight)).astype(np.asarray(weight).dtype))
            if len(np.unique(model(rows), axis=0)) > 8:
                break
        np.savez(folder / f"{name}.npz", inputs=rows, expected=np.asarray(model(rows)))
        for suffix in ".keras", ".h5":
            model.save(folder / f"{name}{suffix}")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as packed:
        for path in sorted(folder.iterdir()):
            packed.write(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(sys.argv[1], sys.argv[2], Path(temporary))
