"""A tool's options: their types, defaults and checks."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from msgspec import Struct, structs

from fntools._run.failures import OnError
from fntools._support.json_data import copy, is_data
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Options(Struct, frozen=True):
    category: str = "general"
    requires_confirmation: bool | Callable[[Any], object] = False
    cacheable: bool = False
    cache_ttl: float | None = 300
    timeout: float | None = None
    executor: Executor | Literal["inline"] | None = None
    sequential: bool | None = None
    repair: bool = True
    max_output: int | None = 50_000
    on_error: OnError = "mask"
    strict: bool | None = None
    final: bool = False
    annotations: dict[str, Any] = {}
    output_schema: dict[str, Any] | None = None
    provider_options: dict[str, dict[str, Any]] = {}


class OptionKeywords(TypedDict, total=False):
    """`Options` as keyword arguments, for type checkers."""

    category: str
    requires_confirmation: bool | Callable[[Any], object]
    cacheable: bool
    cache_ttl: float | None
    timeout: float | None
    executor: Executor | Literal["inline"] | None
    sequential: bool | None
    repair: bool
    max_output: int | None
    on_error: OnError
    strict: bool | None
    final: bool
    annotations: Mapping[str, Any]
    output_schema: Any
    provider_options: Mapping[str, Mapping[str, Any]]


class _Rule(NamedTuple):
    allows: Callable[[Any], bool]
    expected: str
    """What an error message asks for."""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and not math.isnan(value)


def _is_time_to_live(value: Any) -> bool:
    return value is None or (_is_number(value) and value >= 0)


def _is_timeout(value: Any) -> bool:
    return value is None or (_is_number(value) and value > 0)


def _is_max_output(value: Any) -> bool:
    return value is None or (type(value) is int and value > 0)


def _is_requirement(value: Any) -> bool:
    return isinstance(value, bool) or callable(value)


def _is_executor(value: Any) -> bool:
    return value in (None, "inline") or hasattr(value, "submit")


def _is_on_error(value: Any) -> bool:
    if isinstance(value, str):
        return value in ("mask", "report", "raise")
    classes = value if isinstance(value, tuple) else (value,)
    return all(isinstance(each, type) and issubclass(each, Exception) for each in classes)


def _is_output_schema(value: Any) -> bool:
    return value is True or not isinstance(value, str | bytes | int | float | list)


def _is_provider_options(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    return all(isinstance(keys, Mapping) and is_data(keys) for keys in value.values())


_FLAG = _Rule(lambda value: isinstance(value, bool), "True or False")
_OPTIONAL_FLAG = _Rule(lambda value: isinstance(value, bool | None), "True, False or None")
_RULES = {
    "category": _Rule(lambda value: isinstance(value, str), "a string"),
    "requires_confirmation": _Rule(
        _is_requirement, "True, False or a function of the parsed input"
    ),
    "cacheable": _FLAG,
    "cache_ttl": _Rule(_is_time_to_live, "a number of seconds, or None to keep results for ever"),
    "timeout": _Rule(_is_timeout, "a positive number of seconds, or None"),
    "executor": _Rule(_is_executor, 'None, "inline" or a concurrent.futures.Executor'),
    "sequential": _OPTIONAL_FLAG,
    "repair": _FLAG,
    "max_output": _Rule(_is_max_output, "a positive number of characters, or None"),
    "on_error": _Rule(
        _is_on_error, '"mask", "report", "raise", an exception class or a tuple of them'
    ),
    "strict": _OPTIONAL_FLAG,
    "final": _FLAG,
    "annotations": _Rule(lambda value: isinstance(value, Mapping), "a mapping of MCP's hints"),
    "output_schema": _Rule(
        _is_output_schema, "a type, a JSON Schema, True for the return annotation, or None"
    ),
    "provider_options": _Rule(
        _is_provider_options,
        'JSON keys for each provider, such as {"anthropic": {"defer_loading": True}}',
    ),
}
_ANNOTATION_TYPES = {
    "title": str,
    "readOnlyHint": bool,
    "destructiveHint": bool,
    "idempotentHint": bool,
    "openWorldHint": bool,
}

DEFAULTS = Options()


def change_options(options: Options, changes: Mapping[str, Any]) -> Options:
    """Check `changes`, and give `options` with them applied."""
    for name, value in changes.items():
        if name not in _RULES:
            raise DefinitionError(
                f"There is no option {name!r}{did_you_mean(name, _RULES)}. "
                f"The options are {', '.join(_RULES)}."
            )
        allows, expected = _RULES[name]
        if not allows(value):
            raise DefinitionError(f"{name} must be {expected}, not {value!r}.")
    if "annotations" in changes:
        changes = {**changes, "annotations": _checked_annotations(changes["annotations"])}
    if "provider_options" in changes:
        changes = {**changes, "provider_options": copy(changes["provider_options"])}
    return structs.replace(options, **changes) if changes else options


def _checked_annotations(annotations: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in annotations.items():
        if key not in _ANNOTATION_TYPES:
            raise DefinitionError(
                f"There is no annotation {key!r}{did_you_mean(str(key), _ANNOTATION_TYPES)}. "
                f"The annotations are {', '.join(_ANNOTATION_TYPES)}."
            )
        kind = _ANNOTATION_TYPES[key]
        if not isinstance(value, kind):
            raise DefinitionError(f"The annotation {key} must be a {kind.__name__}, not {value!r}.")
    return dict(annotations)


def known_annotations(annotations: object) -> dict[str, Any]:
    """Keep the usable annotations of someone else's definition, and drop the rest."""
    if not isinstance(annotations, Mapping):
        return {}
    entries = annotations.items()
    return {key: value for key, value in entries if type(value) is _ANNOTATION_TYPES.get(key)}


def changed_options(options: Options) -> list[str]:
    """Name the options that differ from their defaults, with their values if those are short."""
    labels = []
    for name, value in structs.asdict(options).items():
        if value == getattr(DEFAULTS, name):
            continue
        if name == "annotations":
            labels += [key for key, hint in value.items() if hint is True]
        elif value is True or callable(value) or isinstance(value, dict | tuple):
            labels.append(name)
        elif isinstance(value, str | int | float | None):
            labels.append(f"{name}={value}")
        else:
            labels.append(f"{name}={type(value).__name__}")
    return labels
