"""Options as dataclass fields: one declaration gives the keyword, flag, help and check."""

import dataclasses
import inspect
import math
import numbers
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from tfboundary.errors import BoundaryError


class Check(NamedTuple):
    """The type of an option's values, and which of them are allowed."""

    type: type
    expected: str
    allows: Callable[[Any], bool] = lambda _: True
    choices: tuple[str, ...] = ()


def at_least(least: int) -> Check:
    return Check(int, f"an integer of at least {least}", lambda n: n >= least)


def one_of(*choices: str) -> Check:
    return Check(str, f"one of {', '.join(choices)}", choices.__contains__, choices)


SWITCH = Check(bool, "True or False", lambda value: value in (False, True))
TEXT = Check(str, "text")
COUNT = at_least(1)
POSITIVE = Check(float, "a positive number", lambda x: 0 < x < math.inf)
WEIGHT = Check(float, "zero or a positive number", lambda x: 0 <= x < math.inf)
SHARE = Check(float, "a share from 0 to 1", lambda x: 0 <= x <= 1)
BELOW_ONE = Check(float, "from 0 to below 1", lambda x: 0 <= x < 1)

_CONVERTIBLE: dict[type, type] = {
    bool: object,
    int: numbers.Integral,
    float: numbers.Real,
    str: str,
}


def option(default: object, check: Check, help: str) -> Any:
    """A field of a `Declared` dataclass. With a default of None, it may be left open."""
    return dataclasses.field(default=default, metadata={"check": check, "help": help})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Declared:
    """A dataclass of `option`s, which holds only checked values of plain types."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, check = getattr(self, field.name), field.metadata["check"]
            if value is None and field.default is None:
                continue
            if not (isinstance(value, _CONVERTIBLE[check.type]) and check.allows(value)):
                raise BoundaryError(f"{field.name} must be {check.expected}, found {value!r}.")
            object.__setattr__(self, field.name, check.type(value))


def names(declared: type[Declared]) -> list[str]:
    return [field.name for field in dataclasses.fields(declared)]


def left_open(declared: type[Declared]) -> type[Declared]:
    """The same options, each of which is None until it is given."""
    fields = []
    for field in dataclasses.fields(declared):
        check, help = field.metadata["check"], field.metadata["help"]
        help += "" if field.default is None else f" Usually {field.default}."
        fields.append((field.name, field.type, option(None, check, help)))
    return dataclasses.make_dataclass("Open", fields, bases=(Declared,), frozen=True, kw_only=True)


def spell_out(
    function: Callable[..., object], declared: type[Declared], takes_others: bool = True
) -> None:
    """Shows `help` and notebooks the options that `function` takes through its `**` parameter."""
    *own, rest = inspect.signature(function).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter(field.name, keyword, default=field.default, annotation=field.type)
        for field in dataclasses.fields(declared)
        if field.name not in [parameter.name for parameter in own]
    ]
    lines = (f"{field.name}: {field.metadata['help']}" for field in dataclasses.fields(declared))
    wrapped = (textwrap.fill(line, 92, subsequent_indent=" " * 4) for line in lines)
    options = textwrap.indent("\n".join(wrapped), " " * 4)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:\n{options}"
    vars(function)["__signature__"] = inspect.Signature([*own, *added, *[rest] * takes_others])
