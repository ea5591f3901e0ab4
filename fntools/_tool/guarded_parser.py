"""A tool's parse stage, put together from its plan and its options."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fntools._define.binding.plan import Plan
from fntools._define.binding.withholding import Withheld
from fntools._parse.parser import Parsed, Parser
from fntools._run.failures import OnError, may_tell
from fntools._schema.shape import ValidationFailure, is_pydantic_error
from fntools._support.log import log_exception
from fntools._tool.definition import ToolDefinition
from fntools.errors import InvalidArguments, ToolError


@dataclass
class _ReplacedParse:
    """The outermost replaced `parse` that is running. Its tool decides what the model is told."""

    on_error: OnError
    has_seen_bound_values: bool = False


_running: contextvars.ContextVar[_ReplacedParse | None] = contextvars.ContextVar(
    "fntools.replaced_parse", default=None
)


def make_parser(definition: ToolDefinition, plan: Plan) -> Parser:
    if definition.parse is None and not definition.bindings.bound_arguments:
        return Parser(plan.contract, definition.name, definition.options.repair, None)
    return _GuardedParser(definition, plan)


class _GuardedParser(Parser):
    """The parser of a tool whose validators, or whose replaced `parse`, may see bound values."""

    __slots__ = ("_definition",)

    def __init__(self, definition: ToolDefinition, plan: Plan) -> None:
        parse, options = definition.parse, definition.options
        if parse is not None:
            parse = functools.partial(_parse_with, parse, plan, options.on_error)
        super().__init__(plan.contract, definition.name, options.repair, parse)
        self._definition = definition

    def read(self, arguments: Any) -> Parsed:
        running = _running.get()
        if running and self._definition.bindings.bound_arguments:
            running.has_seen_bound_values = True
        return Parser.read(self, arguments)

    def _refusal(self, failure: ValidationFailure) -> InvalidArguments:
        if isinstance(failure, Withheld) and failure.problems != failure.whole.problems:
            running = _running.get()
            on_error = running.on_error if running else self._definition.options.on_error
            if _may_tell(on_error, failure.error):
                return super()._refusal(failure.whole)
            log_exception(
                f"A check of the tool {self._definition.name!r} refused a call. It can see bound "
                "values, so the model is not told its message. To let the model see it, raise "
                "ToolError, or name the exception's class in the tool's on_error.",
                failure.error,
            )
        return super()._refusal(failure)


def _may_tell(on_error: OnError, error: Any) -> bool:
    """Tell whether the model may see `error`, or else each exception that pydantic put in it."""
    if isinstance(error, ToolError) or may_tell(on_error, error):
        return True
    if not is_pydantic_error(error):
        return False
    return all(may_tell(on_error, each.get("ctx", {}).get("error")) for each in error.errors())


def _parse_with(parse: Callable[[str], Any], plan: Plan, on_error: OnError, text: str) -> Any:
    """Call a replaced `parse`, which does not know what is bound or left out of the schema."""
    running = _running.get() or _ReplacedParse(on_error)
    token = _running.set(running)
    try:
        input = parse(text)
    except ValueError as error:
        if running.has_seen_bound_values:
            raise Withheld(error, []) from None
        raise
    finally:
        _running.reset(token)
    input = plan.enforce_bindings(input)
    plan.left_out.refuse_if_sent(text, input)
    return input
