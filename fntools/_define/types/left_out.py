"""Fields that are left out of the schema, in records that other code than fntools decodes."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from fntools._define.signature.hidden import is_field_info
from fntools._define.types.annotations import split_metadata
from fntools._define.types.fields import Field
from fntools._schema.shape import ValidationFailure
from fntools._values.nested import SCALAR_TYPES, field_names

_ESCAPE = r"(?<!\\)\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))"


class LeftOutFields(msgspec.Struct):
    """The fields of one tool's records that the model must not set."""

    fields: list[tuple[type, Field]] = []

    def named_in(self, text: str) -> list[tuple[type, Field]]:
        """List those that stand in `text` as a key, in JSON, YAML, `key=value` or a tag."""
        if not self.fields:
            return []
        plain = re.sub(_ESCAPE, lambda escape: chr(int(escape[1] or escape[2], 16)), text)
        return [(cls, field) for cls, field in self.fields if _as_key(field).search(plain)]

    def refuse_if_sent(self, text: str, input: Any) -> None:
        """Refuse an `input` in which such a field is set, if the model's `text` names it.

        Where the text does not, the value is the application's own.
        """
        named = self.named_in(text)
        if not named:
            return
        for record in _records_in(input):
            for cls, field in named:
                if cls in type(record).__mro__ and _is_set(record, field):
                    raise ValidationFailure("is an unknown key. Remove it.").under(field.key)


def _as_key(field: Field) -> re.Pattern[str]:
    names = [field.name, field.key]
    for info in filter(is_field_info, split_metadata(field.annotation, field.scope)[1]):
        names += getattr(info.validation_alias, "choices", ())
    choices = "|".join(re.escape(name) for name in names if isinstance(name, str))
    return re.compile(rf"""(?<![^\W_])(?:{choices})[\\"'\s]*[:=>]""", re.IGNORECASE)


def _is_set(record: Any, field: Field) -> bool:
    if hasattr(record, "model_fields_set"):
        return field.name in record.model_fields_set
    # An `InitVar` has only the class's attribute, and a factory's value cannot be told.
    is_stored = field.name in (field_names(type(record)) or ())
    return not is_stored or getattr(record, field.name, object()) is not field.default


def _records_in(input: Any) -> Iterator[Any]:
    found, seen = [input], {id(input)}
    for value in found:
        names = field_names(type(value))
        if names is not None:
            yield value
            parts: Any = [getattr(value, name, None) for name in names]
        elif isinstance(value, Mapping):
            parts = value.values()
        elif isinstance(value, list | tuple | set | frozenset | deque):
            parts = value
        elif value is input:
            parts = getattr(value, "__dict__", {}).values()
        else:
            parts = ()
        for part in parts:
            if type(part) not in SCALAR_TYPES and id(part) not in seen:
                seen.add(id(part))
                found.append(part)
