"""The runs that every design goes through, on whichever simulator."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from bnn2pga import progress
from bnn2pga.progress import Advance

from .engines.engine import SimulationEngine
from .failure import Failure
from .judge import Batch, Judge, Rows
from .stream import Stream

_TIMED_ROWS = 4
_FILLER_ROWS = 1024
_STALLED_CLOCKS = 300  # of work under random stalls, at the least
# How often the source offers and the sink takes. Each pace lasts a random while.
_PACES = (1, 1), (0.5, 0.5), (0.9, 0.3), (0.3, 0.9), (0.8, 0.8), (0, 1), (1, 0)


@contextmanager
def _note(circumstance: str) -> Iterator[None]:
    """Adds to a failure's message what the design was being put through."""
    try:
        yield
    except Failure as failure:
        failure.args = (f"{failure}\n  This happened {circumstance}.",)
        raise


class Harness:
    """Puts rows through an engine, and raises `Failure` at the first check that does not hold."""

    def __init__(self, engine: SimulationEngine, judge: Judge, own: Rows) -> None:
        self.engine, self.judge, self.manifest, self.own = engine, judge, judge.manifest, own
        self.stream = Stream(engine, judge)
        self._filler_results = judge.network.run(own[:_FILLER_ROWS].astype(np.int64))
        self._rng = np.random.default_rng(0)
        self.rows = 0  # of the user's, so far
        self.latency: int | None = None
        self.interval: int | None = None

    def run(self, given: Iterable[Rows], weights: list[int]) -> None:
        """`weights` go to a reloadable design first."""
        is_comb = self.manifest.interface == "comb"
        with progress.step("Simulating the checker's own rows", len(self.own)) as advance:
            batches = self._batches(self.own, advance)
            if is_comb:
                self._run_comb(batches)
            else:
                self.stream.reset()
                if self.manifest.reloadable:
                    self.stream.load(weights)
                extra = _TIMED_ROWS - len(self.own) // self.engine.lanes
                self._run_free(chain(batches, self._filler(extra)))
                self._check_interval()
        if not is_comb:
            with progress.step("Simulating stalls and a reset"):
                self._run_jammed()
                self._run_reset()
        # Probes hold only where nothing stalls, so with them the rows go through twice.
        runs = [self._run_free, self._run_stalled] if self.judge.probes else [self._run_stalled]
        runs = [self._run_comb] if is_comb else runs
        for rows in given:
            text = f"Simulating rows {self.rows + 1:,} to {self.rows + len(rows):,}"
            with progress.step(text, len(runs) * len(rows)) as advance:
                for run in runs:
                    run(self._batches(rows, advance, self.rows))
            self.rows += len(rows)
        if not is_comb:
            self.stream.idle()

    def _batches(self, rows: Rows, advance: Advance, first: int | None = None) -> Iterator[Batch]:
        lanes = self.engine.lanes
        for start in range(0, len(rows), lanes):
            part = rows[start : start + lanes]
            given = range(0) if first is None else range(first + start, first + start + len(part))
            yield Batch(np.resize(part, (lanes, part.shape[1])), given, self.judge.known(given))
            advance(len(part))

    def _filler(self, count: int) -> Iterator[Batch]:
        for _ in range(count):
            picks = self._rng.integers(len(self._filler_results), size=self.engine.lanes)
            yield Batch(self.own[picks], known=self._filler_results[picks])

    def _run_comb(self, batches: Iterable[Batch]) -> None:
        for clock, batch in enumerate(batches):
            self.engine.poke("x", self.manifest.input.pack(batch.rows.astype(np.int64))[:, 0])
            batch.seen = {p.net: [self.engine.peek(p.net)] for p in self.judge.probes}
            self.judge.check(batch, self.engine.peek("y")[:, None], clock)
            self.engine.tick()

    def _run_free(self, batches: Iterable[Batch]) -> None:
        stream = self.stream
        stream.send(batches, probing=True)
        while stream.busy:
            stream.step()
        self.latency = stream.latency
        self._check_figure("latency", self.latency, self.manifest.latency)

    def _check_interval(self) -> None:
        # The first row meets an empty design, and may be quicker or slower than the rest.
        self.interval = max(b - a for a, b in islice(pairwise(self.stream.results), 1, None))
        self._check_figure("interval", self.interval, self.manifest.interval)

    @staticmethod
    def _check_figure(name: str, measured: int | None, promised: int) -> None:
        if measured != promised:
            raise Failure(f"its {name} is {measured} clocks, but the manifest says {promised}")

    @_note("under stalls")
    def _run_jammed(self) -> None:
        """Take no result until every queue is full, then go on with stalls and malformed rows."""
        stream, interval = self.stream, self.manifest.interval
        jam = 2 * (self.manifest.latency + interval) + 8
        filler = self._filler(max(jam, _STALLED_CLOCKS) // interval)
        stream.send(chain(filler, self._malformed()))
        for _ in range(jam):
            stream.step(take=False)
        if not stream.results:
            raise stream.fail("against AXI's rules, m_axis_tvalid still waits for m_axis_tready")
        self._finish_with_stalls()

    @_note("under stalls")
    def _run_stalled(self, batches: Iterable[Batch]) -> None:
        self.stream.send(batches)
        self._finish_with_stalls()

    def _finish_with_stalls(self) -> None:
        stream, chance = self.stream, self.stream.random.random
        while stream.busy:
            offers, takes = stream.random.choice(_PACES)
            for _ in range(stream.random.randint(1, self.manifest.interval + 12)):
                stream.step(chance() < offers, chance() < takes)

    def _malformed(self) -> Iterator[Batch]:
        """Rows with an early or a missing `tlast`, among sound ones."""
        if not self.manifest.framed:
            return
        count = self.manifest.input.count
        early = sorted({1, self.stream.random.randint(1, count), count - 1} - {0, count})
        for cut in (None, *early):
            bad, sound = self._filler(2)
            yield replace(bad, cut=cut, last=cut is not None)
            yield sound

    def _run_reset(self) -> None:
        """Reset a design that is full, with a row half in and a result half out."""
        stream, manifest = self.stream, self.manifest
        stream.send(self._filler(manifest.latency // manifest.interval + 8))
        while not stream.results:
            stream.step()
        for _ in range(manifest.interval + 1):
            stream.step(take=False)
            if stream.inside_row:
                break
        stream.reset()
        with _note("after a reset in mid-stream"):
            self._run_free(self._filler(2))
