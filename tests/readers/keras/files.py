"""Keras files as Keras 2 and 3 write them, made with h5py alone."""

import io
import json
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field

import h5py
import numpy as np

FORMATS = [(".h5", 2), (".keras", 2), (".h5", 3), (".keras", 3)]


@dataclass
class Layer:
    """`calls` lists, for each call in a functional model, the `(layer, call)` that it reads."""

    kind: str
    name: str
    config: dict
    trainable: list = field(default_factory=list)
    fixed: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    layers: list = field(default_factory=list)

    def on(self, *sources):
        self.calls.append(sources)
        return self.name, len(self.calls) - 1 + bool(self.layers)

    def weights(self, which):
        return getattr(self, which) + [w for inner in self.layers for w in inner.weights(which)]

    def described(self, major):
        config = {"name": self.name, "trainable": True, **self.config}
        if self.kind == "InputLayer" and major == 3:
            config["batch_shape"] = config.pop("batch_input_shape")
        if self.layers:
            config["layers"] = [inner.described(major) for inner in self.layers]
        calls = [[[*source, 0, {}] for source in call] for call in self.calls]
        if major == 3:
            tensors = [[_tensor(source) for source in call] for call in self.calls]
            calls = [{"args": [t if len(t) > 1 else t[0]], "kwargs": {}} for t in tensors]
        return {
            "class_name": self.kind,
            "name": self.name,
            "config": config,
            "inbound_nodes": calls,
        }


def _tensor(source):
    config = {"dtype": "float32", "keras_history": [*source, 0]}
    return {"class_name": "__keras_tensor__", "config": config}


def layer(kind, *trainable, name=None, fixed=(), **config):
    return Layer(kind, name or kind.lower(), config, list(trainable), list(fixed))


def dense(kernel, kind="Dense", name="dense", **config):
    return layer(kind, kernel, name=name, units=len(kernel[0]), use_bias=False, **config)


def source(*shape, name="x"):
    return layer("InputLayer", name=name, batch_input_shape=[None, *shape])


def sequential(*layers, name="model"):
    return Layer("Sequential", name, {}, layers=list(layers))


def functional(layers, outputs):
    inputs = [[inner.name, 0, 0] for inner in layers if inner.kind == "InputLayer"]
    config = {"input_layers": inputs, "output_layers": [[*output, 0] for output in outputs]}
    return Layer("Functional", "model", config, layers=layers)


def save(model, path, major=2, description=None):
    text, version = json.dumps(description or model.described(major)), f"{major}.15.0"
    if path.suffix == ".keras":
        with h5py.File(weights := io.BytesIO(), "w") as file:
            _by_class(model, file)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("metadata.json", json.dumps({"keras_version": version}))
            archive.writestr("config.json", text)
            archive.writestr("model.weights.h5", weights.getvalue())
        return path
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=text, keras_version=version)
        for inner in model.layers:
            group = file.create_group(f"model_weights/{inner.name}")
            arrays = inner.weights("trainable") + inner.weights("fixed")
            group.attrs["weight_names"] = names = [f"w{k}:0" for k in range(len(arrays))]
            group.update(zip(names, map(np.float32, arrays), strict=True))
    return path


def _by_class(model, group):
    counts = Counter()
    for inner in model.layers:
        stem = re.sub(r"(.)([A-Z][a-z])", r"\1_\2", inner.kind).lower()
        own = group.create_group(f"layers/{stem}" + f"_{counts[stem]}" * bool(counts[stem]))
        counts[stem] += 1
        for number, array in enumerate(inner.trainable + inner.fixed):
            own[f"vars/{number}"] = np.float32(array)
        _by_class(inner, own)
