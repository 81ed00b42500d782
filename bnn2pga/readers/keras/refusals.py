"""Errors that name the layer and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager

from bnn2pga.errors import InputError

REBUILD = "build this part of the model from what docs/keras.md lists"

# What following JSON of an unknown form raises. Its form is too loose to be checked beforehand.
_UNEXPECTED = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError


@contextmanager
def understood() -> Iterator[None]:
    """Refuse a description that the code inside cannot follow, which Keras may well accept."""
    try:
        yield
    except _UNEXPECTED as error:
        raise InputError(
            f"it is saved in a form that is not supported ({type(error).__name__}: "
            f"{error!s:.200}); if Keras loads the file, {REBUILD}"
        ) from None


@contextmanager
def in_layer(name: str) -> Iterator[None]:
    try:
        with understood():
            yield
    except InputError as error:
        raise InputError(f"layer {name!r}: {error}") from None
