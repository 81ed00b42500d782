"""Drives a design's bus from cocotb, with cocotbext's masters and random delays."""

import itertools
import os
import random
from pathlib import Path

import cocotb
import cocotb.clock
import cocotb.types
import numpy as np
from cocotb.triggers import ClockCycles, Timer

from bnn2pga.tools.design import Design
from tests.networks import random_rows

# The manual's numbers, so that a change of them shows here.
STATUS, START, INPUT, RESULT = range(4)
READY, VALID, OVERRUN, UNDERRUN = 1, 2, 4, 8


def wishbone(dut):
    from cocotbext.wishbone.driver import WBOp, WishboneMaster

    names = {n: n for n in ("cyc", "stb", "we", "adr", "ack")} | {
        "datwr": "dat_w",
        "datrd": "dat_r",
    }
    master = WishboneMaster(dut, "wb", dut.clk, signals_dict=names)

    async def access(register, words):
        operations = [WBOp(register, word, idle=random.choice([0, 0, 3])) for word in words]
        return [int(result.datrd) for result in await master.send_cycle(operations)]

    return access


def axi_lite(dut):
    from cocotbext.axi import AxiLiteBus, AxiLiteMaster

    master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
    write, read = master.write_if, master.read_if
    for channel in (
        write.aw_channel,
        write.w_channel,
        write.b_channel,
        read.ar_channel,
        read.r_channel,
    ):
        channel.set_pause_generator(random.random() < 0.4 for _ in itertools.count())

    async def access(register, words):
        tasks = [
            cocotb.start_soon(
                master.read_dword(4 * register)
                if word is None
                else master.write_dword(4 * register, word)
            )
            for word in words
        ]
        return [await task for task in tasks]

    return access


def spi(dut):
    # cocotbext-spi 0.5 uses these two names, which cocotb 2 no longer has.
    cocotb.types.Logic.integer = property(int)
    cocotb.clock.BaseClock = type("BaseClock", (), {"__init__": lambda self, signal: None})
    from cocotbext.spi import SpiBus, SpiConfig, SpiMaster

    bus = SpiBus.from_prefix(dut, "spi", sclk_name="sck", cs_name="cs_n")
    master = SpiMaster(bus, SpiConfig(sclk_freq=10e6, frame_spacing_ns=40))

    async def access(register, words):
        await Timer(random.randint(1, 9999), "ps")  # its clock has any phase against ours
        data = b"".join((word or 0).to_bytes(4, "big") for word in words)
        await master.write(bytes([register + 0x80 * (words[0] is not None)]) + data, burst=True)
        return np.frombuffer(master.read_nowait()[1:], ">u4").tolist()

    return access


def words(beats, codes):
    packed = np.packbits(beats.pack(codes), axis=-1, bitorder="little")
    return packed.reshape(len(codes), -1).view("<u4").tolist()


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def rows_among_misuse(dut):
    design = Design.open(Path(os.environ["DESIGN_FOLDER"]))
    manifest, rows = design.manifest, random_rows(design.network, 6)
    dut.rst.value = 1
    cocotb.clock.Clock(dut.clk, 10, "ns").start(start_high=False)
    await Timer(1, "ns")
    access = {"wishbone": wishbone, "axi-lite": axi_lite, "spi": spi}[manifest.bus](dut)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    await ClockCycles(dut.clk, 4)
    results = words(manifest.output, design.network.run(rows))
    for number, (row, expected) in enumerate(
        zip(words(manifest.input, rows), results, strict=True)
    ):
        surplus = number % 3
        await access(START, [0])
        await access(INPUT, row + [0xFFFFFFFF] * surplus)
        while not (await access(STATUS, [None]))[0] & VALID:
            pass
        assert await access(RESULT, [None] * (len(expected) + surplus)) == expected + [0] * surplus
        assert await access(STATUS, [None]) == [OVERRUN | UNDERRUN if surplus else 0]
        await access(START, [0])
        await access(INPUT, row[:1])
