"""The layers that only the reader makes, in hardware."""

import numpy as np
import pytest

import bnn2pga
from tests.readers.onnx.graphs import Builder, floats, read, results, signs


def growing(g):
    x = g.Resize(g.Sign(g.Conv(g.input(1, 2, 2), signs(2, 1, 1, 1))), "", [1, 1, 2, 1])
    x = g.Sign(g.Sub(g.Abs(g.Conv(x, signs(1, 2, 2, 1))), 1))
    return g.Relu(g.ConvTranspose(x, signs(1, 1, 2, 2) * 0.3, [0.11], strides=[1, 2]))


def rounded(g):
    x = g.Relu(g.MatMul(g.input(4), floats(4, 2) * signs(4, 2)))
    return g.MatMul(x, floats(2, 3) * signs(2, 3))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["tree", "folded"])
@pytest.mark.parametrize("build, precision", [(growing, None), (rounded, 10)])
def test_verilog(build, precision, arch, tmp_path):
    g = Builder()
    network = read(g.model(build(g)), "-2:1", precision=precision).network
    rows = np.random.default_rng(0).integers(-2, 2, (20, 4))
    bnn2pga.compile(network, tmp_path, arch=arch)
    assert bnn2pga.verify(tmp_path, inputs=rows, expected=results(network, rows)).ok
