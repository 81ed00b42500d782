"""How an option is declared, and how a verb gets its keywords from the declarations."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import ParamSpec, Self, TypeVar

from bnn2pga.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Declaration:
    """What a field's name, type and default leave unsaid about its option."""

    metavar: str
    help: str
    choices: Collection[str] = ()
    within: tuple[float, float] | None = None
    short: str | None = None
    required: bool = False


def option(
    default: T,
    metavar: str,
    help: str,
    *,
    choices: Collection[str] = (),
    within: tuple[float, float] | None = None,
    short: str | None = None,
    required: bool = False,
) -> T:
    """The field `stream_width` as the option `--stream-width`.

    The field's type says how the command line's text is read: a `bool` is a flag, `bool | None`
    is a flag with its `--no-` form, and a `Sequence` is a list with commas. An empty `metavar`
    shows the `choices`. `within` holds the lowest and highest value; if both are whole numbers,
    the value must be one too. `required` is for the command line alone.
    """
    declared = Declaration(metavar or "|".join(choices), help, choices, within, short, required)
    return field(default=default, metadata={Declaration: declared})


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """A group of options. One with rules of its own extends `__post_init__`."""

    def __post_init__(self) -> None:
        for item in fields(self):
            value = vars(self)[item.name]
            if Declaration in item.metadata and value is not item.default:
                _check(flag_of(item.name), value, item.metadata[Declaration])

    @classmethod
    def of(cls, options: Self) -> Self:
        """This group alone, out of all of a verb's options."""
        return cls(**{item.name: vars(options)[item.name] for item in fields(cls)})


def _check(flag: str, value: object, declared: Declaration) -> None:
    if declared.choices and value not in declared.choices:
        raise InputError(f"unknown {flag} {value!r}; choose one of {', '.join(declared.choices)}")
    if declared.within:
        low, high = declared.within
        is_whole = isinstance(low, int) and isinstance(high, int)
        if not isinstance(value, Integral if is_whole else Real) or not low <= float(value) <= high:
            kind = "a whole number" if is_whole else "a number"
            raise InputError(f"{flag} {value} is not possible; give {kind}, {low:,} to {high:,}")


def verb(options: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Give a function of one `options` object the parameters of that dataclass."""

    def decorate(function: Callable[[T], R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            return function(options(*arguments, **keywords))

        result = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.signature(options).replace(return_annotation=result)
        return call

    return decorate
