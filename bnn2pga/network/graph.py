"""The network as users and the other packages hold it."""

from .dag import Dag
from .drawing import svg


class Network(Dag):
    """A DAG of inputs, layers, pools and outputs in integers alone, which a notebook draws."""

    def _repr_svg_(self) -> str:
        return svg(self)
