"""`tools_of`: a registry of the methods of an instance, or the functions of a module."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from fntools._registry.registry import ToolRegistry
from fntools._support.text import did_you_mean
from fntools._tool.compiling import find_inner_tool
from fntools._tool.decorator import tool
from fntools._tool.function_tool import FunctionTool
from fntools._tool.methods import ClassMethod
from fntools._tool.options import DEFAULTS, OptionKeywords, change_options
from fntools.errors import DefinitionError

_METHOD_WRAPPERS = (
    staticmethod,
    classmethod,
    functools.partialmethod,
    functools.singledispatchmethod,
    ClassMethod,
)


def tools_of(
    source: object,
    *,
    names: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    **options: Unpack[OptionKeywords],
) -> ToolRegistry:
    """Make a registry from an instance or a module. No property is evaluated.

    >>> class Shop:
    ...     def price(self, item: str) -> int:
    ...         return len(item)
    >>> tools_of(Shop()).call("price", {"item": "tea"}).text
    '3'

    Args:
        source: Its public `@tool`s are taken, if it has any. Otherwise the public methods that its
            class itself defines are, or the public functions that the module itself defines. A
            module's `__all__` decides what is public.
        names: The attributes to take instead. They may be inherited, imported or private.
        exclude: The attributes to leave out.
        **options: Options for each tool, as `tool` takes them.

    Raises:
        DefinitionError: If there is nothing to take, or if any of it cannot be a tool. The
            message names all of those. Or if there is no attribute of a name in `exclude`.
    """
    change_options(DEFAULTS, options)
    if isinstance(source, type):
        raise DefinitionError(f"tools_of takes an instance. Write tools_of({source.__name__}()).")
    if names is None:
        chosen = _public_tools(source) or _public_functions(source)
        if not chosen:
            raise DefinitionError(
                f"{_label(source)} defines no public function or method. Name those that it "
                "inherits or imports with names=[...]."
            )
    else:
        chosen = [names] if isinstance(names, str) else list(names)
    excluded = [exclude] if isinstance(exclude, str) else list(exclude)
    for name in excluded:  # A misspelt name would leave its tool on offer.
        if not isinstance(name, str) or _member(source, name) is None:
            hint = did_you_mean(str(name), dir(source))
            raise DefinitionError(f"{_label(source)} has no {name!r} to exclude{hint}.")
    tools, problems = [], []
    for name in chosen:
        if name in excluded:
            continue
        try:
            tools.append(_make_tool(source, name, options))
        except DefinitionError as error:
            problems.append(f"- {name}: {str(error).removeprefix(f'Tool {name!r}: ')}")
    if problems:
        advice = "Choose the ones that you want with names=[...] or exclude=[...]."
        raise DefinitionError(
            "\n".join([f"These of {_label(source)} cannot be tools:", *problems, advice])
        )
    return ToolRegistry(tools)


def _label(source: object) -> str:
    return source.__name__ if inspect.ismodule(source) else type(source).__name__


def _make_tool(source: object, name: str, options: OptionKeywords) -> FunctionTool:
    member = _member(source, name) if isinstance(name, str) else None
    if member is None:
        raise DefinitionError(f"there is no such function{did_you_mean(str(name), dir(source))}.")
    if not _is_function(member):
        raise DefinitionError(f"it is a {type(member).__name__}, not a function or a method.")
    found: Callable[..., Any] = getattr(source, name)
    if isinstance(found, FunctionTool) or _is_tool(member):
        return tool(found, **options)
    return tool(found, name=name, **options)


def _member(source: object, name: str) -> Any:
    """Look up an attribute without evaluating it. A module may still load it on demand."""
    if inspect.ismodule(source):
        return getattr(source, name, None)
    return inspect.getattr_static(source, name, None)


def _is_function(member: object) -> bool:
    if isinstance(member, _METHOD_WRAPPERS):
        return True
    return callable(member) and not isinstance(member, type)


def _public_tools(source: object) -> list[str]:
    if inspect.ismodule(source) and hasattr(source, "__all__"):
        return [name for name in source.__all__ if _is_tool(_member(source, name))]
    return [
        name
        for name, member in _public_members(source).items()
        if _is_tool(member) and not _is_imported(source, member)
    ]


def _public_members(source: object) -> dict[str, Any]:
    """Collect its own and inherited attributes. Refuse a plain method that overrides a tool."""
    namespaces = [*map(vars, reversed(type(source).__mro__)), getattr(source, "__dict__", {})]
    members: dict[str, Any] = {}
    for namespace in namespaces:
        for name, member in namespace.items():
            if name.startswith("_"):
                continue
            if _is_tool(members.get(name)) and _is_function(member) and not _is_tool(member):
                raise DefinitionError(
                    f"{_label(source)}.{name} overrides a tool with a plain method, which lacks "
                    "its options. Decorate it with @tool, or choose the tools with names=[...]."
                )
            members[name] = member
    return members


def _is_tool(member: object) -> bool:
    inner = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    if inspect.isfunction(inner):  # A decorator may have wrapped a tool.
        return find_inner_tool(inner)[0] is not None
    return isinstance(inner, FunctionTool | ClassMethod)


def _is_imported(source: object, member: object) -> bool:
    if not inspect.ismodule(source):
        return False
    home = sys.modules.get(getattr(member, "__module__", None) or "", source)
    return home is not source and any(each is member for each in vars(home).values())


def _public_functions(source: object) -> list[str]:
    if not inspect.ismodule(source):
        members = dict(vars(type(source)))
    elif hasattr(source, "__all__"):
        return [name for name in source.__all__ if _is_defined_function(_member(source, name))]
    else:
        members = {
            name: member
            for name, member in vars(source).items()
            if getattr(member, "__module__", None) == source.__name__
        }
    public = [name for name in members if not name.startswith("_")]
    return [name for name in public if _is_defined_function(members[name])]


def _is_defined_function(member: object) -> bool:
    """Tell a function or a method, decorated or not, from an object that is merely callable."""
    if not _is_function(member):
        return False
    is_decorated = isinstance(member, _METHOD_WRAPPERS) or hasattr(member, "__wrapped__")
    return is_decorated or inspect.isroutine(member)
