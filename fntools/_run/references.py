"""Following references between objects, as the garbage collector does, within a budget."""

from __future__ import annotations

import builtins
import gc
import sys
import types
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from fntools._support.nested import SCALAR_TYPES

_MAX_OBJECTS = 50_000
_MAX_PER_LEVEL = 10_000


def reachable(
    roots: Iterable[object], avoiding: Collection[int] = ()
) -> tuple[dict[int, Any], bool]:
    """Return the roots and what they refer to, by id, and whether that is all of it.

    The search is breadth first. It enters no class, no module and no object in `avoiding`.
    """
    found = {id(root): root for root in roots}
    level, is_complete = list(found.values()), True
    while level and len(found) < _MAX_OBJECTS:
        referents = gc.get_referents(*level)
        is_complete = is_complete and len(referents) <= _MAX_PER_LEVEL
        level = []
        for each in referents[:_MAX_PER_LEVEL]:
            if _can_be_freed(each) and id(each) not in found and id(each) not in avoiding:
                found[id(each)] = each
                level.append(each)
    return found, is_complete and not level


def _can_be_freed(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return "__builtins__" not in value and value is not vars(builtins)  # A module's globals.
    return kind not in SCALAR_TYPES and not issubclass(kind, type | types.ModuleType)


def used_elsewhere(holders: Collection[object]) -> Collection[int] | None:
    """Return the ids of the objects that `holders` refer to, but that would live without them.

    An object is used elsewhere if it has more references than the search found, or if such an
    object leads to it. Return None if there are too many objects to tell.
    """
    found, is_complete = reachable(holders)
    if not is_complete:
        return None
    found_references = Counter(map(id, gc.get_referents(*found.values())))
    # An object that only `found` holds shows how many references the counting itself adds.
    found[0] = object()
    counts = dict(zip(found, map(sys.getrefcount, found.values()), strict=True))
    holder_ids = set(map(id, holders))
    held_elsewhere = [
        found[key]
        for key, count in counts.items()
        if count - counts[0] > found_references[key] and key not in holder_ids
    ]
    return reachable(held_elsewhere, avoiding=holder_ids)[0].keys()
