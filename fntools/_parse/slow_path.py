"""The slow path, shared by typed and JSON Schema tools: repair, then decode again or explain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from fntools._parse import messages
from fntools._parse.input import NOT_UNICODE
from fntools._parse.repair.rules import Document, Rules
from fntools._parse.repair.text import read_arguments, unwrap
from fntools._parse.repair.values import MAX_VALUES, Fault, Mender, count_values, encode
from fntools._schema.shape import VALIDATION_FAILURES, Contract, ValidationFailure, path_of
from fntools._schema.walk import declared, descend
from fntools._support.names import wire_name
from fntools._support.text import shorten

# The mender leaves these to the validator, which has the last word on a given schema anyway.
_LEFT_TO_VALIDATOR = frozenset(
    ("not", "if", "then", "else", "contains", "minContains", "maxContains", "$dynamicRef")
) | {
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "unevaluatedItems",
    "unevaluatedProperties",
}


class SlowPath:
    def __init__(
        self, contract: Contract, decode: Callable[[Any], Any], name: str, mend: bool
    ) -> None:
        self._contract = contract
        self._decode = decode
        self._names = (name, wire_name(name))
        self._mend = mend
        self._declared = declared(contract.advertised)
        closed = {"type": "object", "properties": dict.fromkeys(contract.forbidden_keys, False)}
        schemas = [(contract.user_schema, False), (contract.shape.schema, True), (closed, True)]
        parts = [(each, Document(each, inferred=inferred)) for each, inferred in schemas if each]
        self._rules = Rules(parts, {})
        self._is_intricate = any(
            _LEFT_TO_VALIDATOR & s.keys() for s in descend(contract.user_schema or {})
        )

    def read(self, text: str) -> tuple[Any, tuple[str, ...]]:
        """The input that `text` means, and the repairs that it took."""
        notes: list[str] = []
        value = read_arguments(text, notes, mend=self._mend)
        if self._mend:
            value = unwrap(value, self._declared, self._names, notes)
        room = MAX_VALUES - count_values(value, MAX_VALUES)
        if room >= 0:
            value, faults, repairs = Mender(mend=self._mend, room=room).attempt(value, self._rules)
            if faults:
                more = self._left_to_validator(value, faults) if self._is_intricate else []
                raise ValidationFailure.many(messages.problems(faults) + more)
            notes += map(messages.describe, repairs)
        try:
            self._validate(value, every_problem=room >= 0)
            return self._decode(encode(value, marked=True)), tuple(notes)
        except (*VALIDATION_FAILURES, UnicodeEncodeError) as error:
            failure = (
                ValidationFailure(NOT_UNICODE)
                if isinstance(error, UnicodeError)
                else ValidationFailure.of(error)
            )
            raise failure if room >= 0 else _first_of_many(failure) from None

    def _validate(self, value: Any, *, every_problem: bool) -> None:
        validator = self._contract.validator
        if validator is None or validator.is_valid(data := _plain(value)):
            return
        if every_problem:
            raise ValidationFailure.many([_problem(error) for error in validator.iter_errors(data)])
        try:
            validator.validate(data)
        except ValueError as error:
            raise ValidationFailure.many([_problem(error)]) from None

    def _left_to_validator(self, value: Any, faults: list[Fault]) -> list[tuple[str, str]]:
        """The problems that only the validator can see, so that one message tells them all."""
        validator, seen = self._contract.validator, {fault.path for fault in faults}
        try:
            errors = validator.iter_errors(_plain(value)) if validator else ()
        except (ValueError, msgspec.DecodeError):  # NaN and the like are among the faults already.
            return []
        return [
            _problem(error)
            for error in errors
            if _LEFT_TO_VALIDATOR.intersection(error.evaluation_path)
            and tuple(error.instance_path) not in seen
        ]


def _plain(value: Any) -> Any:
    return msgspec.json.decode(encode(value))


def _problem(error: Any) -> tuple[str, str]:
    message = error.message
    if len(message) > 300:  # It repeats the value, and what is wrong with it comes after.
        message = f"{message[:100]}…{message[-199:]}"
    return path_of(error.instance_path), message


def _first_of_many(failure: ValidationFailure) -> ValidationFailure:
    path, message = failure.problems[0]
    note = f"with over {MAX_VALUES} values, nothing is repaired and only the first problem is shown"
    return ValidationFailure(f"{shorten(message, 300)} ({note})", path)
