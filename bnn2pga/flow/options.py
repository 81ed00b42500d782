"""Moved."""

from bnn2pga.options import Hardware as Hardware
