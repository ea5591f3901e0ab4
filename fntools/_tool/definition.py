"""`ToolDefinition`: all that a user has declared about a tool."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from fntools._define.binding.input_definition import InputDefinition
from fntools._records import Hook
from fntools._run.steps import Steps
from fntools._tool.options import DEFAULTS, Options
from fntools._tool.settings import NO_SETTINGS, Settings


class ToolDefinition(InputDefinition, frozen=True, kw_only=True):
    """Plain data that can be pickled. To derive a tool, change this and compile it again."""

    name: str
    options: Options = DEFAULTS
    parse: Callable[[str], Any] | None = None
    run: Callable[..., Any] | None = None
    steps: Steps = ()
    """The functions that `then` has added."""
    stringify: Callable[[Any], object] | None = None
    hooks: tuple[Hook, ...] = ()
    """The outermost first."""
    settings: Settings = NO_SETTINGS
    """Those of the registry that the tool was taken out of."""

    def renamed(self, name: str) -> ToolDefinition:
        """Give it another name. A registry's guards go on knowing it by the old one."""
        settings = self.settings if name == self.name else self.settings.remembering_name(self.name)
        return replace(self, name=name, settings=settings)
