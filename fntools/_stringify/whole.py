"""Letting msgspec write a value whole, where the survey shows that to be safe.

msgspec knows nothing of hidden fields, and writes a flag as a number. A value that has those is
copied first, a column at a time, so that the work for each class is done once.
"""

import contextlib
import enum
import functools
from collections.abc import Iterable
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec

from fntools._stringify.conversions import (
    adapter,
    dump_model,
    encode_converted,
    is_series,
    is_table,
    json_writer,
)
from fntools._stringify.exclusions import Exclusions, exclusions
from fntools._stringify.images import has_pictures
from fntools._stringify.notes import Notes
from fntools._stringify.objects import has_no_text, is_described
from fntools._stringify.rendered import is_outcome
from fntools._stringify.tables import has_many_cells
from fntools._values.iterator_kinds import is_async_iterator, is_iterator
from fntools._values.nested import (
    conditions,
    flag_names,
    hides_fields,
    is_pydantic_model,
    layout_of,
    needs_copy,
    shown_names,
)
from fntools._values.survey import Survey, group_by_type


def encode_whole(value: Any, found: Survey, notes: Notes | None) -> str | None:
    """Return the JSON of a surveyed value, or None if it must be written piece by piece."""
    if not may_encode_whole(found):
        return None
    if found.holds(is_pydantic_model) and found.holds(_is_flag):
        return None  # pydantic would write it as a number.
    try:
        shown = _with_models_written(value, found)
        if shown is value and found.holds(needs_copy):
            [shown] = _as_shown([value])
        return encode_converted(shown, notes)
    except Exception:
        return None


def may_encode_whole(found: Survey) -> bool:
    """Tell whether a surveyed value has nothing that only the writer can deal with."""
    if not found.is_complete or found.holds(needs_writer):
        return False
    if has_pictures(found) or has_many_cells(found):
        return False
    uses_str = found.has_container_keys or found.holds(_may_use_str)
    return not (uses_str and found.holds(is_spoiled_by_str))


@functools.lru_cache(maxsize=512)
def needs_writer(kind: Any) -> bool:
    """Tell whether neither msgspec nor `str` writes all that instances of `kind` hold."""
    if is_iterator(kind) or is_async_iterator(kind) or is_described(kind):
        return True
    return is_table(kind) or is_series(kind) or kind is range or is_outcome(kind)


@functools.lru_cache(maxsize=512)
def is_spoiled_by_str(kind: Any) -> bool:
    """Tell whether a container's `str` would show of a `kind` what it must not, or too little."""
    return hides_fields(kind) or has_no_text(kind) or needs_writer(kind)


def _may_use_str(kind: Any) -> bool:
    """Tell whether `kind` is a container that msgspec does not write itself."""
    if layout_of(kind) in (None, "record"):
        return False
    return not issubclass(kind, dict | list | tuple | set | frozenset)


def _is_flag(kind: Any) -> bool:
    return issubclass(kind, enum.Flag)


def _with_models_written(value: Any, found: Survey) -> Any:
    """Let pydantic write a list of models of one class at once. The encoder would ask for each."""
    if type(value) is not list or len(set(map(type, value))) != 1:
        return value
    kind: Any = type(value[0])
    if not json_writer(kind):
        return value
    return _as_json(value, exclusions(value) if found.holds(needs_copy) else {}) or value


def _as_json(models: list[Any], exclude: Exclusions) -> msgspec.Raw | None:
    """Write models of one class as a JSON array, or give None if pydantic cannot."""
    kind: Any = type(models[0])
    if json_writer(kind):
        with contextlib.suppress(Exception):
            return msgspec.Raw(adapter(list[kind]).dump_json(models, exclude=exclude or None))
    return None


def _as_shown(items: list[Any]) -> list[Any]:
    """Copy `items` with flags as names, and without hidden fields."""
    groups = group_by_type(items)
    copies = {kind: iter(_alike_as_shown(group, kind)) for kind, group in groups.items()}
    if not copies:
        return items
    first_kind = type(items[0])
    if groups.get(first_kind) is items:  # All are of one class.
        return list(copies[first_kind])
    return [next(copies[type(item)]) if type(item) in copies else item for item in items]


def _alike_as_shown(items: list[Any], kind: Any) -> Iterable[Any]:
    """Do as `_as_shown`, for items of one `kind`. Raise `TypeError` if that cannot be copied."""
    if _is_flag(kind):
        return map(flag_names, items)
    if layout_of(kind) is None:
        return items
    if issubclass(kind, dict):
        values = iter(_as_shown(list(chain.from_iterable(map(kind.values, items)))))
        return [dict(zip(each, values, strict=False)) for each in items]
    if issubclass(kind, list | tuple | set | frozenset):
        members = iter(_as_shown(list(chain.from_iterable(items))))
        return [list(islice(members, len(each))) for each in items]
    if is_pydantic_model(kind):
        return _models_as_shown(items)
    if not shown_names(kind) or conditions(kind) or issubclass(kind, msgspec.Struct):
        raise TypeError(f"a {kind.__name__} is not copied")
    columns = [list(map(attrgetter(name), items)) for name in shown_names(kind)]
    return map(_stand_in(kind), *map(_as_shown, columns))


def _models_as_shown(models: list[Any]) -> Iterable[Any]:
    exclude = exclusions(models)
    array = _as_json(models, exclude)
    if array:
        with contextlib.suppress(msgspec.DecodeError):  # A model may write NaN.
            return msgspec.json.decode(array, type=list[msgspec.Raw])
    dumps = []
    for index, model in enumerate(models):
        own = exclude.get("__all__") or exclude.get(index)
        dumps.append(dump_model(model, exclude=own) if own else dump_model(model))
    return _as_shown(dumps)  # They may hold objects that pydantic cannot write.


@functools.lru_cache(maxsize=512)
def _stand_in(kind: Any) -> type:
    """Make a Struct class with those fields of a record that are shown."""
    return msgspec.defstruct(kind.__name__, shown_names(kind), gc=False)
