"""The parts that the architectures share: delay lines, counters, memories, a FIFO, a width
converter, a threshold search, and netlists from `cells` as components.

Most are functions that add logic to the caller's module, since Amaranth is slow per submodule.
Only control has a reset: data means nothing unless control says so.
"""


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
