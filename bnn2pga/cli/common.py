"""What all commands share: `--json`, an example in the help, progress and printing."""

import functools
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from bnn2pga import progress

if TYPE_CHECKING:
    from bnn2pga.api.result import Result

# A name from a model file must not be able to steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def command(example: str) -> Callable[[Callable[..., "Result"]], click.Command]:
    """Make a command of a function that returns a result. `example` may have several lines."""

    def decorate(verb: Callable[..., "Result"]) -> click.Command:
        @functools.wraps(verb)
        def callback(as_json: bool, **arguments: Any) -> int:
            with progress_bars():
                result = verb(**arguments)
            say(json.dumps(result.as_json()) if as_json else str(result))
            return 0 if result.ok else 1

        made = click.command(epilog=example_text(example))(callback)
        made.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object.")
        )
        return made

    return decorate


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
