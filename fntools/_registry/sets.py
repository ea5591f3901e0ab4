"""`ToolSet`: a registry's whole state, and the sets derived from one."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._define.signature.reader import is_async
from fntools._registry.index import Entry, ToolIndex
from fntools._registry.search.catalogue import (
    Catalogue,
    Front,
    check_limit,
    front_tool,
)
from fntools._registry.search.searcher import Rank, Searcher
from fntools._tool.function_tool import FunctionTool
from fntools._tool.settings import NO_SETTINGS, Settings
from fntools._tool.tool_lists import tools_in
from fntools.errors import DefinitionError


class ToolSet(msgspec.Struct, frozen=True):
    index: ToolIndex = msgspec.field(default_factory=ToolIndex)
    settings: Settings = NO_SETTINGS
    """The set's own, for tools added later and for unknown names. Its entries have them too."""
    max_concurrency: int | None = None
    catalogue: Catalogue | None = None
    """What tools that are added later belong to, if the set is searchable."""

    def adding(self, entries: Iterable[Entry], *, replacing: bool = False) -> ToolSet:
        """Add entries, with this set's settings laid over their own."""
        served = [each.with_settings(self.settings) for each in entries]
        if self.catalogue is not None:
            served = [_put_in(self.catalogue, each) for each in served]
        return replace(self, index=self.index.adding(served, replacing=replacing))

    def check_no_conflict(self, entries: Iterable[Entry]) -> None:
        """Refuse to put this set's token or `confirm` in place of an arriving entry's own."""
        for entry in entries:
            conflict = entry.settings.conflict_with(self.settings)
            if conflict is not None:
                raise DefinitionError(
                    f"The tool {entry.tool.name!r} has its own {conflict}, and this registry has "
                    "another. Merge the two into a new one, which keeps each one's settings: "
                    "ToolRegistry([a, b])."
                )

    def with_entries(self, entries: Iterable[Entry]) -> ToolSet:
        """Put these entries, as they are, in place of the present ones."""
        return replace(self, index=ToolIndex().adding(entries))

    def with_settings(self, outer: Settings) -> ToolSet:
        """Lay `outer` over the settings of the set and of each entry."""
        entries = [each.with_settings(outer) for each in self.index.entries()]
        return replace(self.with_entries(entries), settings=self.settings.overridden_by(outer))

    def limited_to(self, *bounds: int | None) -> ToolSet:
        """Keep the lowest of these bounds on concurrency and its own."""
        limits = filter(None, (self.max_concurrency, *bounds))
        return replace(self, max_concurrency=min(limits, default=None))

    def cleared(self) -> ToolSet:
        """Remove all but the set's own front tools, without which nothing added could be found."""
        entries = self.index.entries()
        own = [each for each in entries if each.front and each.front.catalogue is self.catalogue]
        return self.with_entries(own)

    def selected(
        self,
        names: Iterable[str] | None,
        category: str | Collection[str] | None,
        where: Callable[[FunctionTool], object] | None,
    ) -> ToolSet:
        """Keep the tools that pass all three filters, and the front tools."""
        wanted = None if names is None else self._tools_named(names)
        if category is not None and not isinstance(category, Iterable):
            raise DefinitionError(f"category must be a string or several, not {category!r}.")
        categories = None if category is None else _one_or_many(category)
        if where is not None:
            _check_function("where", where)

        def passes(tool: FunctionTool) -> bool:
            if wanted is not None and tool not in wanted:
                return False
            if categories is not None and tool.category not in categories:
                return False
            return where is None or bool(where(tool))

        entries = self.index.entries()
        # Each search learns of the whole, so that one index serves all that is selected from it.
        for catalogue in {each.front.catalogue for each in entries if each.front}:
            catalogue.searcher.index_for(list(self.index.searchable(catalogue).values()))
        return self.with_entries(each for each in entries if each.front or passes(each.tool))

    def mapped(self, change: Callable[[FunctionTool], Any]) -> ToolSet:
        """Replace each tool but the front tools by what `change` makes of it."""
        _check_function("map's argument", change)

        def changed(entry: Entry) -> Entry:
            if entry.front is not None:
                return entry
            made = change(entry.tool)
            if made is None or isinstance(made, Iterable):
                raise DefinitionError(
                    f"map's function must give one tool, but gave {made!r:.60} for "
                    f"{entry.tool.name!r}. To leave tools out, use select(where=...)."
                )
            return entry.with_tool(*tools_in([made]))

        return self.with_entries(map(changed, self.index.entries()))

    def prefixed(self, prefix: str) -> ToolSet:
        """Name each tool `prefix_name`, the front tools too."""
        if not isinstance(prefix, str) or not prefix:
            raise DefinitionError(f'A prefix is a short name such as "github", not {prefix!r}.')

        # Catalogues are copied, so that one that is merged under two prefixes gives two.
        copy_of = functools.cache(copy.copy)

        def renamed(entry: Entry) -> Entry:
            name = f"{prefix}_{entry.tool.name}"
            entry = replace(entry, catalogues=frozenset(map(copy_of, entry.catalogues)))
            if entry.front is None:
                return entry.with_tool(entry.tool.replace(name=name))
            kind, catalogue = entry.front
            entry = replace(entry, front=Front(kind, copy_of(catalogue)))
            return entry.with_tool(front_tool(kind, name.removesuffix(kind)))

        renamed_set = self.with_entries(map(renamed, self.index.entries()))
        return replace(renamed_set, catalogue=copy_of(self.catalogue))

    def searchable(self, keep: Iterable[str], limit: int, rank: Rank | None) -> ToolSet:
        """Put all tools behind two front tools, and advertise only those and the ones to `keep`."""
        check_limit(limit)
        catalogue, kept = Catalogue(Searcher(rank), limit), self._tools_named(keep)
        # A model may run the search through `call_tool`, but not `call_tool` itself.
        search = Entry.of(front_tool("search_tools"), Front("search_tools", catalogue))
        call = Entry.of(front_tool("call_tool"), Front("call_tool", catalogue))
        fronts = [replace(search, catalogues=frozenset([catalogue])), call]
        entries = [replace(each, settings=self.settings) for each in fronts]
        for entry in self.index.entries():
            is_replaced_front = entry.front is not None and entry.tool.name == entry.front.kind
            if not is_replaced_front:
                entries.append(replace(_put_in(catalogue, entry), is_advertised=entry.tool in kept))
        return replace(self.with_entries(entries), catalogue=catalogue)

    def _tools_named(self, names: Iterable[str]) -> set[FunctionTool]:
        try:
            return {self.index.entry_named(name).tool for name in _one_or_many(names)}
        except KeyError as error:
            raise DefinitionError(error.args[0]) from None


def _put_in(catalogue: Catalogue, entry: Entry) -> Entry:
    return replace(entry, is_advertised=False, catalogues=entry.catalogues | {catalogue})


def _one_or_many(words: Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _check_function(label: str, function: object) -> None:
    if not callable(function) or is_async(function):
        raise DefinitionError(f"{label} must be a sync function of a tool, not {function!r}.")
