"""Seeded random models in real Keras 3, on inputs from 0 to 3.

Weights are small integers, and each block ends in a quantiser whose steps avoid the sums, so that
float32 and exact arithmetic agree.
"""

import keras
import numpy as np
from keras import layers, ops

SHAPES = [(6,), (5, 3), (4, 5, 2), (3, 3, 3)]
FORMATS = ["channels_last", "channels_first"]


class RandomModel:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        keras.utils.set_random_seed(seed)
        x = self.source = keras.Input(self.pick(*SHAPES))
        self.rows = np.float32(self.random.integers(0, 4, (40, *x.shape[1:])))
        self.ends = []  # any of these may be the second output
        for _ in range(3):
            x = self.pick(self.block, self.block, self.nested, self.shared)(self.moved(x))
            self.ends.append(x)
        last = self.filled(layers.Dense(4), layers.Flatten()(x))
        self.model = keras.Model(self.source, [last, self.pick(*self.ends)])

    def values(self, x):
        return self.rows if x is self.source else keras.Function(self.source, x)(self.rows)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def integers(self, *shape):
        return np.float32(self.random.integers(-2, 3, shape))

    def filled(self, layer, x):
        result = layer(x)
        for weight in layer.weights:
            weight.assign(self.integers(*weight.shape))
        if layer.weights and self.random.random() < 0.2:
            self.pick(layer, *layer.weights).trainable = False
        return result

    def block(self, x):
        return self.quantised(self.curved(self.scaled(self.summed(x))))

    def nested(self, x):
        """A model that may be frozen in part, and called twice."""
        outer = self.source, self.rows
        self.source, self.rows = keras.Input(x.shape[1:]), self.values(x)
        inner = keras.Model(self.source, self.block(self.block(self.source)))
        self.source, self.rows = outer
        if self.pick(0, 1):
            inner = keras.Sequential([keras.Input(x.shape[1:]), inner, layers.Dropout(0.5)])
        if self.pick(0, 1):
            inner.trainable = False
            self.pick(*(layer for layer in inner.layers if layer.weights), inner).trainable = True
        self.ends.append(first := inner(x))
        if self.pick(0, 1):
            return first
        self.ends.append(second := inner(1.0 - x))
        return self.quantised(layers.Subtract()([first, second]))

    def shared(self, x):
        """One layer, inside a nested model and outside it."""
        dense = layers.Dense(x.shape[-1])
        inner = keras.Sequential([keras.Input(x.shape[1:]), dense])
        first, second = self.pick((inner, dense), (dense, inner))
        return self.quantised(second(self.quantised(self.filled(first, x))))

    def moved(self, x):
        axes, order = x.ndim - 2, self.random.permutation(x.ndim - 1) + 1
        choices = [layers.Identity(), layers.Permute(order.tolist()), layers.GaussianNoise(1.0)]
        if axes:
            form = {"data_format": self.pick(*FORMATS)}
            choices += [
                layers.Flatten(**form),
                layers.Reshape((-1, x.shape[1])),
                self.window("MaxPooling", axes)(2, self.pick(1, 2), "same", **form),
                self.window("GlobalMaxPooling", axes)(keepdims=self.pick(True, False), **form),
            ]
        if axes == 1 and x.shape[1] > 1:
            choices += [layers.ZeroPadding1D((1, 0)), layers.Cropping1D((0, 1))]
            choices += [layers.UpSampling1D(2)]
        if axes == 2 and 1 < min(x.shape[1:]) <= max(x.shape[1:]) < 7:
            choices += [layers.ZeroPadding2D(((1, 0), (0, 2)), **form)]
            choices += [layers.Cropping2D(((0, 1), (1, 0)), **form)]
            choices += [layers.UpSampling2D((2, self.pick(1, 2)), **form)]
        return self.pick(*choices)(x)

    def window(self, name, axes):
        return getattr(layers, f"{name}{axes}D")

    def summed(self, x):
        kinds = [self.dense, self.dense, self.merged]
        return self.pick(*kinds, *[self.convolved, self.convolved, self.pooled] * (x.ndim > 2))(x)

    def dense(self, x):
        units, bias = self.pick(2, 3, 7), {"use_bias": self.pick(True, False)}
        choices = [layers.Dense(units, **bias)]
        choices += [layers.TernaryDense(units, threshold=self.pick(None, 1), **bias)]
        if x.ndim == 2:
            choices += [layers.EinsumDense("...c,cde->...ed", (2, 3), bias_axes="e")]
        if x.ndim == 3:
            choices += [layers.EinsumDense("bnc,nN->bNc", (3, x.shape[2]), bias_axes="N")]
            choices += [layers.EinsumDense("bnc,cnd->bd", (units,))]
        result = self.filled(layer := self.pick(*choices), x)
        if not isinstance(layer, layers.EinsumDense) and self.pick(0, 0, 1):
            layer.quantize("ternary")
        return result

    def convolved(self, x):
        axes = x.ndim - 2
        name = self.pick("Conv", "DepthwiseConv", "SeparableConv", "Transpose")
        stride, dilation = self.pick((1, 1), (2, 1), (3, 1), (1, 2))
        is_large = min(x.shape[1:]) > 2 * dilation or name == "Transpose"
        settings = {
            "kernel_size": [self.pick(1, 2, 3) for _ in range(axes)],
            "strides": 1 if name == "Transpose" and max(x.shape[1:]) > 5 else stride,
            "dilation_rate": dilation,
            "padding": self.pick("same", "valid" if is_large else "same"),
            "data_format": self.pick(*FORMATS),
            "use_bias": self.pick(True, False),
        }
        if name == "Transpose":
            extra = self.pick(None, 1) if settings["strides"] > 1 else None
            made = getattr(layers, f"Conv{axes}DTranspose")(2, output_padding=extra, **settings)
            return self.filled(made, x)
        if name == "Conv" and axes == 1 and self.pick(0, 1):
            settings["padding"] = "causal"
        if name != "Conv":
            settings["depth_multiplier"] = self.pick(1, 2)
        if name != "DepthwiseConv":
            settings["filters"] = 3
        return self.filled(self.window(name, axes)(**settings), x)

    def pooled(self, x):
        axes, form = x.ndim - 2, {"data_format": self.pick(*FORMATS)}
        return self.pick(
            self.window("AveragePooling", axes)(2, self.pick(1, 2), "same", **form),
            self.window("GlobalAveragePooling", axes)(**form),
            lambda x: ops.average(x, axis=1),
            lambda x: ops.mean(x, axis=-1, keepdims=True),
            lambda x: ops.sum(x, axis=(1, 2), keepdims=True),
        )(x)

    def merged(self, x):
        other = self.quantised(self.filled(layers.Dense(x.shape[-1]), x))
        return self.pick(
            *(layers.Add(), layers.Subtract(), layers.Average()),
            *(layers.Maximum(), layers.Minimum(), layers.Concatenate(axis=self.pick(1, -1))),
            lambda pair: ops.concatenate(pair, axis=-1),
            lambda pair: ops.subtract(x2=pair[0], x1=pair[1]),
        )([x, other])

    def scaled(self, x):
        return self.pick(self.batch_norm, self.normalization, self.shifted, lambda x: x)(x)

    def batch_norm(self, x):
        switches = {name: self.pick(True, True, False) for name in ("center", "scale")}
        result = self.filled(layer := layers.BatchNormalization(self.pick(1, -1), **switches), x)
        layer.moving_variance.assign(self.random.uniform(1, 4, layer.moving_variance.shape))
        return result

    def normalization(self, x):
        axes = self.pick([], [-1], [1], [-1, 1][: x.ndim - 1])
        shape = [x.shape[axis] for axis in sorted(axis % x.ndim for axis in axes)]
        settings = {"axis": axes or None, "invert": self.pick(True, False)}
        if self.pick(0, 1):
            layer = layers.Normalization(**settings)
            layer.adapt(np.float32(self.random.normal(1, 2, (8, *x.shape[1:]))))
            return layer(x)
        shape = self.pick(shape, shape[1:], [*shape[:-1], 1][: len(shape)])  # these broadcast
        mean, variance = self.random.uniform(1, 4, (2, *shape))
        return layers.Normalization(mean=mean.tolist(), variance=variance.tolist(), **settings)(x)

    def shifted(self, x):
        """Arithmetic with a constant, of any shape that broadcasts."""
        shape = [self.pick(size, 1) for size in x.shape[self.pick(*range(1, x.ndim)) :]]
        constant = self.integers(*shape) + 0.5
        return self.pick(
            lambda: x - constant,
            lambda: ops.subtract(constant, x),
            lambda: x * constant,
            lambda: ops.divide(x, constant),
            lambda: layers.Rescaling(0.5, -1)(x),
        )()

    def curved(self, x):
        if self.pick(0, 1):
            return x
        if self.pick(0, 0, 1):
            return self.filled(layers.PReLU(shared_axes=self.pick(None, [1])), x)
        named = "relu", "relu6", "leaky_relu", "elu", "selu", "tanh", "sigmoid", "softsign"
        named += "softplus", "hard_sigmoid", "hard_tanh", "silu", "gelu", "hard_silu", "mish"
        return self.pick(
            *map(layers.Activation, named),
            *(layers.ReLU(3.0, 0.25, 1.1), layers.LeakyReLU(0.25), layers.ELU(2.0)),
            *(layers.Activation(layers.ReLU(2.0)), layers.Activation(ops.abs)),
            *(ops.gelu, ops.silu, ops.abs, ops.negative, ops.square, ops.leaky_relu),
            lambda x: keras.activations.relu(x, max_value=2.0),
        )(x)

    def quantised(self, x):
        """Centred on the rows' values, so that the results depend on the inputs."""
        values = self.values(x)
        scale = 2.0 ** -np.rint(np.log2(values.std(axis=0).mean() + 0.01))
        centre = np.rint(values.reshape(-1, x.shape[-1]).mean(axis=0) * scale * 4) / 4
        x = x * float(scale) - np.float32(centre + self.pick(0.137, -0.291))
        return self.pick(
            lambda: ops.clip(ops.round(x), -2, 3),
            lambda: ops.maximum(ops.minimum(ops.floor(x * 0.5), 1), -2),
            lambda: ops.clip(ops.ceil(x * 4), -3, 4),
            lambda: ops.where(x >= 0.5, 1.0, -1.0),
            lambda: ops.cast(x < 0.5, "float32"),
            lambda: ops.sign(x),
        )()
