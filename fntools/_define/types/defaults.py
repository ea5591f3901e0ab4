"""The defaults that can be written into arguments without changing what the function gets.

A default skips the validators that a sent value passes, so the two may not mean the same.
"""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Collection
from typing import Annotated, Any, get_args, get_origin

import msgspec
from msgspec import UNSET

from fntools._define.signature.hidden import is_alias
from fntools._define.types.fields import Field
from fntools._define.types.metadata import read_metadata
from fntools._schema.shape import Encode, Shape
from fntools._schema.walk import Schema
from fntools._support.compat import NO_DEFAULT
from fntools._support.json_data import is_data, is_model, simplify, to_data
from fntools._values.iterator_kinds import holds
from fntools._values.nested import contents, flag_names, hidden_names, hides_fields, with_changes


def admits_none(schema: Schema) -> bool:
    if "anyOf" in schema:
        return any(map(admits_none, schema["anyOf"]))
    if "type" in schema:
        return "null" in schema["type"]
    return "$ref" not in schema


def fixed_default(field: Field) -> Any:
    """Give the default of `field`, or `NO_DEFAULT` if it has none or makes one for each call."""
    default = field.factory() if field.factory in (list, dict, set, tuple) else field.default
    return NO_DEFAULT if default is UNSET else default


def as_argument(value: Any) -> Any:
    """Give a value as the JSON data that a model would send for it, alike in every process."""
    return to_data(_with_lists(value))


def _with_lists(value: Any) -> Any:
    """Copy `value` with its flags as lists of names, and its sets as sorted lists."""
    if isinstance(value, set | frozenset):
        with contextlib.suppress(TypeError):  # The members cannot be compared.
            value = sorted(value)
    if isinstance(value, enum.Flag):
        return flag_names(value)
    if is_model(type(value)):
        value = simplify(value)
    children = contents(value)
    pairs = children.items() if isinstance(children, dict) else enumerate(children)
    changes = {}
    for key, child in pairs:
        changed = _with_lists(child)
        if changed is not child:
            changes[key] = changed
    return with_changes(value, changes) if changes else value


def secrets_of_default(field: Field, schema: Schema) -> set[str] | None:
    """Give the texts that make the default of `field` a secret, or None if it is not one.

    A default that cannot be read, such as a factory's, may be a secret with no known text.
    """
    default = fixed_default(field)
    if field.factory is None and (default is NO_DEFAULT or default is None):
        return None
    owner: Any = field.scope.owner
    if isinstance(owner, type) and {field.name, f"_{field.name}"} & hidden_names(owner):
        return {default} if isinstance(default, str) else set()
    if type(default) in (bool, int, float) or (type(default) in (list, dict) and not default):
        return None
    from fntools._schema.secrets import is_secret_name, secrets_in

    name = f"{field.outer_names} {field.name} {field.key}"
    if default is NO_DEFAULT:
        return set() if is_secret_name(name) else None
    if type(default) is str:
        return secrets_in(default, name, schema) or None
    if not is_data(default):
        return set() if hasattr(default, "get_secret_value") else None
    found = secrets_in([as_argument(default), _as_written_in_python(default)], name, schema)
    return found if found or holds(default, hides_fields) else None


def _as_written_in_python(value: Any) -> Any:
    """Give the texts in `value` under their Python names, and bytes as text and not base64."""
    if isinstance(value, bytes | bytearray):
        return value.decode("latin-1")
    if isinstance(value, str):
        return to_data(value)
    is_named_tuple = isinstance(value, tuple) and hasattr(value, "_asdict")
    children = value._asdict() if is_named_tuple else contents(value)
    if isinstance(children, dict):
        kind: Any = type(value)
        for name in hidden_names(kind):  # A result would lack these, but a default has them.
            if isinstance(getattr(value, name, None), str):
                children[f"secret {name}"] = getattr(value, name)
        return {str(key): _as_written_in_python(child) for key, child in children.items()}
    return [_as_written_in_python(child) for child in children]


class RecordDefaults(msgspec.Struct, dict=True, eq=False):
    """The defaults of one record. They are read for each request, as a mutable one may change."""

    record: Shape
    optional: list[tuple[Field, Shape]]
    """The fields that the model may leave out."""
    secret_keys: Collection[str]

    def __call__(self, sent: dict[str, Any], encode: Encode, with_secrets: bool) -> dict[str, Any]:
        """Give the defaults of the keys that `sent` lacks, where sending them would be the same.

        They are JSON data. `encode` writes entries such as `sent` as JSON text.
        """
        found: dict[str, Any] = {}
        for field, shape in self.optional:
            if field.key in sent:
                continue
            if not with_secrets and self._is_secret(field, shape):
                continue
            default = fixed_default(field)
            if default is None and not admits_none(shape.schema):
                found[field.key] = None  # Such a null means "omitted", so no validator sees it.
            elif default is not NO_DEFAULT and is_data(default):
                data = as_argument(default)
                with contextlib.suppress(Exception):  # A validator refuses the default.
                    if self._means_default(data, field, shape, sent, encode):
                        found[field.key] = data
        return found

    def _is_secret(self, field: Field, shape: Shape) -> bool:
        if isinstance(field.default, str):  # It cannot have changed since the schema was made.
            return field.key in self.secret_keys
        return secrets_of_default(field, shape.schema) is not None

    def _means_default(
        self, data: Any, field: Field, shape: Shape, sent: dict[str, Any], encode: Encode
    ) -> bool:
        """Tell whether sending `data`, the default of `field` as JSON, is like leaving it out."""
        if field.key in self._validated_by_record:  # Build the record both ways.
            decode = self.record.decoder()
            omitted = getattr(decode(encode(sent)), field.name)
            given = getattr(decode(encode(sent | {field.key: data})), field.name)
            return _is_alike(given, omitted)
        if shape.build is None and data == fixed_default(field):
            return True
        return _is_alike(shape.decoder()(msgspec.json.encode(data)), fixed_default(field))

    @functools.cached_property
    def _validated_by_record(self) -> set[str]:
        """The keys whose validators are no part of their shapes, as pydantic applies them."""
        keys = set()
        for field, _ in self.optional:
            if field.scope.pydantic and (
                field.has_validator or _may_have_validator(field.annotation)
            ):
                keys.add(field.key)
        return keys


def _may_have_validator(annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return bool(read_metadata(arguments[1:]).validators) or _may_have_validator(arguments[0])
    return is_alias(origin or annotation) or any(map(_may_have_validator, arguments))


def _is_alike(decoded: Any, default: Any) -> bool:
    """Tell whether the two are equal, or `default` is a plain spelling, as "." is of a `Path`."""
    plain = list(default) if type(default) is tuple else default
    return bool(decoded == default or as_argument(decoded) == plain)
