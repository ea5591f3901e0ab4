"""A record of each call in the `fntools.calls` logger. It holds no argument and no result."""

from __future__ import annotations

import logging
import re

from fntools._records import ToolResult
from fntools._schema.places import Place
from fntools._schema.shape import step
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
    problems = result.error.problems[:_MAX_PATHS]
    try:
        root = Place.root_of(result.error._schema or {})
        return [printable(_masked(str(problem.path), root)) for problem in problems]
    except (AttributeError, TypeError):  # A part that the schema's draft ignores may hold anything.
        return ["*"]


def _masked(path: str, place: Place) -> str:
    """Follow `path` down from `place`, as a name in one object may be data in another."""
    shown = ""
    if path and not path.startswith("["):
        path = f".{path}"
    for found in _STEP.finditer(path):
        children = place.children()
        if found["index"]:
            shown += found[0]
            place = children.get(found[0], children["[]"])
        else:
            is_named = found[0] in children or found[0] in _required_at(place)
            shown += found[0] if is_named else ".*"
            place = children.get(found[0], children[".*"])
    return shown.removeprefix(".")


def _required_at(place: Place) -> list[str]:
    steps: list[str] = []
    for node in place.nodes:
        steps += map(step, node.get("required", ()))
    return steps
