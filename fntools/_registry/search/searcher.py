"""Searching a set of tools. A catalogue is indexed once, and a selection filters that index."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeAlias

from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError

Ranked: TypeAlias = Callable[[str], Iterable[str]]
Rank: TypeAlias = Callable[[list[FunctionTool]], Ranked]

_MAX_INDEXES = 8
"""How many a searcher keeps for sets that are yet to come. A set keeps the one that it uses."""


class _ProcessLocks(dict[int, Any]):
    """A lock for each process: a forked child must not wait for a thread of its parent."""

    def own(self) -> Any:
        return self.setdefault(os.getpid(), threading.RLock())


class _Index:
    """What `rank` makes of some tools. It is built by the first search that needs it."""

    def __init__(self, rank: Rank | None, tools: list[FunctionTool]) -> None:
        self._rank, self._tools = rank, tools
        self.identities = _identities(tools)
        self._ranked: Ranked | None = None
        self._locks = _ProcessLocks()

    def names_for(self, query: str) -> Iterable[str]:
        """Give the names of the tools that match, best first."""
        names = self._built()(query)
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise DefinitionError(f"rank's function must give a list of names, not {names!r:.60}.")
        return names

    def _built(self) -> Ranked:
        with self._locks.own():  # Building may be costly, so its other searches wait for it.
            if self._ranked is None:
                from fntools._registry.search.ranking import rank_by_keywords

                rank = rank_by_keywords if self._rank is None else self._rank
                ranked = rank(list(self._tools))
                if not callable(ranked):
                    raise DefinitionError("rank(tools) must give a function from a query to names.")
                self._ranked = ranked
            return self._ranked


def _identities(tools: list[FunctionTool]) -> set[object]:
    return {each._pipeline.identity for each in tools}


class Search:
    """The search over one set of tools, through an index that may hold more."""

    def __init__(self, index: _Index, by_name: dict[str, FunctionTool]) -> None:
        """`by_name` has each tool under its name, and under its wire name."""
        self._index, self._by_name = index, by_name

    def find(self, query: str, limit: int) -> list[FunctionTool]:
        """Find the best tools. A name that is not among those of the set is ignored."""
        if not self._by_name:
            return []
        found: dict[FunctionTool, None] = {}
        for name in chain([query.strip()], self._index.names_for(query)):
            if not isinstance(name, str):
                raise DefinitionError(f"rank's function must give tools' names, not {name!r:.60}.")
            if name in self._by_name:
                found[self._by_name[name]] = None
            if len(found) >= limit:
                break
        return list(found)


class Searcher:
    """A `rank` function, and the indexes of the sets that were last searched or selected from."""

    def __init__(self, rank: Rank | None) -> None:
        if rank is not None and not callable(rank):
            raise DefinitionError(f"rank must be a function of a list of tools, not {rank!r}.")
        self.rank = rank
        self._indexes: deque[_Index] = deque(maxlen=_MAX_INDEXES)
        """The latest first."""
        self._locks = _ProcessLocks()

    def index_for(self, tools: list[FunctionTool]) -> _Index:
        """Find an index that holds all of `tools`, or else add one. None is built here."""
        wanted = _identities(tools)
        with self._locks.own():
            for index in self._indexes:
                if wanted <= index.identities:
                    self._indexes.remove(index)
                    break
            else:
                index = _Index(self.rank, tools)
            self._indexes.appendleft(index)
            return index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rank,)
