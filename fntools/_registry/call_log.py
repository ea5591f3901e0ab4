"""A record of each call in the `fntools.calls` logger. It holds no argument and no result."""

from __future__ import annotations

import logging
import re

from fntools._records import ToolResult
from fntools._schema.walk import descend
from fntools._support.text import printable, shorten
from fntools.errors import InvalidArguments

_logger = logging.getLogger("fntools.calls")

_MAX_NAME_LENGTH, _MAX_PATHS = 128, 20
_STEP = re.compile(
    r"""
      (?P<index> \[\d+\] )                         # [1]
    | \[" (?P<odd_key> (?:[^"\\]|\\.)* ) "\]       # ["odd key"]
    | \.? (?P<key> .[^.\[]* )                      # .width
    """,
    re.VERBOSE | re.DOTALL,
)


def log_call(result: ToolResult) -> None:
    if not _logger.isEnabledFor(logging.INFO):
        return
    name = shorten(printable(str(result.name)), _MAX_NAME_LENGTH)  # A model may have made it up.
    outcome = "ok" if result.error is None else type(result.error).__name__
    repairs, paths = len(result.repairs), problem_paths(result)
    fields = {
        "tool": name,
        "outcome": outcome,
        "duration": result.duration,
        "repairs": repairs,
        "paths": paths,
    }
    problems = f", problems at {', '.join(each or '(root)' for each in paths)}" if paths else ""
    message = "%s: %s in %.3f s, %d repair(s)%s"
    _logger.info(message, name, outcome, result.duration, repairs, problems, extra=fields)


def problem_paths(result: ToolResult) -> list[str]:
    """List where the arguments were wrong. A key that the schema does not name is data: `*`."""
    if not isinstance(result.error, InvalidArguments):
        return []
    known_keys: set[str] = set()
    for node in descend(result.error._schema or {}):
        known_keys.update(node.get("properties", ()))

    def masked(step: re.Match[str]) -> str:
        if step["index"] or (step["key"] or step["odd_key"]) in known_keys:
            return step[0]
        return "*" if step.start() == 0 else ".*"

    paths = [_STEP.sub(masked, str(each.path)) for each in result.error.problems[:_MAX_PATHS]]
    return list(map(printable, paths))
