"""What the command line takes as its tools: a `.py` file, `module:attribute`, or a `.toml` file."""

import functools
from pathlib import Path
from types import ModuleType

from fntools import _scripts
from fntools._registry import ToolRegistry, as_registry, join
from fntools._toml import load_tools
from fntools._tool import FunctionTool
from fntools.errors import DefinitionError


def load_target(target: str) -> ToolRegistry:
    if target.lower().endswith(".toml"):
        return load_tools(target)
    source, colon, name = target.rpartition(":")
    if not colon or target.endswith(".py"):
        source, name = target, ""
    if source.endswith(".py"):
        module = _scripts.run_script(Path(source))
    elif all(part.isidentifier() for part in source.split(".")) and not Path(source).is_file():
        module = _scripts.import_module(source, Path.cwd())
    else:
        raise DefinitionError(f"{target} is not a .py file, a .toml file or module:attribute")
    if not name:
        return _everything_in(module, target)
    found = _scripts.attribute(module, name)
    return as_registry(found if isinstance(found, ToolRegistry | list | tuple) else [found])


def _everything_in(module: ModuleType, target: str) -> ToolRegistry:
    """A module's registries, its list called `tools`, and the tools that are in none of them."""
    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    groups = [
        as_registry(value)
        for name, value in public.items()
        if isinstance(value, ToolRegistry) or (name == "tools" and isinstance(value, list | tuple))
    ]
    registry = functools.reduce(join, groups, ToolRegistry())
    loose = [value for value in public.values() if isinstance(value, FunctionTool)]
    registry.register_many([each for each in loose if each.name not in registry])
    if not len(registry):
        raise DefinitionError(
            f"{target} has no tools. Put @tool on its functions, or name one: {target}:function"
        )
    return registry
