"""The templates, and the filters that they may use. Every value is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bnn2pga.network import terms
from bnn2pga.results.result import counted, figure, portion
from bnn2pga.targets import area_unit


def _prose(message: str) -> Markup:
    """A message for the terminal, with what it has in backticks set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=terms.whole,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters |= {
    "number": "{:,}".format,
    "digits": figure,
    "prose": _prose,
    "mhz": "{:g} MHz".format,
    "percent": lambda share, digits=0: f"{share:.{digits}%}",
    "portion": portion,
    "area_unit": area_unit,
    "counted": counted,
    "signed": lambda weight: terms.number(weight, "+"),
}
