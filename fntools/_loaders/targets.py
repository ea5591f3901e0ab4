"""What the command line takes as its tools: a `.py` file, `module:attribute`, or a `.toml` file."""

from pathlib import Path
from types import ModuleType

from msgspec.structs import replace

from fntools._define.signature.reader import innermost
from fntools._loaders.toml import load_tools
from fntools._registry.index import Entry
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._registry.sets import ToolSet
from fntools._support import importing
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError


def load_target(target: str) -> ToolRegistry:
    if target.lower().endswith(".toml"):
        return load_tools(target)
    source, colon, name = target.rpartition(":")
    if not colon or target.endswith(".py"):
        source, name = target, ""
    if source.endswith(".py"):
        module = importing.run_script(Path(source))
    elif _is_module_name(source):
        module = importing.import_module(source, Path.cwd())
    else:
        raise DefinitionError(
            f"{target} is not a .py file, a .toml or .json file, a URL or module:attribute"
        )
    if not name:
        return _offered_by(module, target)
    found = importing.attribute(module, name)
    return as_registry(found if isinstance(found, ToolRegistry | list | tuple) else [found])


def _is_module_name(source: str) -> bool:
    return all(part.isidentifier() for part in source.split(".")) and not Path(source).is_file()


def _offered_by(module: ModuleType, target: str) -> ToolRegistry:
    """What a module calls `tools`. Without that, its registries and its other tools."""
    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    if isinstance(public.get("tools"), ToolRegistry | list | tuple):
        return as_registry(public["tools"])
    registries = [value for value in public.values() if isinstance(value, ToolRegistry)]
    # A registry may hold a guarded or bound form of a tool. The bare one is then not on offer.
    held = []
    for registry in registries:
        held += [innermost(entry.tool) for entry in registry._tools.index.entries()]
    tools = [value for value in public.values() if isinstance(value, FunctionTool)]
    loose = [tool for tool in tools if innermost(tool) not in held]
    found = _merge([*registries, ToolRegistry(loose)])
    if not len(found):
        raise DefinitionError(
            f"{target} has no tools. Put @tool on its functions, or name one: {target}:function"
        )
    return found


def _merge(registries: list[ToolRegistry]) -> ToolRegistry:
    """Merge as a list of them would, but let one tool be in several, with the settings of all."""
    merged = ToolSet()
    entries: dict[FunctionTool, Entry] = {}
    for registry in registries:
        merged = merged.limited_to(registry._tools.max_concurrency)
        for entry in registry._tools.index.entries():
            earlier = entries.get(entry.tool, entry)
            settings = earlier.settings.overridden_by(entry.settings)
            entries[entry.tool] = replace(entry.also_reachable_as(earlier), settings=settings)
    return ToolRegistry._of(merged.with_entries(entries.values()))
