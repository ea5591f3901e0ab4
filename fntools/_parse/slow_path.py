"""The slow path, shared by typed and JSON Schema tools: repair, then decode again or explain."""

from __future__ import annotations

import functools
from typing import Any

import msgspec

from fntools._parse.advice import advise
from fntools._parse.describe import Expected, quote
from fntools._parse.input import NOT_UNICODE
from fntools._parse.messages import Refusals, describe_repair
from fntools._parse.repair.rules import Document, Rules
from fntools._parse.repair.text import read_arguments, remove_wrapper
from fntools._parse.repair.values import MAX_VALUES, ValueRepairer, Violation, count_values, encode
from fntools._schema.numbers import float_or_decimal
from fntools._schema.repeats import are_repeats_few
from fntools._schema.shape import VALIDATION_FAILURES, Contract, ValidationFailure, path_of
from fntools._schema.walk import declared, descend, resolve
from fntools._support.names import wire_name
from fntools._support.text import shorten

# Repair leaves these to the validator, which has the last word on a given schema anyway.
_LEFT_TO_VALIDATOR = frozenset(
    ("not", "if", "then", "else", "contains", "minContains", "maxContains", "$dynamicRef")
) | {
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "unevaluatedItems",
    "unevaluatedProperties",
}


_DEMANDS = {
    "anyOf": "must fit at least one of",
    "oneOf": "must fit exactly one of",
    "not": "must not fit",
    "contains": "must have an item that fits",
}
_ADVICE = {
    **dict.fromkeys(("required", "dependentRequired", "dependencies"), "Add it."),
    **dict.fromkeys(("unevaluatedProperties", "unevaluatedItems"), "Remove them."),
}

_decode_exactly = msgspec.json.Decoder(float_hook=float_or_decimal).decode


class SlowPath:
    def __init__(self, contract: Contract, name: str) -> None:
        self._schema, self._validator = contract.user_schema or {}, contract.validator
        self._decode = contract.shape.decoder()
        self._names = (name, wire_name(name))
        self._declared = declared(contract.advertised)
        closed = {"type": "object", "properties": dict.fromkeys(contract.forbidden_keys, False)}
        schemas = [(contract.user_schema, False), (contract.shape.schema, True), (closed, True)]
        documents = [Document(each, inferred=inferred) for each, inferred in schemas if each]
        self._rules = Rules([(document.root, document) for document in documents], {})
        self._expect = functools.lru_cache(1024)(Expected)
        self._subschemas = list(descend(self._schema))
        self._needs_validator = any(_LEFT_TO_VALIDATOR & each.keys() for each in self._subschemas)
        self.refusals = Refusals(name, contract.advertised)

    def read(self, text: str, *, repair: bool) -> tuple[Any, tuple[str, ...], Any]:
        """Repair `text`, and give the input, the repairs and the JSON value that has passed.

        Raises:
            InvalidArguments: With all the problems that the walk has found.
            ValidationFailure: If the text cannot be read, or a later check fails.
        """
        notes: list[str] = []
        value = read_arguments(text, notes, repair=repair)
        if repair:
            value = remove_wrapper(value, self._declared, self._names, notes)
        room = MAX_VALUES
        if len(text) > MAX_VALUES:  # Each value takes at least one character.
            room -= count_values(value, MAX_VALUES)
        if room >= 0:
            outcome = ValueRepairer(repair=repair, room=room).attempt(value, self._rules)
            value, violations = outcome.value, outcome.violations
            if violations:
                problems = advise(violations, self._expect)
                if self._needs_validator:
                    problems += self._left_to_validator(value, violations)
                raise self.refusals.error(problems) from None
            notes += map(describe_repair, outcome.repairs)
        try:
            self._validate(value, every_problem=room >= 0)
            return self._decode(encode(value, marked=True)), tuple(notes), value
        except (*VALIDATION_FAILURES, UnicodeEncodeError) as error:
            if isinstance(error, UnicodeError):
                failure = ValidationFailure(NOT_UNICODE)
            else:
                failure = ValidationFailure.of(error)
            raise failure if room >= 0 else _first_of_many(failure) from None

    def with_defaults(self, validated: Any, *, with_secrets: bool) -> dict[str, Any]:
        """Give arguments that have passed as plain data, with the defaults that never vary."""
        from fntools._parse.defaults import DefaultFiller, plain

        filler, validator = DefaultFiller(with_secrets=with_secrets), self._validator
        filled: dict[str, Any] = filler.fill(validated, self._rules)
        # A default may break one of the conditions of a given schema.
        if validator is not None and not validator.is_valid(filled):
            filled = plain(validated)
        return filled | filler.nulls

    def _validate(self, value: Any, *, every_problem: bool) -> None:
        validator = self._validator
        if validator is None:
            return
        data = _decode_exactly(encode(value))
        if validator.is_valid(data):
            return
        if not self._can_list_errors(data):
            raise ValidationFailure(
                "the arguments do not fit the schema. Compare them with it, at each level."
            )
        if every_problem:
            raise ValidationFailure.many(
                [self._problem(error) for error in validator.iter_errors(data)]
            )
        try:
            validator.validate(data)
        except ValueError as error:
            raise ValidationFailure.many([self._problem(error)]) from None

    def _left_to_validator(self, value: Any, violations: list[Violation]) -> list[tuple[str, str]]:
        """Find the problems that only the validator can see, so that one message tells them all."""
        validator, seen = self._validator, {violation.path for violation in violations}
        try:
            data = _decode_exactly(encode(value))
            if validator is None or not self._can_list_errors(data):
                return []
            errors = validator.iter_errors(data)
        except (ValueError, msgspec.DecodeError):  # NaN and the like are among the faults already.
            return []
        return [
            self._problem(error)
            for error in errors
            if _LEFT_TO_VALIDATOR.intersection(error.evaluation_path)
            and tuple(error.instance_path) not in seen
        ]

    def _can_list_errors(self, data: Any) -> bool:
        return are_repeats_few(
            self._subschemas, [self._schema], data, count_values(data, MAX_VALUES)
        )

    def _problem(self, error: Any) -> tuple[str, str]:
        """Word an error of the validator's."""
        path = path_of(error.instance_path)
        keyword = error.schema_path[-1] if error.schema_path else ""
        steps = (str(step).replace("~", "~0").replace("/", "~1") for step in error.schema_path)
        clause = resolve(self._schema, "#/" + "/".join(steps)) if keyword in _DEMANDS else None
        if clause is not None:
            written = shorten(msgspec.json.encode(clause).decode(), 400)
            subject = "" if path else "the arguments "
            demand = f"{subject}{_DEMANDS[keyword]} {written}, got {quote(error.instance)}"
            return path, f"{demand}. Add, change or remove what that calls for."
        message = error.message
        if len(message) > 300:  # It repeats the value, and what is wrong with it comes after.
            message = f"{message[:100]}…{message[-199:]}"
        advice = _ADVICE.get(keyword, "Send a value that its schema allows.")
        return path, f"{message}. {advice}"


def _first_of_many(failure: ValidationFailure) -> ValidationFailure:
    path, message = failure.problems[0]
    note = f"with over {MAX_VALUES} values, nothing is repaired and only the first problem is shown"
    return ValidationFailure(f"{shorten(message, 300)} ({note})", path)
