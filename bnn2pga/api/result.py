"""Moved to `bnn2pga.results.result`."""

from bnn2pga.results.result import Result, columns, counted, plain, shell_word

__all__ = ["Result", "columns", "counted", "plain", "shell_word"]
