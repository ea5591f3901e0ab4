"""Descriptions and constraints from `Annotated`: msgspec's, annotated-types' and pydantic's."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from fntools._define.signature.hidden import HiddenMark, is_field_info, is_marker, skips_schema
from fntools._define.signature.scope import Unresolved
from fntools._define.types.annotations import supplied_by_application
from fntools._schema.walk import Schema
from fntools._support.json_data import is_data, to_data
from fntools.errors import DefinitionError

_LIMIT_NAMES = ("gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length", "pattern")
_NOT_VALIDATORS = ("Strict", "Discriminator", "Tag")


class Metadata(NamedTuple):
    """The items of an `Annotated`, sorted by how they are applied."""

    keywords: Schema
    """What goes into the schema as it is."""
    limits: list[tuple[str, Any]]
    """Constraints, by the names that the three libraries share."""
    checks: list[tuple[Callable[[Any], object], str]]
    """Tests that no schema keyword expresses, each with its wording."""
    validators: list[Any]
    """What only pydantic can apply."""


class AsSent:
    """Marks a field of a pydantic class whose validators run before it is decoded."""


def expects_json_data(validator: object) -> bool:
    """Tell whether a pydantic validator expects the data as it was sent."""
    name = type(validator).__name__
    return validator is AsSent or name.startswith(("Before", "Wrap", "Plain", "Encoded", "Json"))


def read_metadata(items: Iterable[Any], found: Metadata | None = None) -> Metadata:
    """Sort the items of an `Annotated` into keywords, limits, checks and validators.

    They are added to `found`, if that is given.
    """
    found = found or Metadata({}, [], [], [])
    for item in items:
        _read(item, found)
    return found


def description_in(items: list[Any]) -> str | None:
    """Find the last description among this metadata, without reading its constraints."""
    for item in reversed(items):
        text = getattr(item, "description", None) or getattr(item, "documentation", item)
        if text and isinstance(text, str):
            return text
    return None


def refuse_injected(items: Iterable[Any]) -> None:
    """Raise `Unsendable` if any metadata says that the value is not for the model to set."""
    for item in items:
        if is_marker(item) or skips_schema(item):
            raise supplied_by_application(item)
        if is_field_info(item):
            refuse_injected(item.metadata)


def _read(item: Any, found: Metadata) -> None:
    library = type(item).__module__.partition(".")[0]
    if item is HiddenMark:
        raise DefinitionError(
            "Hidden works only on a whole parameter of the function, not inside a record or a "
            "container. Make it a parameter of its own."
        )
    if isinstance(item, Unresolved):
        raise item.error()
    if isinstance(item, str) or hasattr(item, "documentation"):
        found.keywords["description"] = getattr(item, "documentation", item)
    elif isinstance(item, msgspec.Meta):
        _read_keywords(item, item.extra_json_schema, found)
        found.limits.extend(_limits_of(item))
        if item.tz is not None:
            found.limits.append(("tz", ... if item.tz else None))
    elif is_field_info(item):
        _read_keywords(item, item.json_schema_extra, found)
        read_metadata(item.metadata, found)
    elif getattr(item, "__is_annotated_types_grouped_metadata__", False):
        count = len(found.validators)
        read_metadata(item, found)
        if len(found.validators) > count:  # Together, so that a length counts after a strip.
            found.validators[count:] = [item]
    elif item is AsSent or library == "pydantic" or hasattr(item, "__get_pydantic_core_schema__"):
        found.limits.extend(_limits_of(item))
        if not _is_only_a_pattern(item) and type(item).__name__ not in _NOT_VALIDATORS:
            found.validators.append(item)
    elif any(cls.__module__ == "annotated_types" for cls in type(item).__mro__):
        _read_annotated_type(item, found)


def _is_only_a_pattern(item: Any) -> bool:
    settings = getattr(item, "__dict__", {})
    return [name for name, value in settings.items() if value is not None] == ["pattern"]


def _read_annotated_type(item: Any, found: Metadata) -> None:
    if hasattr(item, "func"):
        name = getattr(item.func, "__name__", "<lambda>")
        found.checks.append((item.func, f"must pass the check {name}".removesuffix(" <lambda>")))
    elif hasattr(item, "tz"):
        found.limits.append(("tz", item.tz))
    elif hasattr(item, "unit"):
        found.keywords.setdefault("description", f"In {item.unit}.")
    elif _limits_of(item):
        found.limits.extend(_limits_of(item))
    else:
        raise DefinitionError(f"{item!r} cannot be enforced. Check it in the function instead.")


def _limits_of(item: Any) -> list[tuple[str, Any]]:
    limits = [(name, getattr(item, name, None)) for name in _LIMIT_NAMES]
    return [(name, bound) for name, bound in limits if bound is not None]


def _read_keywords(item: Any, extra: object, found: Metadata) -> None:
    if item.description:
        found.keywords["description"] = item.description
    if item.examples and is_data(item.examples):
        found.keywords["examples"] = to_data(item.examples)
    if isinstance(extra, dict):
        found.keywords.update(to_data(extra))


def timezone_check(zone: Any) -> tuple[Callable[[Any], object], str]:
    """Make a check on a UTC offset, with its wording. None forbids one, and ... demands any."""
    if zone is None:
        return lambda moment: moment.tzinfo is None, "must have no UTC offset"
    if zone is ...:
        return lambda moment: moment.tzinfo is not None, "must have a UTC offset, such as Z"
    if not isinstance(zone, dt.tzinfo):
        import zoneinfo

        zone = zoneinfo.ZoneInfo(zone)
    return (
        lambda moment: moment.utcoffset() == moment.replace(tzinfo=zone).utcoffset(),
        f"must have the UTC offset of {zone}",
    )
