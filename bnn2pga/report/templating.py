"""The templates, and the filters that they may use. Every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from bnn2pga.network import terms
from bnn2pga.results.result import counted

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters |= {
    "number": "{:,}".format,
    "digits": "{:.4g}".format,
    "mhz": "{:g} MHz".format,
    "percent": lambda share, digits=0: f"{share:.{digits}%}",
    "counted": counted,
    "signed": lambda weight: terms.number(weight, "+"),
}
