"""What `_define` hands to `_parse`: a schema, together with the way to decode what fits it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from fntools._schema.walk import Schema, descend
from fntools._support.text import encodable, safe_str, shorten

if TYPE_CHECKING:
    from jsonschema_rs import Validator

INTERNAL_MARKER = os.urandom(12).hex()
"""Marks what only the library may write into arguments, as no model can know it: the key of a
bound field, and the member that repair chose for a union."""

UNBOUNDED = 10_000
"""The depth of a shape that admits any nesting."""


class Shape(msgspec.Struct, frozen=True):
    """One annotation, compiled."""

    schema: Schema
    decoded_type: Any
    """The type that msgspec decodes. Its records are closed, so unknown keys fail in that pass."""
    build: Callable[[Any], Any] | None = None
    """From the decoded value to the user's, where they differ. It raises `ValidationFailure`."""
    depth: int = 0
    """How deeply the values that it admits can nest."""
    notes: tuple[str, ...] = ()
    """The sentences of its description that tell of constraints."""

    def decoder(self) -> Callable[[Any], Any]:
        """Make a function from JSON text to the user's value."""
        decode, build = msgspec.json.Decoder(self.decoded_type).decode, self.build
        return decode if build is None else lambda text: build(decode(text))


Encode: TypeAlias = Callable[[Any], bytes]


class Properties(dict[str, Schema]):
    """The `properties` in the schema of a compiled record, with what a schema cannot tell."""

    __slots__ = ("defaults_for", "notes", "secrets")

    def __init__(self) -> None:
        self.defaults_for: Callable[[dict[str, Any], Encode, bool], dict[str, Any]] | None = None
        """Gives the defaults of the keys that were not sent. See `RecordDefaults`."""
        self.notes: dict[str, tuple[str, ...]] = {}
        """The sentences that a key's description keeps, whatever else it says."""
        self.secrets: dict[str, set[str]] = {}
        """The keys whose defaults may be secret, each with the texts that are known to be."""


def records_in(schema: Schema) -> Iterator[Properties]:
    """Yield the properties of each Python record in the schema of a shape."""
    for node in descend(schema):
        if isinstance(node.get("properties"), Properties):
            yield node["properties"]


class Contract(msgspec.Struct, frozen=True):
    """All that a tool demands of its arguments."""

    shape: Shape
    user_schema: Schema | None = None
    """The user's own schema. The arguments must fit it as well as the shape."""
    validator: Validator | None = None
    forbidden_keys: tuple[str, ...] = ()
    """Top-level keys that are refused even though the schema is open."""
    takes_text: bool = False
    described: Schema | None = None
    """The schema with the descriptions that `replace` has given, if it has given any."""

    @property
    def advertised(self) -> Schema:
        if self.described is not None:
            return self.described
        return self.shape.schema if self.user_schema is None else self.user_schema


def step(key: str | int) -> str:
    """Write one step of a path: `.width`, `[1]` or `["odd key"]`."""
    if isinstance(key, int):
        return f"[{key}]"
    if len(key) <= 80 and (key.isidentifier() or re.fullmatch(r"[\w$@-]+", key)):
        return f".{key}"
    return f"[{msgspec.json.encode(encodable(shorten(key, 80))).decode()}]"


def path_of(keys: Iterable[str | int]) -> str:
    path = ""
    for key in keys:
        path += step(key)
    return path


def is_pydantic_error(error: BaseException) -> bool:
    """Tell whether `error` is pydantic's list of problems."""
    return type(error).__module__.startswith("pydantic") and hasattr(error, "errors")


class ValidationFailure(Exception):
    """A value does not fit its shape. The paths of its problems grow as it propagates."""

    def __init__(self, message: str, path: str = "") -> None:
        self.problems = [(path, message)]

    def under(self, key: str | int) -> ValidationFailure:
        self.problems = [(step(key) + path, message) for path, message in self.problems]
        return self

    def joined(self, earlier: ValidationFailure | None) -> ValidationFailure:
        """Put these problems after those that were found before them."""
        if earlier is not None:
            earlier.problems += self.problems
        return earlier or self

    @classmethod
    def many(cls, problems: list[tuple[str, str]]) -> ValidationFailure:
        failure = cls.__new__(cls)
        failure.problems = list(problems)
        return failure

    @classmethod
    def of(cls, error: Any) -> ValidationFailure:
        """Convert what msgspec, pydantic or a validator of the user's has raised."""
        if isinstance(error, ValidationFailure):
            return error
        if isinstance(error, msgspec.DecodeError):
            message, _, path = str(error).partition(" - at `$")
            return cls(message, path.removesuffix("`"))
        if is_pydantic_error(error):
            # Not `str(error)`: that repeats the input, bound values included.
            return cls.many([(path_of(each["loc"]), each["msg"]) for each in error.errors()])
        first = error.args[0] if error.args else None  # attrs adds its attribute and the value.
        if isinstance(first, str):
            return cls(first)
        return cls(safe_str(error) or "failed a check")


VALIDATION_FAILURES = (ValidationFailure, msgspec.DecodeError)
VALIDATOR_ERRORS = (ValueError, TypeError, AssertionError)
"""How the user's constructors and validators say no."""
