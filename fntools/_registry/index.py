"""A registry's entries at one moment, and how a name finds one of them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._registry.search.catalogue import Catalogue, Front, FrontKind
from fntools._registry.search.searcher import Search, Searcher
from fntools._support.text import did_you_mean, encodable, printable, shorten
from fntools._tool.function_tool import FunctionTool
from fntools._tool.overlap import overlap_of
from fntools._tool.pipeline import Pipeline
from fntools._tool.quick_path import are_quick
from fntools._tool.settings import NO_SETTINGS, Settings
from fntools.errors import DefinitionError, UnknownTool


class Entry(msgspec.Struct, frozen=True):
    """A tool in a registry, with all the settings that serve it there."""

    tool: FunctionTool
    settings: Settings = NO_SETTINGS
    is_advertised: bool = True
    catalogues: frozenset[Catalogue] = frozenset()
    """Those whose front tools can find and call it."""
    front: Front | None = None
    """Set if the tool is a catalogue's `search_tools` or `call_tool`."""
    cell: int | None = None
    """The notebook cell execution that registered it."""

    @property
    def pipeline(self) -> Pipeline:
        """What the tool's calls go through."""
        return self.tool._pipeline

    @classmethod
    def of(cls, tool: FunctionTool, front: Front | None = None) -> Entry:
        """Make an entry. A tool that was taken out of a registry brings that one's settings."""
        pipeline = tool._pipeline
        if pipeline.bare is not None:
            tool = tool._of(pipeline.bare, vars(tool))
        return cls(tool, pipeline.definition.settings, front=front)

    def with_tool(self, tool: FunctionTool) -> Entry:
        """Change the tool. What is attached goes on seeing the old name, so guards hold."""
        new, settings = Entry.of(tool), self.settings
        if tool.name != self.tool.name:
            settings = settings.remembering_name(self.tool.name)
        settings = new.settings.overridden_by(settings)
        return replace(self, tool=new.tool, settings=settings)

    def with_settings(self, outer: Settings) -> Entry:
        return replace(self, settings=self.settings.overridden_by(outer))

    def taken_out(self) -> FunctionTool:
        """Give the tool with its settings, so that it is as safe outside the registry as inside."""
        served = self.pipeline.served_by(self.settings)
        return self.tool if served is self.pipeline else self.tool._of(served, vars(self.tool))

    def also_reachable_as(self, other: Entry) -> Entry:
        """Combine two entries of one tool: it is advertised, or in a catalogue, if either is."""
        return replace(
            self,
            is_advertised=self.is_advertised or other.is_advertised,
            catalogues=self.catalogues | other.catalogues,
            front=other.front,
        )

    def is_quick(self) -> bool:
        """Tell whether a lone call needs no more of the registry than a context."""
        return self.pipeline.quick is not None and self.front is None and are_quick(self.settings)

    def is_front(self, kind: FrontKind) -> bool:
        return self.front is not None and self.front.kind == kind


class ToolIndex:
    """Lookups need no lock. It is changed in place only until someone has to keep it as it is."""

    def __init__(self) -> None:
        self.by_name: dict[str, Entry] = {}
        self.quick: dict[str, Entry] = {}
        """The entries whose tools can simply be called with their context."""
        self._by_wire_name: dict[str, Entry] = {}
        self.is_frozen = False
        """Set by a turn or a run that uses it. A change then gives a copy."""
        self._searches: dict[Catalogue | None, tuple[Searcher, Search]] = {}
        """The last search of each catalogue, and under None of all tools."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_searches": {}}

    def adding(self, entries: Iterable[Entry], *, replacing: bool = False) -> ToolIndex:
        """Add all of these, or none. `replacing` lets them take a name that is in use."""
        cell = _current_cell()
        accepted: dict[str, Entry] = {}
        for entry in entries:
            wire_name = entry.tool.wire_name
            taken = accepted.get(wire_name) or self._by_wire_name.get(wire_name)
            if taken is not None:
                is_rerun = None not in (cell, taken.cell) and taken.cell != cell
                may_replace = is_rerun or (replacing and taken.tool.name == entry.tool.name)
                entry = _resolve_clash(taken, entry, may_replace=may_replace)
            accepted[wire_name] = replace(entry, cell=cell)
        index = self._changeable()
        for wire_name, entry in accepted.items():
            index._put(wire_name, entry)
        return index

    def without(self, entries: Iterable[Entry]) -> ToolIndex:
        index = self._changeable()
        for entry in entries:
            index._remove(entry)
        return index

    def _changeable(self) -> ToolIndex:
        if not self.is_frozen:
            return self
        index = ToolIndex()
        index.by_name, index.quick = dict(self.by_name), dict(self.quick)
        index._by_wire_name = dict(self._by_wire_name)
        return index

    def _put(self, wire_name: str, entry: Entry) -> None:
        name, taken = entry.tool.name, self._by_wire_name.get(wire_name)
        if taken is not None and taken.tool.name != name:
            self._remove(taken)
        self.quick.pop(name, None)
        self.by_name[name] = self._by_wire_name[wire_name] = entry
        if entry.is_quick():
            self.quick[name] = entry

    def _remove(self, entry: Entry) -> None:
        del self.by_name[entry.tool.name], self._by_wire_name[entry.tool.wire_name]
        self.quick.pop(entry.tool.name, None)

    def entries(self) -> list[Entry]:
        return list(self.by_name.values())

    def advertised(self) -> list[FunctionTool]:
        """List the tools that a model is told of."""
        return [each.tool for each in self.entries() if each.is_advertised]

    def searchable(self, catalogue: Catalogue | None) -> dict[str, FunctionTool]:
        """Give the tools that a search covers, by wire name: those of `catalogue`, or else all."""
        tools = {}
        for wire_name, entry in self._by_wire_name.copy().items():
            if entry.front is None and (catalogue is None or catalogue in entry.catalogues):
                tools[wire_name] = entry.tool
        return tools

    def search(self, searcher: Searcher, catalogue: Catalogue | None) -> Search:
        """Give the search over those tools. It is kept, so the index is frozen."""
        self.is_frozen = True
        last_searcher, search = self._searches.get(catalogue, (None, None))
        if search is None or last_searcher is not searcher:
            by_wire_name = self.searchable(catalogue)
            tools = list(by_wire_name.values())
            by_name = {each.name: each for each in tools}
            search = Search(searcher.index_for(tools), by_wire_name | by_name)
            self._searches[catalogue] = searcher, search
        return search

    def beyond_reach(self, offered: list[str]) -> list[str]:
        """Name the tools that are neither `offered`, nor behind a search that is."""
        entries = {name: self.by_name[name] for name in offered}
        searched = {each.front.catalogue for each in entries.values() if each.front}
        names = []
        for name, entry in self.by_name.items():
            is_behind_search = not entry.is_advertised and entry.catalogues & searched
            if name not in entries and not is_behind_search:
                names.append(name)
        return names

    def must_run_alone(self, name: str) -> bool:
        """Tell whether a call to `name` can reach a tool that overlaps with no other."""
        entry = self.entry_named(name)
        reached = [entry]
        if entry.front is not None and entry.is_front("call_tool"):
            reached = [each for each in self.entries() if entry.front.catalogue in each.catalogues]
        return any(overlap_of(each.pipeline, None) == "alone" for each in reached)

    def exactly(self, name: object) -> Entry | None:
        """Find the entry with this name or wire name."""
        if not isinstance(name, str):
            return None
        return self.by_name.get(name) or self._by_wire_name.get(name)

    def entry_named(self, name: str) -> Entry:
        """Find a tool by its name or wire name, or raise `KeyError`."""
        entry = self.exactly(name)
        if entry is None:
            hint = did_you_mean(str(name), list(self.by_name))
            raise KeyError(f"There is no tool {name!r}{hint}.")
        return entry

    def resolve(self, name: object) -> Entry | None:
        """Find the entry that a model means by `name`. A near miss means none."""
        entry = self.exactly(name)
        if entry is not None or not isinstance(name, str):
            return entry
        # An open model may leak a control token, as in `search<|channel|>commentary`.
        bare = re.split(r"<[|\uff5c]", name)[0].removeprefix("functions.")
        entry = self.exactly(bare)
        if entry is not None:
            return entry
        folded = bare.casefold()
        alike = [
            each
            for wire_name, each in self._by_wire_name.copy().items()
            if folded in (each.tool.name.casefold(), wire_name.casefold())
        ]
        return alike[0] if len(alike) == 1 else None

    def unknown_tool(self, name: object, catalogue: Catalogue | None = None) -> UnknownTool:
        """Word the refusal of a name that is not in `catalogue`, or else not here at all."""
        reachable = {}
        for wire_name, entry in sorted(self._by_wire_name.items()):
            if catalogue is None or catalogue in entry.catalogues:
                reachable[wire_name] = entry
        called = printable(encodable(shorten(str(name), 128)))
        hint = did_you_mean(called, reachable, keep_words=True)
        sentences = [f'There is no tool "{called}"{hint}.']
        if catalogue is None:
            listed = ", ".join(key for key, entry in reachable.items() if entry.is_advertised)
            if listed:
                sentences.append(f"The tools are: {shorten(listed, 1500)}.")
            else:
                sentences.append("There are no tools.")
        searches = [key for key, entry in reachable.items() if entry.is_front("search_tools")]
        if searches:
            sentences.append(f"Find the right one with {shorten(' or '.join(searches), 300)}.")
        return UnknownTool(" ".join(sentences))._mark_as_refusal()


def _current_cell() -> int | None:
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return getattr(get_shell(), "execution_count", None)


def _resolve_clash(taken: Entry, entry: Entry, *, may_replace: bool) -> Entry:
    """Make the entry for a name that is taken, or raise if the two clash."""
    is_repeat = taken.tool == entry.tool and taken.settings.has_same_effect(entry.settings)
    if is_repeat:
        return entry.also_reachable_as(taken)
    if not may_replace:
        raise DefinitionError(_describe_clash(taken.tool, entry.tool))
    return replace(entry, is_advertised=entry.is_advertised or taken.is_advertised)


def _describe_clash(taken: FunctionTool, tool: FunctionTool) -> str:
    rename = "Rename one with .replace(name=...), or its registry's tools with .prefixed(...)"
    if taken == tool:
        return (
            f"The tool {tool.name!r} is already here under that name, with another context, "
            f"confirm, on_result or hook. {rename}."
        )
    if taken.name == tool.name:
        return (
            f"Another tool already has the name {tool.name!r}. {rename}, or use "
            "register(..., replace=True)."
        )
    return (
        f"The tools {taken.name!r} and {tool.name!r} would both reach providers as "
        f"{taken.wire_name!r}. {rename}."
    )
