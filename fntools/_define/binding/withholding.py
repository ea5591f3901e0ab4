"""Withholding the message of a validator that can see bound values, as it may tell them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from msgspec import UNSET

from fntools._define.types.fields import Record
from fntools._schema.shape import VALIDATOR_ERRORS, ValidationFailure, step

Problems: TypeAlias = list[tuple[str, str]]

_WITHHELD = "was refused by one of the tool's own checks"


class Withheld(ValidationFailure, ValueError):
    """A failure that has only the problems which are safe to tell.

    `whole` has them all, and `error` is what the validator raised.
    """

    def __init__(self, error: Exception, told: Problems, keys: Collection[str] = ()) -> None:
        """Keep the problems `told`. Of any other, keep only which of `keys` it is under."""
        self.whole = ValidationFailure.of(error)
        self.error: BaseException = error
        if error is self.whole:  # Then it only stands for what the validator raised.
            self.error = error.__context__ or error
        self.problems = []
        for path, message in self.whole.problems:
            if (path, message) in told:
                self.problems.append((path, message))
            else:
                self.problems.append((_step_to(path, keys), _WITHHELD))

    def __str__(self) -> str:
        return "; ".join(message for _, message in self.problems)


def _step_to(path: str, keys: Collection[str]) -> str:
    """Give the first step of `path`, if that is to one of `keys`."""
    for first in map(step, keys):
        if path == first or path.startswith((f"{first}.", f"{first}[")):
            return first
    return ""


def guarded_constructor(cls: Any, record: Record, bound: Collection[str]) -> Callable[..., Any]:
    """Wrap the constructor of `record`, whose fields with the keys `bound` get bound values."""
    make: Any = record.make

    def guarded(*values: Any) -> Any:
        try:
            return make(*values)
        except VALIDATOR_ERRORS as error:
            told = _problems_of_other_fields(cls, record, bound, values)
            raise Withheld(error, told, [field.key for field in record.fields]) from None

    return guarded


def _problems_of_other_fields(
    cls: Any, record: Record, bound: Collection[str], values: tuple[Any, ...]
) -> Problems:
    """Run the validators of single fields again, with no bound value in their reach."""
    pairs = zip(record.fields, values, strict=True)
    others = {field.name: value for field, value in pairs if field.key not in bound}
    try:
        for each in getattr(cls, "__attrs_attrs__", ()):
            if each.validator and each.alias in others:
                each.validator(None, each, others[each.alias])
        if record.make and hasattr(cls, "__pydantic_fields__"):
            record.make(*(others.get(field.name, UNSET) for field in record.fields))
    except Exception as error:
        problems = ValidationFailure.of(error).problems
        if hasattr(cls, "__attrs_attrs__"):
            return problems
        return [(path, message) for path, message in problems if path]
    return []


def guarded_build(build: Callable[[Any], Any], others: Collection[str]) -> Callable[[Any], Any]:
    """Wrap the `build` of a record with validators around it. `others` are its unbound keys."""

    def guarded(decoded: Any) -> Any:
        try:
            return build(decoded)
        except Withheld:
            raise
        except ValidationFailure as failure:
            told = [(path, text) for path, text in failure.problems if _step_to(path, others)]
            raise Withheld(failure, told) from None

    return guarded
