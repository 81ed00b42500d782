"""Joins the images of a result pixel by pixel, so that none waits for another's whole frame."""

import numpy as np

from bnn2pga.network import Edge, Ints, Layer, Network, Output, Window


def interleaved(network: Network) -> Network | None:
    """The same function with one output, which picks all of a last layer that only copies.

    None unless the results are whole channels of equally large images, and need that layer.
    """
    outputs = network.outputs
    names = list(dict.fromkeys(source for name in outputs for source in network.sources(name)))
    images = [network.image(name) for name in names]
    if any(node.is_class for node in outputs.values()) or len({own[:2] for own in images}) > 1:
        return None
    height, width, _ = images[0]
    sources, elements = np.hstack([picked(network, name, names) for name in outputs])
    every = np.arange(network.size(names[0]))
    is_whole = len(names) == 1 and np.array_equal(np.sort(elements), every)
    if is_whole or height * width == 1 or len(elements) % (height * width):
        return None
    pixels, channels = np.divmod(elements, np.array([own[2] for own in images])[sources])
    order = np.lexsort((channels, sources, pixels)).reshape(height * width, -1)
    is_even = all((own[order] == own[order[0]]).all() for own in (sources, channels))
    if not is_even or (np.arange(height * width) != pixels[order].T).any():
        return None
    edges, result = {}, Network()
    for number, (name, image) in enumerate(zip(names, images, strict=True)):
        copies = (sources[order[0], None] == number) & (channels[order[0], None] == range(image[2]))
        edges[name] = Edge(copies.astype(np.int64)[:, None, None], Window(image, (1, 1)))
    for name in network:
        if name not in outputs:
            result.add(name, network[name], network.sources(name))
    joined, output = (_unused(network, name) for name in ("results", "port"))
    zeros, size = np.zeros(order.shape[1], np.int64), order.size
    result.add(joined, Layer((height, width, len(zeros)), bias=zeros), edges)
    picks = Edge(picks=np.argsort(order.ravel()))
    result.add(output, Output((size,), np.ones(size), np.zeros(size)), {joined: picks})
    return result


def picked(network: Network, output: str, names: list[str]) -> tuple[Ints, Ints]:
    """For each code of an output, its source's place in `names` and its element there."""
    edges = network.sources(output)
    picks = np.array([edge.picks for edge in edges.values()])
    return np.array([*map(names.index, edges)])[picks.argmax(axis=0)], picks.max(axis=0)


def _unused(network: Network, name: str) -> str:
    return _unused(network, f"{name} joined") if name in network.graph else name
