"""The networks that the benchmarks measure: model files, or random weights."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

import bnn2pga
from bnn2pga import Network
from bnn2pga.network import Ints

HELP = """a model file, as FILE or FILE@LO:HI[:STEP] with its input range; or random weights, as
random:64-32-10:W:X for those layer sizes, weights in -W..W (0 for ±1) and inputs in 0..X. A further
:D keeps only that share of the weights"""


@dataclass(frozen=True)
class Subject:
    name: str
    network: Network

    @classmethod
    def parse(cls, text: str) -> "Subject":
        if text.startswith("random:"):
            _, layers, weight, top, *density = text.split(":")
            sizes = [*map(int, layers.split("-"))]
            return cls(text, random_network(sizes, int(weight), int(top), *map(float, density)))
        file, _, grid = text.partition("@")
        path = Path(file)
        name = path.parent.name if path.stem == "model" else path.stem
        return cls(name, bnn2pga.read(path, input_range=grid or None, output="scores"))

    def layers(self) -> list[tuple[Ints, Ints | None]]:
        """The weights and thresholds of a plain stack of dense layers, which the peers take."""
        found, previous = [], list(self.network.inputs)
        for name, layer in self.network.layers.items():
            sources = self.network.sources(name)
            if layer.is_convolution or list(sources) != previous:
                raise SystemExit(f"{self.name}: the peers' writers take dense layers in a row only")
            found.append((sources[previous[0]].weights, layer.thresholds))
            previous = [name]
        return found


def random_network(sizes: list[int], weight: int, top: int, density: float = 1) -> Network:
    """Hidden neurons are Boolean, and fire on the upper half of their sums' range."""
    rng = np.random.default_rng(0)
    values = np.arange(-weight, weight + 1) if weight else [-1, 1]
    weights = [rng.choice(values, (after, before)) for before, after in pairwise(sizes)]
    weights = [w * (rng.random(w.shape) < density) for w in weights]
    biases = [-w.sum(axis=1) * (1 if k else top) // 2 for k, w in enumerate(weights)]
    return bnn2pga.from_matrices(weights, biases, levels=top + 1, output="scores")
