"""A registry's entries at one moment, and how a name finds one of them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from fntools._registry.search.catalogue import Catalogue, Front
from fntools._support.text import did_you_mean, encodable, printable, shorten
from fntools._tool.function_tool import FunctionTool
from fntools._tool.pipeline import Pipeline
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

    def needs_dispatch(self) -> bool:
        """Tell whether a call needs more of the registry than a context."""
        settings = self.settings
        may_confirm = self.tool.requires_confirmation is not False or self.pipeline.delegates
        return bool(may_confirm or settings.hooks or settings.observers or self.front)


class ToolIndex:
    """Lookups need no lock. It is changed in place only until someone has to keep it as it is."""

    def __init__(self) -> None:
        self.by_name: dict[str, Entry] = {}
        self.quick: dict[str, Entry] = {}
        """The entries whose tools can simply be called with their context."""
        self._by_wire_name: dict[str, Entry] = {}
        self.is_frozen = False
        """Set by a turn or a run that uses it. A change then gives a copy."""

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
        if not entry.needs_dispatch():
            self.quick[name] = entry

    def _remove(self, entry: Entry) -> None:
        del self.by_name[entry.tool.name], self._by_wire_name[entry.tool.wire_name]
        self.quick.pop(entry.tool.name, None)

    def entries(self) -> list[Entry]:
        return list(self.by_name.values())

    def advertised(self) -> list[FunctionTool]:
        """List the tools that a model is told of."""
        return [each.tool for each in self.entries() if each.is_advertised]

    def searchable(self, catalogue: Catalogue | None = None) -> tuple[FunctionTool, ...]:
        """List the tools that a search covers: those of `catalogue`, or else all."""
        entries = (each for each in self.entries() if each.front is None)
        return tuple(e.tool for e in entries if catalogue is None or catalogue in e.catalogues)

    def beyond_reach(self, offered: list[str]) -> list[str]:
        """Name the tools that are neither `offered`, nor behind a search that is."""
        entries = {name: self.by_name[name] for name in offered}
        searched = {each.front.catalogue for each in entries.values() if each.front}
        return [
            name
            for name, each in self.by_name.items()
            if name not in entries and (each.is_advertised or not each.catalogues & searched)
        ]

    def must_run_alone(self, name: str) -> bool:
        """Tell whether a call to `name` can reach a tool that must not overlap with all others."""
        entry = self.exactly(name)
        reached = [] if entry is None else [entry]
        if entry is not None and entry.front is not None and entry.front.kind == "call_tool":
            reached = [each for each in self.entries() if entry.front.catalogue in each.catalogues]
        return any(each.pipeline.overlap in ("alone", "in turn") for each in reached)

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
        if (entry := self.exactly(name)) or not isinstance(name, str):
            return entry
        # An open model may leak a control token, as in `search<|channel|>commentary`.
        bare = re.split(r"<[|\uff5c]", name)[0].removeprefix("functions.")
        if entry := self.exactly(bare):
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
        reachable = {
            wire_name: entry
            for wire_name, entry in sorted(self._by_wire_name.items())
            if catalogue is None or catalogue in entry.catalogues
        }
        called = printable(encodable(shorten(str(name), 128)))
        hint = did_you_mean(called, reachable, keep_words=True)
        sentences = [f'There is no tool "{called}"{hint}.']
        if catalogue is None:
            listed = ", ".join(key for key, entry in reachable.items() if entry.is_advertised)
            sentences.append(
                f"The tools are: {shorten(listed, 1500)}." if listed else "There are no tools."
            )
        searches = [k for k, e in reachable.items() if e.front and e.front.kind == "search_tools"]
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
