"""A scatter plot as SVG, for trade-offs such as accuracy against cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, log10

from bnn2pga.network import TrainedSize
from bnn2pga.results.exploration import DesignPoint
from bnn2pga.results.scores import Detection
from bnn2pga.targets import area_unit

from .templating import TEMPLATES

# The frame, in a picture of 360 by 270 units, which a phone shows at about a pixel each.
_LEFT = 66
_RIGHT = 344
_TOP = 14
_BOTTOM = 226

_TICKS = 5  # on an axis, at most


@dataclass(frozen=True)
class Point:
    """`label` is its tooltip, and `name` stands beside it. The `chosen` one is marked."""

    x: float
    y: float
    label: str = ""
    chosen: bool = False
    name: str | None = None
    has_dot: bool = True


class _Axis:
    """Maps values to the pixels from `start` to `end`, with a margin, and finds round ticks."""

    def __init__(self, values: list[float], start: int, end: int, is_log: bool) -> None:
        self._is_log = is_log and min(values) > 0
        self._start = start
        self._end = end
        low = self._scaled(min(values))
        high = self._scaled(max(values))
        margin = (high - low) / 12
        if not margin:  # a lone value still needs an axis around it
            margin = 0.35 if self._is_log else abs(high) / 50 or 1
        self._low = low - margin
        self._high = high + margin

    def _scaled(self, value: float) -> float:
        return log10(value) if self._is_log else value

    def __call__(self, value: float) -> float:
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Each one's pixel and text."""
        low, high = (10**end if self._is_log else end for end in (self._low, self._high))
        # The choices run from fine to coarse, and the first with few enough ticks is taken.
        if self._is_log and high > 4 * low:
            powers = range(floor(self._low), floor(self._high) + 1)
            choices = [[m * 10.0**p for p in powers for m in ms] for ms in ((1, 2, 5), (1,))]
            choices.append([10.0**p for p in powers[::2]])
        else:
            steps = [m * 10.0 ** floor(log10(high - low) - 1) for m in (1, 2, 5, 10, 20)]
            choices = [[k * s for k in range(floor(low / s), floor(high / s) + 1)] for s in steps]
        inside = [[value for value in values if low <= value <= high] for values in choices]
        values = next((values for values in inside if len(values) <= _TICKS), inside[-1])
        return [(self(value), _tick_text(value)) for value in values]


def _tick_text(value: float) -> str:
    return f"{value / 1e6:,.10g} M" if value >= 1e6 else f"{value:,.10g}"


def scatter(
    points: Sequence[Point], x_title: str, y_title: str, *, log_x: bool = True, log_y: bool = False
) -> str:
    """A picture that stands alone or in a page. A line joins the points from left to right."""
    x = _Axis([point.x for point in points], _LEFT, _RIGHT, log_x)
    y = _Axis([point.y for point in points], _BOTTOM, _TOP, log_y)
    return TEMPLATES.get_template("plot.svg").render(
        points=sorted(points, key=lambda point: (point.x, point.y)),
        x=x,
        y=y,
        titles=(x_title, y_title),
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
    )


def score_text(size: TrainedSize) -> str:
    return f"{size.score:.2%}" if _is_share(size) else f"{size.score:.4f}"


def _is_share(size: TrainedSize) -> bool:
    return "accuracy" in size.metric or "agreement" in size.metric


def sizes_plot(sizes: Sequence[TrainedSize]) -> str:
    """Accuracy, or R², against cells, for the sizes that were trained together."""
    first = sizes[0]
    factor = 100 if _is_share(first) else 1
    metric = f"{first.metric}, %" if _is_share(first) else first.metric
    unit = area_unit(first.target)
    points = [
        Point(x.cells, factor * x.score, f"{x.cells:,} {unit}: {score_text(x)}", x.is_this, x.file)
        for x in sizes
    ]
    return scatter(points, f"{unit} on {first.target}", metric)


def roc_plot(found: Detection) -> str | None:
    """Recall against false alarms for every threshold, with the network's own marked."""
    if not found.roc or found.recall is None or found.false_alarm_rate is None:
        return None
    points = [Point(100 * rate, 100 * recall, has_dot=False) for rate, recall in found.roc]
    # The curve's points are rounded, and the line must not step back to reach this one.
    x = 100 * round(found.false_alarm_rate, 6)
    y = 100 * round(found.recall, 6)
    points.append(Point(x, y, f"recall {y:.2f}%, false alarms {x:.2f}%", True, "this threshold"))
    return scatter(points, "false alarms, %", "recall, %", log_x=False)


def designs_plot(designs: Sequence[DesignPoint], built: tuple[str, int]) -> str:
    """Cells against rate. `built` is the architecture and the interval of the design to mark."""
    points = [
        Point(max(x.rows_per_second, 1), x.cells, x.options, (x.arch, x.interval) == built)
        for x in designs
    ]
    return scatter(points, "rows per second", area_unit(designs[0].target), log_y=True)
