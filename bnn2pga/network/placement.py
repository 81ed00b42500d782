"""Places the nodes of a small DAG in columns, for a drawing."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

Place = tuple[int, float]  # a column, and a height in rows from the middle


@dataclass(frozen=True)
class GraphLayout:
    """`lanes[source, column]` is where the edges from a source cross a column."""

    places: dict[Hashable, Place]
    lanes: dict[tuple[Hashable, int], Place]
    columns: int
    rows: float

    def crossings(self, source: Hashable, target: Hashable) -> list[Place]:
        between = range(self.places[source][0] + 1, self.places[target][0])
        return [self.lanes[source, column] for column in between]


def place(
    sources: Mapping[Hashable, Sequence[Hashable]], last: set[Hashable], lane: float
) -> GraphLayout:
    """`sources` is in topological order. Nodes in `last` share the last column.

    An edge takes the share `lane` of a row to pass through a column.
    """
    depths: dict[Hashable, int] = {}
    for node, own in sources.items():
        depths[node] = max((depths[source] + 1 for source in own), default=0)
    columns = 1 + max((depth + (node not in last) for node, depth in depths.items()), default=0)
    depths |= dict.fromkeys(last, columns - 1)
    ends = dict.fromkeys(sources, 0)
    for node, own in sources.items():
        ends |= {source: max(ends[source], depths[node]) for source in own}

    places: dict[Hashable, Place] = {}
    lanes: dict[tuple[Hashable, int], Place] = {}
    rows = 1.0
    heights: dict[Hashable, float] = {}  # of each signal, in the column before
    for column in range(columns):
        nodes = [node for node in sources if depths[node] == column]
        wished = {
            node: fmean([heights[s] for s in sources[node]] or [0]) * (node not in last)
            for node in nodes
        }
        # Lanes lean outwards, to pass beside the nodes that read the same signals.
        wished |= {s: 2 * height + 1e-6 for s, height in heights.items() if ends[s] > column}
        room = {
            item: 1 if item in nodes else lane for item in sorted(wished, key=wished.__getitem__)
        }
        top, heights = -sum(room.values()) / 2, {}
        rows = max(rows, -2 * top)
        for item, own_room in room.items():
            heights[item], top = top + own_room / 2, top + own_room
            if item in nodes:
                places[item] = column, heights[item]
            else:
                lanes[item, column] = column, heights[item]
    return GraphLayout(places, lanes, columns, rows)
