"""A record of each call in the `fntools.calls` logger. It holds no argument and no result."""

from __future__ import annotations

import logging
import re

from fntools._records import ToolResult
from fntools._schema.shape import step
from fntools._schema.walk import Schema, descend
from fntools._support.text import printable, shorten
from fntools.errors import InvalidArguments

_logger = logging.getLogger("fntools.calls")

_MAX_NAME_LENGTH = 128
_MAX_PATHS = 20
_STEP = re.compile(
    r"""
      (?P<index> \[\d+\] )         # [1]
    | \[" (?:[^"\\]|\\.)* "\]      # ["odd key"]
    | \.? .[^.\[]*                 # .width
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
    problems = ""
    if paths:
        problems = ", problems at " + ", ".join(path or "(root)" for path in paths)
    message = "%s: %s in %.3f s, %d repair(s)%s"
    _logger.info(message, name, outcome, result.duration, repairs, problems, extra=fields)


def problem_paths(result: ToolResult) -> list[str]:
    """List where the arguments were wrong. A key that the schema does not name is data: `*`."""
    if not isinstance(result.error, InvalidArguments):
        return []
    known_steps = _steps_named_in(result.error._schema or {})

    def masked(found: re.Match[str]) -> str:
        if found["index"] or found[0].removeprefix(".") in known_steps:
            return found[0]
        return "*" if found.start() == 0 else ".*"

    problems = result.error.problems[:_MAX_PATHS]
    return [printable(_STEP.sub(masked, str(problem.path))) for problem in problems]


def _steps_named_in(schema: Schema) -> set[str]:
    names: list[object] = []
    for node in descend(schema):
        for listed in (node.get("properties"), node.get("required")):
            if isinstance(listed, dict | list):  # A part that its draft ignores may hold anything.
                names += listed
    return {step(str(name)).removeprefix(".") for name in names}
