"""The fast path, and the decision to leave it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from fntools._parse.input import MAX_DEPTH, SURELY_SMALL, TOO_DEEP, as_text, check_depth
from fntools._schema.shape import VALIDATION_FAILURES, Contract, ValidationFailure
from fntools.errors import InvalidArguments

if TYPE_CHECKING:
    from fntools._parse.slow_path import SlowPath

Parsed: TypeAlias = tuple[Any, tuple[str, ...]]
"""The input, and the repairs that it took."""

_LEAVES_FAST_PATH = (*VALIDATION_FAILURES, UnicodeError, RecursionError)


class Parser:
    """Turns the arguments for one tool into its input, or raises `InvalidArguments`."""

    __slots__ = (
        "_contract",
        "_custom",
        "_decode",
        "_fast",
        "_mend",
        "_name",
        "_quick_below",
        "_slow",
    )

    def __init__(
        self, contract: Contract, name: str, mend: bool, custom: Callable[[str], Any] | None
    ) -> None:
        self._contract = contract
        self._name = name
        self._mend = mend
        self._custom = custom
        """A `parse` of the user's, which replaces both paths."""
        self._decode = contract.shape.decoder()
        self._fast = _checked(contract, self._decode)
        self._quick_below = 0 if contract.takes_text or custom else SURELY_SMALL
        self._slow: SlowPath | None = None

    def read(self, arguments: Any) -> Parsed:
        if type(arguments) is str and len(arguments) < self._quick_below:
            try:
                return self._fast(arguments), ()
            except _LEAVES_FAST_PATH:
                return self._carefully(arguments, tried=True)
        if self._custom is not None:
            return self._read_with(self._custom, arguments)
        return self._carefully(arguments, tried=False)

    def _carefully(self, arguments: Any, *, tried: bool) -> Parsed:
        try:
            text = as_text(arguments)
            if self._contract.takes_text:
                text = _as_object(text)
            if not tried:
                try:
                    return self._fast(text), ()
                except _LEAVES_FAST_PATH:
                    pass
            if self._slow is None:
                from fntools._parse.slow_path import SlowPath

                self._slow = SlowPath(self._contract, self._decode, self._name, self._mend)
            return self._slow.read(text)
        except ValidationFailure as failure:
            raise self._invalid(failure) from None
        except RecursionError:
            raise self._invalid(ValidationFailure(TOO_DEEP)) from None

    def _read_with(self, parse: Callable[[str], Any], arguments: Any) -> Parsed:
        try:
            return parse(as_text(arguments)), ()
        except (ValidationFailure, ValueError, msgspec.DecodeError) as error:
            raise self._invalid(ValidationFailure.of(error)) from error

    def _invalid(self, failure: ValidationFailure) -> InvalidArguments:
        from fntools._parse.messages import invalid

        return invalid(self._name, failure.problems, self._contract.advertised)._mark_as_refusal()


def _checked(contract: Contract, decode: Callable[[Any], Any]) -> Callable[[str], Any]:
    """`decode`, with only those checks before it that this contract needs."""
    shape, validator = contract.shape, contract.validator
    if validator is None and shape.depth <= MAX_DEPTH:
        return decode
    is_plain = shape.decoded_type is dict and shape.build is None

    def fast(text: str) -> Any:
        check_depth(text)
        if validator is None:
            return decode(text)
        data = msgspec.json.decode(text)
        if not validator.is_valid(data):
            raise ValidationFailure("does not fit the schema")
        return data if is_plain else decode(text)

    return fast


def _as_object(text: str) -> str:
    """A text tool's arguments as `{"input": ...}`, unless they are, or try to be, an object."""
    from fntools._parse.repair.text import CUT_OFF, read_json

    start = text.lstrip("\ufeff").strip()
    if not start or re.match(r"""\{\s*(["']input["']|(["'](i|in|inp|inpu|input)?)?\Z)""", start):
        return text
    names_input = start[0] == "{" and re.search(r"""["']input["']\s*:""", start) is not None
    try:
        value = read_json(start, [], mend=names_input) if start[0] in '{"' else None
    except ValidationFailure as failure:
        value = {} if names_input and failure.problems[0][1] == CUT_OFF else None
    if isinstance(value, dict):
        return text
    return f'{{"input":{start if isinstance(value, str) else msgspec.json.encode(text).decode()}}}'
