"""A tool's stringify stage, put together from its options."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from fntools._run.failures import DID_RUN, as_masked_error, text_in_value
from fntools._stringify.notes import Notes
from fntools._stringify.result import Stringifier
from fntools._tool.definition import ToolDefinition


def make_stringifier(definition: ToolDefinition) -> Stringifier:
    options = definition.options
    is_inline = options.executor == "inline"
    custom = _guarded_stringify(definition)
    tell = functools.partial(text_in_value, definition.name, options.on_error)
    notes = Notes(definition.name, tell)
    return Stringifier(definition.name, custom, options.max_output, is_inline, notes)


def _guarded_stringify(definition: ToolDefinition) -> Callable[[Any], object] | None:
    """Make a replaced `stringify` fail with no word of the value, which it may exist to hide."""
    custom = definition.stringify
    if custom is None:
        return None

    def guarded(value: Any) -> object:
        try:
            return custom(value)
        except Exception as error:
            failure = as_masked_error(error, definition.name, definition.options.on_error, DID_RUN)
            raise failure from failure.__cause__

    return guarded
