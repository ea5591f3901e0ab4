"""Merging registries that were given one by one: to an agent's builder, or in a script."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from fntools._registry.index import Entry
from fntools._registry.registry import ToolRegistry
from fntools._registry.sets import ToolSet
from fntools._registry.settings import NO_SETTINGS, Settings, are_equal
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError


def merge_registries(registries: Sequence[ToolRegistry], *, share: bool) -> ToolRegistry:
    """Merge as a list of them would, but let one tool be in several, with the settings of all.

    With `share`, each registry's own context and `on_result` also serve the others' tools.
    """
    sets = [each._tools for each in registries]
    if len(sets) == 1:
        return ToolRegistry._of(sets[0])
    shared = _shared_settings(sets) if share else NO_SETTINGS
    entries: dict[FunctionTool, Entry] = {}
    for entry in (entry for each in sets for entry in each.index.entries()):
        earlier = entries.get(entry.tool)
        if earlier is None:
            earlier = replace(entry, settings=Settings(shared.contexts))
        settings = earlier.settings.overridden_by(entry.settings)
        entries[entry.tool] = replace(entry.also_reachable_as(earlier), settings=settings)
    merged = ToolSet().with_entries(entries.values())
    merged = merged.with_settings(Settings(observers=shared.observers))
    for each in sets:
        merged = merged.limited_to(each.max_concurrency)
    return ToolRegistry._of(replace(merged, settings=shared))


def _shared_settings(sets: list[ToolSet]) -> Settings:
    shared = NO_SETTINGS
    for each in sets:
        known = shared.context() or {}
        for key, value in (each.settings.context() or {}).items():
            if key in known and not are_equal(known[key], value):
                raise DefinitionError(
                    f"Two registries differ in context[{key!r}]. To keep them apart, give them in "
                    "one list."
                )
        shared = shared.overridden_by(replace(each.settings, confirm=None, hooks=()))
    return shared
