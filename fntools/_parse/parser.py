"""The fast path, and the decision to leave it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from fntools._parse.input import MAX_DEPTH, SURELY_SMALL, TOO_DEEP, as_text, check_depth, quick_text
from fntools._schema.shape import VALIDATION_FAILURES, Contract, ValidationFailure
from fntools.errors import InvalidArguments

if TYPE_CHECKING:
    from fntools._parse.slow_path import SlowPath

Parsed: TypeAlias = tuple[Any, tuple[str, ...]]
"""The input, and the repairs that it took."""
Validated: TypeAlias = tuple[Any, tuple[str, ...], Any]
"""The same, and what has passed: the text itself, or its repaired value."""

_LEAVES_FAST_PATH = (*VALIDATION_FAILURES, UnicodeError, RecursionError)
_INPUT_KEY = r"""["']input["']\s*:"""
# An object whose first key is "input", or that is cut off before that can be told.
_OPENS_INPUT = r"""\{\s*(["']input["']|(["'](i|in|inp|inpu|input)?)?\Z)"""


class Parser:
    """Turns the arguments for one tool into its input, or raises `InvalidArguments`."""

    __slots__ = (
        "__dict__",
        "_contract",
        "_custom",
        "_fast",
        "_fast_below",
        "_name",
        "can_repair",
        "takes_text",
    )

    def __init__(
        self, contract: Contract, name: str, repair: bool, custom: Callable[[str], Any] | None
    ) -> None:
        self._contract = contract
        self._name = name
        self.can_repair = repair and custom is None
        self.takes_text = contract.takes_text and custom is None
        """Whether bare text stands for the object `{"input": text}`."""
        self._custom = custom
        """A `parse` of the user's, which replaces both paths."""
        self._fast = _checked(contract, contract.shape.decoder())
        self._fast_below = 0 if contract.takes_text or custom is not None else SURELY_SMALL
        """Text below this length goes straight to the decoder."""

    def read(self, arguments: Any) -> Parsed:
        if type(arguments) is str and len(arguments) < self._fast_below:
            fast = self._fast  # Python calls a local more quickly than an attribute.
            try:
                return fast(arguments), ()
            except _LEAVES_FAST_PATH:
                return self.validate(arguments, try_fast=False)[:2]
        if type(arguments) is dict and self._fast_below:
            text = quick_text(arguments)
            if text:
                return self.read(text)
        return self.validate(arguments)[:2]

    def validate(self, arguments: Any, *, repair: bool = True, try_fast: bool = True) -> Validated:
        """Do as `read`, and also give what has passed. Without `repair`, a mistake is refused."""
        if self._custom is not None:
            return self._read_with(self._custom, arguments)
        try:
            text = self.as_object(as_text(arguments))
            try:
                if try_fast:
                    return self._fast(text), (), text
            except _LEAVES_FAST_PATH:
                pass
            return self._slow_path.read(text, repair=repair and self.can_repair)
        except ValidationFailure as failure:
            raise self._refusal(failure) from None
        except RecursionError:
            raise self._refusal(ValidationFailure(TOO_DEEP)) from None

    def as_object(self, text: str) -> str:
        """Give a text tool's arguments as the JSON that is read, and any other's as they are."""
        return _as_object(text) if self.takes_text else text

    def to_show(self, validated: Any, *, with_secrets: bool = False) -> dict[str, Any]:
        """Give what has passed as a person is shown it: the input's JSON, with its defaults.

        A `parse` of the user's may make anything of a text, so that is shown as it was sent.
        """
        from fntools._parse.repair.text import read_json

        if self._custom is not None:
            with contextlib.suppress(*_LEAVES_FAST_PATH):
                check_depth(validated)
                return msgspec.json.decode(validated, type=dict)
            return {"input": validated}
        try:
            if isinstance(validated, str):
                validated = read_json(validated, [], repair=False)
        except ValidationFailure as failure:
            raise self._refusal(failure) from None
        return self._slow_path.with_defaults(validated, with_secrets=with_secrets)

    def _read_with(self, parse: Callable[[str], Any], arguments: Any) -> Validated:
        try:
            text = as_text(arguments)
            return parse(text), (), text
        except (ValidationFailure, ValueError, msgspec.DecodeError) as error:
            raise self._refusal(ValidationFailure.of(error)) from error

    @cached_property
    def _slow_path(self) -> SlowPath:
        from fntools._parse.slow_path import SlowPath

        return SlowPath(self._contract, self._name)

    def _refusal(self, failure: ValidationFailure) -> InvalidArguments:
        return self._slow_path.refusals.error(failure.problems)


def _checked(contract: Contract, decode: Callable[[Any], Any]) -> Callable[[str], Any]:
    """Put only those checks before `decode` that this contract needs."""
    shape, validator = contract.shape, contract.validator
    if validator is None and shape.depth <= MAX_DEPTH:
        return decode
    from fntools._schema.numbers import strict_float

    is_plain = shape.decoded_type is dict and shape.build is None
    # The slow path judges a number by its digits, where a float would pass for an integer.
    has_integers = b'"integer"' in msgspec.json.encode(contract.user_schema)
    read_data = msgspec.json.Decoder(float_hook=strict_float if has_integers else None).decode

    def fast(text: str) -> Any:
        if len(text) > MAX_DEPTH:
            check_depth(text)
        if validator is None:
            return decode(text)
        data = read_data(text)
        if not validator.is_valid(data):
            raise ValidationFailure("does not fit the schema")
        return data if is_plain else decode(text)

    return fast


def _as_object(text: str) -> str:
    """Wrap a text tool's arguments in `{"input": ...}`, unless they are meant as an object."""
    from fntools._parse.repair.text import CUT_OFF, read_json

    start = text.lstrip("\ufeff").strip()
    if not start or re.match(_OPENS_INPUT, start):
        return text
    value = None
    if start[0] in '{"':
        names_input = start[0] == "{" and re.search(_INPUT_KEY, start) is not None
        try:
            value = read_json(start, [], repair=names_input)
        except ValidationFailure as failure:
            _, message = failure.problems[0]
            if names_input and message == CUT_OFF:
                return text
    if isinstance(value, dict):
        return text
    quoted = start if isinstance(value, str) else msgspec.json.encode(text).decode()
    return f'{{"input":{quoted}}}'
