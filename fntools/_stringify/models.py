"""Dumping pydantic models one at a time, where pydantic must not be given what they link to."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any, get_args, get_origin

from fntools._stringify.conversions import adapter, dump_model
from fntools._stringify.exclusions import Exclusions, exclusions, without_empty
from fntools._stringify.serializers import WHOLE_MODEL, output_of, plain_serializers
from fntools._support.json_data import is_model
from fntools._values.iterator_kinds import is_iterator
from fntools._values.nested import (
    computed_names,
    contents,
    hidden_names,
    hides_fields,
    layout_of,
    shown_fields,
)
from fntools._values.survey import survey


class ModelDumper:
    """Dumps the models of one value."""

    def __init__(self) -> None:
        # One for each pair, so that the writer knows a model that it has met before.
        self._as_base: dict[tuple[int, type], tuple[Any, Any]] = {}

    def dump_one_level(self, model: Any, is_for_pydantic: Callable[[Any], bool]) -> Any:
        """Dump a model, but leave the objects that it links to as they are.

        A field with a serializer is dumped whole, since that may hide something. So is one whose
        value `is_for_pydantic`.
        """
        kind: Any = type(model)
        fields = shown_fields(model)
        links = {}
        for name, value in fields.items():
            declared = None if is_for_pydantic(value) else _declared(kind, name)
            if declared is not None:
                links[name] = self._as_declared(value, *declared)
        if kind.__pydantic_root_model__ and (links or not fields):
            return links.get("root")
        dumped = _dump_without(model, links.keys())
        if kind.__pydantic_root_model__ or kind.__pydantic_decorators__.model_serializers:
            return dumped
        merged = dumped | {_key(kind, name): value for name, value in links.items()}
        field_keys = [_key(kind, name) for name in fields]
        return {key: merged[key] for key in (*field_keys, *dumped) if key in merged}

    def _as_declared(self, value: Any, models: tuple[type, ...], depth: int) -> Any:
        """Make each instance of a subclass one of the declared `models`, as pydantic shows it."""
        kind: Any = type(value)
        if not models or kind in models:
            return value
        if isinstance(value, models):
            base = next(each for each in kind.__mro__ if each in models)
            key = id(value), base
            if key not in self._as_base:
                self._as_base[key] = value, _as_base(value, base)
            _, as_base = self._as_base[key]
            return as_base
        convert = functools.partial(self._as_declared, models=models, depth=depth - 1)
        if is_iterator(kind):
            return map(convert, value)
        if depth <= 0 or layout_of(kind) not in ("items", "mapping"):
            return value
        children = contents(value)
        if isinstance(children, dict):
            return {convert(key): convert(child) for key, child in children.items()}
        return [child if type(child) in models else convert(child) for child in children]


def _as_base(model: Any, base: Any) -> Any:
    """Copy `model` as an instance of `base`, without the fields that only its own class hides."""
    state = model.__getstate__()
    kind: Any = type(model)
    hidden = hidden_names(kind) - hidden_names(base)
    fields = {name: value for name, value in state["__dict__"].items() if name not in hidden}
    instance = base.__new__(base)
    instance.__setstate__(state | {"__dict__": fields})
    return instance


def _dump_without(model: Any, links: Collection[str]) -> Any:
    """Dump a model without the fields `links`, and without hidden fields at any depth."""
    kind: Any = type(model)
    serialized = plain_serializers(kind)
    exclude: Exclusions = dict.fromkeys([*links, *hidden_names(kind)], True)
    if WHOLE_MODEL not in serialized:
        values = shown_fields(model) | {name: getattr(model, name) for name in computed_names(kind)}
        for name in values.keys() - links - serialized.keys():
            exclude[name] = _hidden_in(values[name])
    tree = exclude.get("root") if kind.__pydantic_root_model__ else without_empty(exclude)
    dumped = dump_model(model, exclude=tree or None)
    for name in serialized:
        if name == WHOLE_MODEL or kind.__pydantic_root_model__:
            return _as_far_as_shown(dumped, output_of(model, name))
        key = _key(kind, name)
        if key in dumped:
            dumped[key] = _as_far_as_shown(dumped[key], output_of(model, name))
    return dumped


def _as_far_as_shown(dumped: Any, output: Any) -> Any:
    """Take out of the dump of a plain serializer's `output` what the records in that hide."""
    exclude = _hidden_in(output)
    if not exclude:
        return dumped
    shown = adapter(Any).dump_python(output, mode="json", exclude=exclude, fallback=id)
    return _within(dumped, shown)


def _within(data: Any, shown: Any) -> Any:
    """Copy `data` with only the keys that `shown` has in the same place."""
    if isinstance(data, dict) and isinstance(shown, dict):
        return {key: _within(data[key], shown[str(key)]) for key in data if str(key) in shown}
    if isinstance(data, list | tuple) and isinstance(shown, list):
        return list(map(_within, data, shown))
    return data


def _hidden_in(value: Any) -> Exclusions:
    """Return the exclusions of any value. Raise `TypeError` if something hidden would be left."""
    found = survey(value)
    if not found.is_linked():
        return exclusions(value)
    if found.holds(hides_fields):
        raise TypeError("the hidden fields of linked objects cannot be excluded")
    return {}


@functools.lru_cache(maxsize=512)
def _declared(kind: Any, name: str) -> tuple[tuple[type, ...], int] | None:
    """Give the models that a field declares, and at most how many containers lie around them.

    Returns None if only pydantic can tell what the dump of the field shows.
    """
    decorators = kind.__pydantic_decorators__
    serialized: set[str] = set()
    for serializer in decorators.field_serializers.values():
        serialized.update(serializer.info.fields)
    if decorators.model_serializers or name in serialized or "*" in serialized:
        return None
    field = kind.__pydantic_fields__.get(name)
    parts = () if field is None else (*field.metadata, *_parts(field.annotation))
    markers = {type(part).__name__ for part in parts}
    models = {part for part in parts if isinstance(part, type) and is_model(part)}
    if any(marker.endswith("Serializer") for marker in markers):
        return None
    # In `tuple[Base, Derived]`, the place of a Derived decides how much of it is shown.
    has_tuple = any(get_origin(part) is tuple for part in parts)
    has_base_and_derived = any(models.intersection(model.__mro__[1:]) for model in models)
    if has_tuple and has_base_and_derived:
        return None
    depth = len(parts) - 1
    if "SerializeAsAny" in markers:
        return (), depth
    return tuple(models), depth


def _key(kind: Any, name: str) -> str:
    """Return the key of a field in the dump of a model."""
    alias = getattr(kind.__pydantic_fields__.get(name), "serialization_alias", None)
    return alias if alias and kind.model_config.get("serialize_by_alias") else name


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
