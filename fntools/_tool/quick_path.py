"""Which calls may go straight from the parser to the function, and on to the stringifier.

Only what is named here leaves that short cut open. So an option, a part of a definition or a
setting that is added later closes it, until someone has shown it to be harmless.
"""

from __future__ import annotations

from typing import Any, cast

from msgspec.structs import replace

from fntools._tool.definition import ToolDefinition
from fntools._tool.options import DEFAULTS, Options
from fntools._tool.settings import NO_SETTINGS, Settings

HARMLESS_OPTIONS = frozenset(
    {
        # These play no part in a lone call.
        "annotations",
        "cache_ttl",
        "category",
        "final",
        "output_schema",
        "provider_options",
        "sequential",
        "strict",
        # The quick path applies these itself.
        "max_output",
        "on_error",
        "repair",
    }
)
HARMLESS_PARTS = frozenset(
    {
        # These are compiled into the parser, the stringifier or the call of the function.
        "bindings",
        "description",
        "descriptions",
        "input_type",
        "name",
        "signature",
        "steps",
        "stringify",
        "style",
        "user_schema",
        "wrapped",
        # These are judged one by one, here and in `Pipeline.served_by`.
        "options",
        "settings",
    }
)
HARMLESS_SETTINGS = frozenset({"contexts", "confirm"})
"""Those with which a registry may simply call a quick tool. Such a tool never asks anyone."""

_OTHER_OPTIONS = set(Options.__struct_fields__) - HARMLESS_OPTIONS
_OTHER_PARTS = set(ToolDefinition.__struct_fields__) - HARMLESS_PARTS
_OTHER_SETTINGS = set(Settings.__struct_fields__) - HARMLESS_SETTINGS
_BLANK = ToolDefinition(name="", description="", signature=cast("Any", None))


def is_quick(definition: ToolDefinition) -> bool:
    """Tell whether a call to the tool itself may take the short cut."""
    options = definition.options
    if options.executor == "inline":  # The quick path runs it on the caller's thread.
        options = replace(options, executor=None)
    return _agree(options, DEFAULTS, _OTHER_OPTIONS) and _agree(definition, _BLANK, _OTHER_PARTS)


def are_quick(settings: Settings) -> bool:
    """Tell whether a registry with these settings may give a call straight to a quick tool."""
    return _agree(settings, NO_SETTINGS, _OTHER_SETTINGS)


def _agree(record: object, defaults: object, names: set[str]) -> bool:
    if record is defaults:
        return True
    return all(getattr(record, name) == getattr(defaults, name) for name in names)
