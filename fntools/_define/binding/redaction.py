"""Keeping bound values out of what a record's validators tell the model."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from fntools._schema.shape import VALIDATOR_ERRORS, ValidationFailure, step
from fntools._support.text import safe_str

_MAX_PARTS = 1000
_SHORTEST_SECRET = 4
_PYDANTIC_PREFIXES = ("Value error, ", "Assertion failed, ")
_WITHHELD = "was refused by one of the tool's own checks"


class _ReplacedParse(NamedTuple):
    masked: bool
    seen: dict[str, Any]
    """The bound values that validators have been given so far."""


_replaced_parse: contextvars.ContextVar[_ReplacedParse | None] = contextvars.ContextVar(
    "fntools.replaced_parse", default=None
)


def redacting(
    validate: Callable[..., Any], bound: Mapping[str, Any], *, masked: bool
) -> Callable[..., Any]:
    """Wrap `validate`, which can see the `bound` values, so that its refusals do not tell them.

    Their text is cut from each message. That misses a value that the validator has changed, so
    if `masked`, only a message that stands word for word in the validator's source is kept.
    """

    def validate_and_redact(*values: Any) -> Any:
        outer = _replaced_parse.get()
        if outer is not None:
            outer.seen.update(bound)
        try:
            return validate(*values)
        except (ValidationFailure, *VALIDATOR_ERRORS) as error:
            raise _redacted(error, bound, masked or (outer is not None and outer.masked)) from None

    return validate_and_redact


def redacting_parse(parse: Callable[[str], Any], *, masked: bool) -> Callable[[str], Any]:
    """Wrap a replaced `parse`, which may get at bound values through another tool's `parse`.

    If `masked`, that tool's validators are masked too, whatever its own options are.
    """

    def parse_and_redact(text: str) -> Any:
        outer = _replaced_parse.get()
        own = _ReplacedParse(masked, {})
        if outer is not None:
            own = _ReplacedParse(masked or outer.masked, outer.seen)
        token = _replaced_parse.set(own)
        try:
            return parse(text)
        except ValueError as error:
            if not own.seen:
                raise
            raise _redacted(error, own.seen, own.masked) from None
        finally:
            _replaced_parse.reset(token)

    return parse_and_redact


def _redacted(error: Exception, bound: Mapping[str, Any], masked: bool) -> ValidationFailure:
    problems = ValidationFailure.of(error).problems
    if masked:
        literals = set(_literals(error))
        problems = [(path, _if_literal(text, literals)) for path, text in problems]
    secrets = _spellings(bound)
    redacted = [(_outside(path, bound), _cut(text, secrets)) for path, text in problems]
    return ValidationFailure.many(redacted)


def _spellings(bound: Mapping[str, Any]) -> list[str]:
    """List the ways to write the bound values and what they hold, the longest first."""
    parts = list(bound.values())
    for part in parts:
        inner = part.values() if isinstance(part, Mapping) else part
        if not isinstance(part, Mapping | list | tuple | set | frozenset):
            inner = getattr(part, "__dict__", {}).values()
        parts += islice(inner, max(_MAX_PARTS - len(parts), 0))
    reprs = (safe_str([part])[1:-1] for part in parts)  # A list shows its item by `repr`.
    texts = {*map(safe_str, parts), *reprs}
    return sorted((text for text in texts if len(text) >= _SHORTEST_SECRET), key=len, reverse=True)


def _cut(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "…")
    return text


def _outside(path: str, bound: Mapping[str, Any]) -> str:
    """End a path where it enters a bound value, whose keys are secret too."""
    entered = (step(key) for key in bound if path.startswith((f"{step(key)}.", f"{step(key)}[")))
    return next(entered, path)


def _if_literal(text: str, literals: set[str]) -> str:
    forms = {text.removeprefix(prefix) for prefix in _PYDANTIC_PREFIXES}
    return text if forms & literals else _WITHHELD


def _literals(error: BaseException) -> Iterator[str]:
    """Yield the string constants of the code that raised `error`, or the errors that it wraps."""
    trace = error.__traceback__
    while trace is not None:
        yield from (each for each in trace.tb_frame.f_code.co_consts if isinstance(each, str))
        trace = trace.tb_next
    wrapped = [error.__context__]
    if type(error).__module__.startswith("pydantic") and hasattr(error, "errors"):
        wrapped += [each.get("ctx", {}).get("error") for each in error.errors()]
    for each in wrapped:
        if isinstance(each, BaseException):
            yield from _literals(each)
