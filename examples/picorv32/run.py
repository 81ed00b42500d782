"""Classifies the test digits on a simulated PicoRV32, with the network on its Wishbone bus.

    apt install gcc-riscv64-unknown-elf verilator g++ make
    pip install pythondata-cpu-picorv32
    python run.py

It prints the clocks per digit beside those of the same network in C, and exits with 1 if a class
differs from that of `bnn2pga run`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pythondata_cpu_picorv32

import bnn2pga

HERE = Path(__file__).resolve().parent
IMAGES_IN_C = 4  # its time does not depend on the image
GCC = (
    "riscv64-unknown-elf-gcc -march=rv32im_zicsr -mabi=ilp32 -O2 -ffreestanding -nostdlib -I. "
    "-Wall -Werror -Wl,--section-start=.start=0,-Ttext=0x10,--entry=0,--no-relax -o firmware.elf"
)
VERILATOR = "verilator --binary -Wno-fatal -Wno-lint -Wno-style -j 0 --top-module soc digits.v"


def data_header(network, images):
    """The images and the dense network, as C."""
    (hidden, first), (scores, second) = (
        (layer, next(iter(network.sources(name).values())).weights)
        for name, layer in network.layers.items()
    )
    sizes = {"IMAGES": len(images), "IMAGES_IN_C": IMAGES_IN_C, "PIXELS": images.shape[1]}
    sizes |= {"HIDDEN": len(first), "CLASSES": len(second)}
    arrays = {
        "uint8_t images[][PIXELS]": images,
        "int8_t hidden_weights[][PIXELS]": first,
        "int16_t thresholds[]": hidden.thresholds[:, 0],
        "int8_t score_weights[][HIDDEN]": second,
        "int16_t biases[]": scores.bias,
    }
    braces = str.maketrans("[]", "{}")
    lines = [f"#define {name} {size}" for name, size in sizes.items()]
    lines += [f"const {name} = {str(a.tolist()).translate(braces)};" for name, a in arrays.items()]
    return "\n".join(lines) + "\n"


def simulate(network, images, folder):
    """Each classification's class and clocks: first on the core, and then in C."""

    def call(command, *files):
        words = [*command.split(), *files]
        return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    # The processor sets the pace, so a small, folded core is fast enough.
    bnn2pga.compile(network, folder, name="digits", bus="wishbone", interval=256)
    (folder / "data.h").write_text(data_header(network, images))
    call(GCC, HERE / "firmware.c")
    call("riscv64-unknown-elf-objcopy -O binary firmware.elf firmware.bin")
    words = np.frombuffer((folder / "firmware.bin").read_bytes().ljust(1 << 16, b"\0"), "<u4")
    np.savetxt(folder / "firmware.hex", words, "%08x")
    call(VERILATOR, HERE / "soc.v", pythondata_cpu_picorv32.data_file("picorv32.v"))
    printed = [int(line) for line in call("obj_dir/Vsoc").splitlines() if line.isdigit()]
    return np.split(np.reshape(printed, (-1, 2)), [len(images)])


def main():
    network = bnn2pga.read(HERE.parent / "digits.npz")
    table = np.loadtxt(HERE.parent / "digits_test.csv", int, delimiter=",", skiprows=1)
    images, labels = table[:, :-1], table[:, -1]
    with tempfile.TemporaryDirectory() as folder:
        core, plain = simulate(network, images, Path(folder))
    expected = bnn2pga.run(network, inputs=images).outputs
    if [*core[:, 0], *plain[:, 0]] != [*expected, *expected[:IMAGES_IN_C]]:
        sys.exit("FAILED: the processor's classes differ from those of `bnn2pga run`.")
    accuracy, fast, slow = (core[:, 0] == labels).mean(), core[:, 1].mean(), plain[:, 1].mean()
    print(f"All {len(core)} classes equal those of `bnn2pga run`. Accuracy: {accuracy:.2%}.")
    print(f"Clocks per digit: {fast:,.0f} with the core, encoding included, and {slow:,.0f} in C.")
    print(f"The core is {slow / fast:.1f} times as fast.")


if __name__ == "__main__":
    main()
