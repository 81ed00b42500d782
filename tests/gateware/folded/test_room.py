"""The automatic fit leaves a device the room that its router needs."""

import numpy as np
import pytest

import bnn2pga


@pytest.mark.slow
@pytest.mark.long
def test_a_device_of_middle_size_is_not_filled_by_half(tmp_path):
    rng = np.random.default_rng(0)
    weights = [rng.choice([-1, 1], shape) for shape in ((256, 512), (16, 256))]
    network = bnn2pga.from_matrices(weights, [np.full(len(each), -0.5) for each in weights])
    compiled = bnn2pga.compile(network, tmp_path, arch="folded", target="ecp5-45f")
    assert 5_000 < compiled.predicted_cells <= 16_000
