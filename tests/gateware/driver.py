"""Drives a core's streams in Amaranth's simulator."""

import random
from dataclasses import dataclass, field

import numpy as np
from amaranth.sim import Simulator


def words(beats, rows):
    """Rows of codes as a list of beats per row."""
    packed = np.packbits(beats.pack(rows), axis=-1, bitorder="little")
    return [[int.from_bytes(beat.tobytes(), "little") for beat in row] for row in packed]


def framed(rows_of_beats):
    """`(data, last)` for every beat."""
    return [(beat, n == len(row) - 1) for row in rows_of_beats for n, beat in enumerate(row)]


@dataclass
class Traffic:
    """The result beats, and the clocks at which beats went in and came out."""

    results: list = field(default_factory=list)
    sent_at: list = field(default_factory=list)
    received_at: list = field(default_factory=list)


async def exchange(ctx, core, beats, result_count, stall=0.0):
    """Send `(data, last)` beats and collect `result_count` of them, stalling both sides."""
    rng, traffic, offering = random.Random(0), Traffic(), False
    for clock in range(20 * (len(beats) + result_count + core.latency)):
        if len(traffic.results) == result_count:
            break
        sent = len(traffic.sent_at)
        offering = sent < len(beats) and (offering or rng.random() >= stall)
        data, last = beats[sent] if offering else (rng.getrandbits(core.inputs.width), True)
        ctx.set(core.i.payload, {"data": data, "last": last})
        ctx.set(core.i.valid, offering)
        ctx.set(core.o.ready, taking := rng.random() >= stall)
        if offering and ctx.get(core.i.ready):
            traffic.sent_at.append(clock)
            offering = False
        if taking and ctx.get(core.o.valid):
            traffic.results.append((ctx.get(core.o.payload.data), ctx.get(core.o.payload.last)))
            traffic.received_at.append(clock)
        await ctx.tick()
    ctx.set(core.i.valid, 0)
    return traffic


async def check_rows(ctx, core, network, rows, stall=0.0):
    expected = framed(words(core.outputs, network.run(rows)))
    traffic = await exchange(ctx, core, framed(words(core.inputs, rows)), len(expected), stall)
    assert traffic.results == expected
    return traffic


async def check_timing(ctx, core, network, rows):
    """Every row has the stated latency and interval when nothing stalls."""
    traffic = await check_rows(ctx, core, network, rows)
    starts = np.array(traffic.sent_at[:: core.inputs.count])
    assert set(np.diff(starts)) == {core.interval}
    assert set(traffic.received_at[:: core.outputs.count] - starts) == {core.latency}


async def load(ctx, core, config_words):
    """Send the weights, with a gap after each word."""
    for word in config_words:
        ctx.set(core.cfg.payload, word)
        ctx.set(core.cfg.valid, 1)
        await ctx.tick().until(core.cfg.ready)
        ctx.set(core.cfg.valid, 0)
        await ctx.tick()


def simulate(component, testbench, *, clocked=True):
    simulator = Simulator(component)
    if clocked:
        simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()
