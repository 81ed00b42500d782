"""A seeded generator of quantised models in the many ways that exporters spell them.

Half of the models use only multiples of powers of two. float32 is exact on those, so they test
every tie. The others use arbitrary scales.
"""

import re

import numpy as np
from onnx import TensorProto

from tests.readers.onnx.graphs import Builder, ints, runtime
from tests.readers.onnx.qonnx import ROUNDINGS

FLOAT = TensorProto.FLOAT


class RandomModel:
    """A `model`, with `rows` for it and the options to read it with."""

    def __init__(self, seed, *, is_real=False):
        self.is_real = is_real  # some weights and activations are not quantised
        self.random = np.random.default_rng(seed)
        self.is_dyadic = seed % 2 == 0
        self.g = g = Builder(self.pick(14, 17, 19, 21))
        self.known = {}
        shape = self.pick((6,), (11,), (2, 9), (1, 6, 7), (3, 5, 5), (2, 7, 4))
        x = self.source(shape)
        for _ in range(self.pick(0, 1, 1, 2, 3) if len(shape) > 1 else 0):
            x = self.block(x, self.convolution)
        if len(shape) > 1:
            x = self.flatten(x)
        if self.chance(0.2):
            x = self.with_second_input(x)
        for _ in range(self.pick(0, 1, 2)):
            x = self.block(x, self.dense)
        outputs = [self.ending(x)]
        if self.chance(0.2):
            outputs.append(self.activation(self.centred(self.dense(x))))
        self.model = g.model(*outputs)
        divides = any(re.search("Average|HardSwish", node.op_type) for node in g.nodes)
        self.is_exact = self.is_dyadic and not divides  # in float32

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def chance(self, odds):
        return self.random.random() < odds

    def values(self, x):
        if x not in self.known:
            (self.known[x],) = runtime(self.g.model(x), self.rows[:32])
        return self.known[x]

    def shape(self, x):
        return self.values(x).shape[1:]

    def centred(self, x):
        """Around 0 and of about unit size, or most activations would be constant."""
        by_channel = np.moveaxis(self.values(x), 1, 0).reshape(self.shape(x)[0], -1)
        size = 2 ** np.rint(np.log2(by_channel.std(axis=1).mean() + 0.25))
        middle = np.rint(np.median(by_channel, axis=1) * 4).reshape(self.per_channel(x)) / 4
        return self.g.Div(self.g.Sub(x, middle), size)

    def scales(self, *shape, signed=False):
        if self.is_dyadic:
            sizes = 2.0 ** self.random.integers(-2, 2, shape)
        else:
            sizes = self.random.uniform(0.2, 2, shape)
        return np.asarray(
            sizes * (self.random.choice([-1, 1, 1], shape) if signed else 1), np.float32
        )

    def shifts(self, *shape):
        values = self.random.normal(size=shape)
        return np.asarray(np.rint(values * 2) / 2 if self.is_dyadic else values, np.float32)

    def per_channel(self, x):
        shape = self.shape(x)
        return (shape[0], *[1] * (len(shape) - 1))

    def source(self, shape):
        g, size = self.g, (200, int(np.prod(shape)))
        if self.chance(0.2):
            x = g.Transpose(
                g.input(*shape[1:], shape[0]), perm=[0, len(shape), *range(1, len(shape))]
            )
        else:
            x = g.input(*shape)
        if self.chance(0.4):
            self.input_range, self.rows = None, self.shifts(*size) * np.float32(1.5)
            return self.activation(g.Sub(g.Mul(x, self.scales(signed=True)), self.shifts()))
        low, high, step = self.pick((0, 1, 1), (-1, 1, 2), (0, 3, 1), (-1, 1, 0.25))
        self.input_range = f"{low}:{high}:{step}"
        self.rows = self.random.choice(np.arange(low, high + step, step), size).astype(np.float32)
        if self.chance(0.3):
            x = g.Div(g.Sub(x, self.shifts()), self.scales())
        return self.activation(x) if self.chance(0.2) else x

    def with_second_input(self, x):
        self.rows = np.hstack([self.rows, self.random.permutation(self.rows)[:, :4]])
        other = self.activation(self.g.input(4, name="other"))
        return self.activation(self.centred(self.g.Add(self.dense(x, 5), self.dense(other, 5))))

    def weights(self, *shape):
        """Output channels first."""
        g, latent = self.g, self.random.normal(size=shape).astype(np.float32)
        scale = (
            self.scales(shape[0], *[1] * (len(shape) - 1)) if self.chance(0.5) else self.scales()
        )
        if self.is_real and self.chance(0.6):
            return latent
        match self.pick("binary", "ternary", "bits", "latent", "quant", "bipolar", "stored"):
            case "quant":
                return self.quant(latent, scale)
            case "bipolar":
                return g.BipolarQuant(latent, scale)
            case "binary":
                return np.sign(latent) * scale
            case "ternary":
                return np.clip(np.rint(latent), -1, 1) * scale
            case "bits":
                return np.rint(latent * 2) * scale
            case "latent":
                signs = g.Sign(latent)
                return g.Mul(
                    signs if self.is_dyadic else g.Add(latent, g.Sub(signs, latent)), scale
                )
        zero = self.random.integers(-1, 2, scale.size).astype(np.int8)
        stored = np.rint(latent).astype(np.int8)
        return g.DequantizeLinear(stored, scale.ravel(), zero, axis=0)

    def quant(self, x, scale):
        bits, signed = self.pick(1, 2, 2, 3, 4), self.pick(0, 1, 1)
        zero = self.random.integers(0, self.pick(1, 2) if bits > 1 else 1, scale.shape)
        settings = {"signed": signed, "narrow": self.pick(0, int(bits > 1))}
        settings["rounding_mode"] = self.pick(*ROUNDINGS)
        return self.g.Quant(x, scale, zero.astype(np.float32), bits, **settings)

    def dense(self, x, size=None):
        g, size = self.g, size or self.pick(3, 5, 8)
        weights = self.weights(size, *self.shape(x))
        if self.chance(0.5):
            alpha = float(self.pick(1, 1, -2, 0.5))
            return g.Gemm(x, weights, self.shifts(size), transB=1, alpha=alpha, beta=0.5)
        x = g.MatMul(x, g.Transpose(weights))
        return g.Add(self.shifts(size), x) if self.chance(0.5) else x

    def window(self, x, pooling=False):
        sizes = self.shape(x)[1:]
        kernel = [int(self.random.integers(1, min(3, size) + 1)) for size in sizes]
        window = {"kernel_shape": kernel, "strides": [self.pick(1, 1, 2) for _ in sizes]}
        if self.chance(0.2) and min(np.subtract(kernel, window["strides"])) >= 0:
            return window | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        window["pads"] = [int(self.random.integers(k + (not pooling))) for k in kernel * 2]
        if not pooling or self.g.opset >= 19:
            window["dilations"] = [
                self.pick(1, 2) if 2 * k <= n else 1 for k, n in zip(kernel, sizes, strict=True)
            ]
        # onnxruntime infers a wrong shape where a last window would start in the padding.
        is_clear = all(np.subtract(kernel, window["pads"][len(sizes) :]) >= window["strides"])
        return window | ({"ceil_mode": self.pick(0, int(is_clear))} if pooling else {})

    def padded(self, x):
        if not self.chance(0.2):
            return x
        pads = self.random.integers(0, 2, (2, len(self.shape(x)) - 1))
        mode = self.pick("constant", "constant", "constant", "edge")
        return self.g.Pad(x, np.pad(pads, ((0, 0), (2, 0))).ravel(), self.pick(0, 1, -1), mode=mode)

    def halved(self, x):
        """A block with a stride, whose skip takes every other pixel and gains channels of zeros."""
        g, (channels, *sizes) = self.g, self.shape(x)
        axes, twos = np.arange(2, 2 + len(sizes)), [2] * len(sizes)
        starts = np.array([self.pick(0, int(size > 1)) for size in sizes])
        skip = g.Slice(x, starts, ints(*sizes), axes, ints(*twos))
        skip = g.Pad(skip, ints(0, 1, *axes * 0, 0, 1, *axes * 0))
        weights = self.weights(channels + 2, channels, *(starts + 1))
        return self.activation(g.Add(self.normalise(g.Conv(x, weights, strides=twos)), skip))

    def grown(self, x):
        g, (channels, *sizes) = self.g, self.shape(x)
        factors = [self.pick(1, 2, 2, 3) for _ in sizes]
        if self.chance(0.5):
            mode = self.pick("asymmetric", "half_pixel")
            x = g.Resize(x, "", [1, 1, *factors], coordinate_transformation_mode=mode)
            return self.activation(self.normalise(self.convolution(x)))
        kernel = [self.pick(2, 3) for _ in sizes]
        weights = g.Transpose(
            self.weights(2, channels, *kernel), perm=[1, 0, *range(2, len(sizes) + 2)]
        )
        pads = [self.pick(0, 1) for _ in sizes] + [0] * len(sizes)
        return self.activation(
            self.normalise(g.ConvTranspose(x, weights, strides=factors, pads=pads))
        )

    def convolution(self, x, size=None):
        g, (channels, *sizes) = self.g, self.shape(x)
        if size:
            window = {"kernel_shape": [3] * len(sizes), "pads": [1] * 2 * len(sizes)}
        else:
            x = self.padded(x)
            window = self.window(x)
        groups = channels if self.chance(0.25) and size in (None, channels) else 1
        size = size or groups * self.pick(1, 2, 3)
        weights = self.weights(size, channels // groups, *window["kernel_shape"])
        bias = [self.shifts(size)] if self.chance(0.5) else []
        return g.Conv(x, weights, *bias, group=groups, **window)

    def normalise(self, x):
        x = self.centred(x)
        if self.chance(0.3):
            return x
        size = self.shape(x)[0]
        scale, variance = self.scales(size, signed=True), np.minimum(self.scales(size), 1) ** 2
        epsilon = 0.0 if self.is_dyadic else 1e-3
        return self.g.BatchNormalization(
            x, scale, self.shifts(size), self.shifts(size), variance, epsilon=epsilon
        )

    def pool(self, x, odds, average=False):
        if len(self.shape(x)) == 1 or not self.chance(odds):
            return x
        x = self.padded(x)
        window = self.window(x, pooling=True)
        if not average:
            return self.g.MaxPool(x, **window)
        return self.g.AveragePool(x, count_include_pad=self.pick(0, 1), **window)

    def activation(self, x):
        g, cut = self.g, self.shifts()
        if self.is_real and self.chance(0.6):
            return self.pick(g.Relu, g.Relu, g.LeakyRelu, g.Softsign, g.HardSwish, g.Identity)(x)
        match self.random.integers(22):
            case 17:
                curve = self.pick(g.HardSwish, g.Abs, lambda x: g.Mul(x, g.Sigmoid(x)))
                return self.quant(curve(x), self.scales() / 4)
            case 18:
                slopes = self.scales(*self.per_channel(x), signed=True)
                return g.Sign(g.Sub(g.PRelu(x, slopes), self.scales()))
            case 19:
                codes = g.Floor(g.Mul(g.Clip(x, -4, 4), 2))
                return g.Sub(codes, g.Mul(g.Floor(g.Div(codes, 4)), 4))
            case 20:
                return g.Pow(self.quant(x, self.scales()), 2)
            case 21:
                index = g.Cast(g.Clip(g.Floor(x), -2, 1), to=TensorProto.INT64)
                return g.Gather(self.scales(4, signed=True), index)
            case 11 | 12:
                return self.quant(x, self.scales())
            case 13:
                return self.quant(x, self.scales(*self.per_channel(x)))
            case 14:
                return g.BipolarQuant(x, self.scales())
            case 15:
                layout = ("NC", "NCW", "NCHW")[len(self.shape(x)) - 1]
                table = self.shifts(self.pick(1, self.shape(x)[0]), self.pick(1, 3))
                return g.MultiThreshold(x, table, data_layout=layout, out_scale=2.0, out_bias=-1.0)
            case 16:
                x = g.Quant(x, 0.25, 0, 4, signed=1, narrow=0)
                return g.Trunc(x, 0.25, 0, 4, 2, rounding_mode=self.pick("FLOOR", "ROUND", "CEIL"))
            case 0:
                return g.Sign(x)
            case 1:
                return g.Sign(g.Add(g.Sign(x), 0.1))
            case 2:
                test = self.pick(g.Greater, g.GreaterOrEqual, g.Less, g.LessOrEqual)
                return g.Cast(test(x, cut), to=FLOAT)
            case 3:
                clipped = g.Clip(x, -1, 1)
                return g.Add(clipped, g.Sub(g.Where(g.GreaterOrEqual(x, 0), 1, -1), clipped))
            case 4:
                step = self.scales()
                rounding = self.pick(g.Round, g.Floor, g.Ceil)
                return g.Mul(g.Clip(rounding(g.Div(g.Relu(x), step)), 0, 3), step)
            case 5:
                step, zero = self.scales(), np.uint8(self.pick(0, 2))
                codes = g.Clip(g.QuantizeLinear(x, step, zero), np.uint8(0), np.uint8(7))
                return g.DequantizeLinear(codes, step, zero)
            case 6:
                return g.Where(g.Greater(x, 0.5), 1, g.Where(g.Less(x, -0.5), -1, 0))
            case 7:
                return g.Mul(g.Sign(x), g.Cast(g.Greater(g.Abs(x), 0.75), to=FLOAT))
            case 8:
                smooth = self.pick(g.Sigmoid, g.Tanh)
                return g.Cast(g.Greater(smooth(x), 0.3), to=FLOAT)
            case 9:
                return g.Round(g.Mul(g.HardSigmoid(x, alpha=0.25), 2))
        steps = [g.Cast(g.GreaterOrEqual(x, cut + np.float32(k)), to=FLOAT) for k in range(3)]
        return g.Sum(*steps)

    def block(self, x, layer):
        g = self.g
        if len(self.shape(x)) > 1 and self.chance(0.1):
            return self.halved(x)
        if len(self.shape(x)) > 1 and np.prod(self.shape(x)) < 100 and self.chance(0.15):
            return self.grown(x)
        if self.chance(0.2):
            return self.activation(g.Add(self.normalise(layer(x, self.shape(x)[0])), x))
        if self.chance(0.15):
            new = self.normalise(layer(x, 2))
            if self.chance(0.5):
                return self.activation(g.Concat(x, new, axis=1))
            return g.Concat(self.activation(new), x, axis=1)
        if self.chance(0.1):
            return g.Add(x, self.activation(self.centred(layer(x, self.shape(x)[0]))))
        x = self.pool(self.pool(layer(x), 0.25), 0.1, average=True)
        x = self.activation(self.pool(self.normalise(x), 0.2))
        return self.pool(x, 0.2)

    def flatten(self, x):
        g, rank = self.g, len(self.shape(x)) + 1
        if self.chance(0.3):
            return g.Flatten(self.pick(g.GlobalAveragePool, g.GlobalMaxPool)(x))
        if self.chance(0.3):
            x = g.Transpose(x, perm=[0, *range(2, rank), 1])
        if self.chance(0.5):
            return g.Flatten(x)
        return g.Reshape(x, ints(-1, np.prod(self.shape(x))))

    def ending(self, x):
        g, x = self.g, self.normalise(self.dense(x))
        self.output = None
        match self.pick("scores", "class", "softmax", "argmax", "topk", "values", "relu"):
            case "scores":
                self.output = "scores"
            case "softmax":
                return g.LogSoftmax(x)
            case "argmax":
                arg = self.pick(g.ArgMax, g.ArgMin)
                return arg(x, axis=1, keepdims=self.pick(0, 1), select_last_index=self.pick(0, 1))
            case "topk":
                return g.TopK(x, ints(1), outputs=2)[1]
            case "relu":
                x = g.Relu(x)
            case "values":
                x = self.activation(x)
        return x
