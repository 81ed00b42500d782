"""Builds a model for boards, and prints a table row for each.

python benchmarks/boards.py examples/digits.npz icebreaker tangnano9k
python benchmarks/boards.py examples/xor.toml    # every board with a serial line or two buttons
"""

import argparse
import os
import tempfile

import bnn2pga
from bnn2pga.errors import Bnn2pgaError


def row(model: str, board: str) -> str:
    start = sum(os.times()[:4])
    with tempfile.TemporaryDirectory() as folder:
        try:
            built = bnn2pga.build(model, folder, board=board)
        except Bnn2pgaError as error:
            return f"| `{board}` | FAILED: {error}"
    if not (built.ok and built.board):
        return f"| `{board}` | {next(line for line in built.lines() if 'FAILED' in line)}"
    made, seconds = built.board, sum(os.times()[:4]) - start
    figures = f"{made.cells:,} | {made.block_rams} | {made.clock_mhz:g} | {made.fmax_mhz:.0f}"
    return f"| `{board}` | {figures} | {seconds:.0f} s | {made.notes[0]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("boards", nargs="*")
    args = parser.parse_args()
    usable = [board.name for board in bnn2pga.boards().boards if board.baud or board.buttons >= 2]
    print("| Board | Logic cells | Block RAMs | Clock, MHz | Fmax, MHz | CPU time | Notes")
    for name in args.boards or usable:
        print(row(args.model, name), flush=True)
