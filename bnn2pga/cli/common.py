"""What all commands share: an example in the help, progress and printing."""

import functools
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from bnn2pga import progress

# A name from a model file must not be able to steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def example_text(example: str) -> str:
    # \b keeps click from rewrapping the paragraph.
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in example.splitlines())


def say(text: str, *, error: bool = False) -> None:
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    click.echo(_printable(text).encode(encoding, "backslashreplace").decode(encoding), err=error)


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the running steps on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import console
    from rich import progress as bars

    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )

    @contextmanager
    def show(text: str, total: int | None) -> Iterator[progress.Advance]:
        task = display.add_task(_printable(text), total=total)
        try:
            yield functools.partial(display.advance, task)
        finally:
            display.remove_task(task)

    with display, progress.listening(show):
        yield
