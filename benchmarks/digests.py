"""Digests of the Verilog of some networks on every architecture and target.

Run it before and after a change that should leave the hardware alone, and compare the two lists.
"""

import hashlib
import itertools
import sys
import tempfile
from pathlib import Path

import bnn2pga

sys.path.append(str(Path(__file__).parents[1]))
from tests import networks

NETWORKS = {"dense": networks.random_dense(10), "convolution": networks.random_convolutional(3)}
TARGETS = ("generic", "ice40", "ice40-up5k", "ecp5", "xc7")
OPTIONS = {
    "tree": {"arch": "tree"},
    "tree-comb": {"interface": "comb"},
    "tree-narrow": {"arch": "tree", "stream_width": 8},
    "folded": {"arch": "folded"},
    "array": {"arch": "array"},
    "array-reloadable": {"reloadable": True},
}


def main() -> None:
    for name, kind, target in itertools.product(NETWORKS, OPTIONS, TARGETS):
        label = f"{name} {kind} {target}"
        if kind.startswith("array") and (name, target) != ("dense", "generic"):
            continue  # `array` is the same for every target, and takes dense layers only
        if all(word in label.split() for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder:
                compiled = bnn2pga.compile(NETWORKS[name], folder, target=target, **OPTIONS[kind])
                print(label, hashlib.sha256(compiled.verilog.read_bytes()).hexdigest()[:16])


if __name__ == "__main__":
    main()
