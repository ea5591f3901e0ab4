"""`Pipeline`: a tool's compiled stages, and what the quick and the general path both need."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from fntools._define.binding.calling import prepare_call
from fntools._define.binding.plan import Plan
from fntools._define.signature.reader import Parameter, is_async
from fntools._parse.parser import Parser
from fntools._records import Context, ToolResult
from fntools._run.failures import as_tool_error
from fntools._run.steps import Steps
from fntools._stringify.excerpts import cap
from fntools._stringify.result import Stringifier
from fntools._support.compat import NO_DEFAULT
from fntools._support.text import encodable, safe_str
from fntools._tool.definition import ToolDefinition
from fntools._tool.delegation import AgentFunction
from fntools._tool.options import Options
from fntools._tool.per_call import ASYNC_FOR_SYNC, PerCall, UnusableResource, WithResources
from fntools._tool.settings import NO_SETTINGS, Attachment, Settings
from fntools.errors import DefinitionError, InvalidArguments

if TYPE_CHECKING:
    from fntools._run.cache.store import Cache


class Pipeline(msgspec.Struct, frozen=True, eq=False):
    """A definition, compiled. All reflection is over when it is built."""

    definition: ToolDefinition
    options: Options
    plan: Plan
    parser: Parser
    steps: Steps
    hooks: tuple[Attachment, ...]
    stringifier: Stringifier
    uncut_stringifier: Stringifier
    """For the general path, which cuts the text only after the hooks have seen it."""
    cache: Cache | None
    is_async: bool
    hidden: tuple[Parameter, ...]
    bound_hidden: tuple[Any, ...] | None
    """The values of `hidden`, if all of them are bound, and none is a `per_call`."""
    ordered: Callable[..., Any] | None
    """What takes the parsed arguments and then the hidden values by position, if anything does."""
    quick: Callable[..., Any] | None
    """The same, if no policy stands in its way."""
    quick_async: Callable[..., Any] | None
    """The same, if it is known to give a coroutine."""
    identity: Hashable
    """What equal tools have in common."""
    is_remote: bool
    """Whether the function only passes the call on to a server."""
    agent: AgentFunction | None
    """The agent that the function is or wraps."""
    involves_agent: bool
    """Whether the function or a step runs an agent."""
    inner_tools: tuple[Pipeline, ...]
    """The tools that are its steps, or its replaced `run`."""
    bare: Pipeline | None = None
    """The same without `definition.settings`, if it has any."""

    def served_by(self, settings: Settings) -> Pipeline:
        """Give the tool the settings of the registry that it is taken out of."""
        if settings == NO_SETTINGS:
            return self
        definition = replace(self.definition, settings=settings)
        return replace(self, definition=definition, quick=None, quick_async=None, bare=self)

    def with_hidden(self, name: str, value: Any, identity: Hashable) -> Pipeline:
        """Bind one more hidden parameter, to what is no `per_call`, without compiling again."""
        definition = self.definition
        bound = {**definition.bindings.bound_hidden, name: value}
        bindings = replace(definition.bindings, bound_hidden=bound)
        return replace(
            self,
            definition=replace(definition, bindings=bindings),
            bound_hidden=values_if_all_bound(self.hidden, bound),
            identity=identity,
        )

    @property
    def function(self) -> Callable[..., Any]:
        """What the run stage begins with: the function, or the `run` that replaced it."""
        definition = self.definition
        return definition.signature.function if definition.run is None else definition.run

    def gives_awaitable(self) -> bool:
        """Tell whether the run stage is async, because the function or a step is."""
        return self.is_async or any(map(is_async, self.steps))

    def hidden_values(self, context: Context | None) -> tuple[Any, ...]:
        """Find each hidden parameter's value: from `bind`, else `context`, else its default."""
        bound = self.definition.bindings.bound_hidden
        values: tuple[Any, ...] = ()
        has_resource = False
        for each in self.hidden:
            name = each.name
            if name in bound:
                value = bound[name]
            elif context is not None and name in context and each.role == "hidden":
                value = context[name]
            elif each.default is not NO_DEFAULT:
                value = each.default
            elif each.factory is not None:
                value = each.factory()
            else:
                raise _missing_value(self.definition.name, each)
            if type(value) is PerCall:
                self.check_resource(name, value)
                has_resource = True
            values += (value,)
        return WithResources(values) if has_resource else values

    def check_resource(self, name: str, resource: PerCall) -> None:
        """Raise if `resource` cannot be the value of the hidden parameter `name`."""
        if self.options.executor not in (None, "inline"):
            problem = "cannot follow the function to an Executor. Open it inside the function."
        elif not self.is_async and resource.is_known_async():
            problem = ASYNC_FOR_SYNC
        else:
            return
        raise UnusableResource(f"The per_call for {name!r} of {self.definition.name!r} {problem}")

    def needs_resource(self, context: Context | None) -> bool:
        """Tell whether a call with this context would enter a `per_call`."""
        if self.bound_hidden is not None:
            return False
        try:
            return type(self.hidden_values(context)) is WithResources
        except DefinitionError:  # It is raised again when the call is made.
            return False

    def prepare(self, input: Any, hidden: tuple[Any, ...]) -> functools.partial[Any]:
        """Give the function, or the `run` that replaced it, all its arguments."""
        definition = self.definition
        named = {each.name: value for each, value in zip(self.hidden, hidden, strict=True)}
        if definition.run is None:
            return prepare_call(definition, self.plan.values(input) | named)
        for name in definition.bindings.bound_before_run_replaced:
            del named[name]
        return functools.partial(definition.run, input, **named)

    def cut(self, result: ToolResult) -> ToolResult:
        """Apply `max_output`. A refusal is short already, and the model needs all of it."""
        limit, error = self.options.max_output, result.error
        if limit is None or len(result.text) <= limit:
            return result
        if error is not None and error._ran_nothing():
            return result
        return replace(result, text=cap(result.text, limit))

    def error_result(
        self, error: BaseException, call_id: str | None, repairs: tuple[str, ...], *, running: bool
    ) -> ToolResult:
        """Turn `error` into the final result, or raise it if it must propagate."""
        if type(error) is InvalidArguments and error._is_refusal and not running:  # The usual one.
            return ToolResult(
                encodable(str(error)), None, self.definition.name, call_id, error=error
            )
        return self.cut(self.failure(error, call_id, repairs, running=running))

    def failure(
        self, error: BaseException, call_id: str | None, repairs: tuple[str, ...], *, running: bool
    ) -> ToolResult:
        """Do as `error_result`, but leave the text uncut."""
        if isinstance(error, UnusableResource):
            raise error
        name, options = self.definition.name, self.options
        reported = as_tool_error(error, name, options.on_error, running=running)
        if reported is None:
            raise error
        if isinstance(reported, InvalidArguments):
            reported._schema = self.plan.contract.advertised
        text = encodable(safe_str(reported)) or f'"{name}" failed.'
        return ToolResult(text, None, name, call_id, repairs, error=reported)


def values_if_all_bound(
    hidden: tuple[Parameter, ...], bound: dict[str, Any]
) -> tuple[Any, ...] | None:
    """Give the hidden values, if they are the same for every call."""
    if len(bound) != len(hidden):
        return None
    values: tuple[Any, ...] = ()
    for each in hidden:
        value = bound[each.name]
        if type(value) is PerCall:
            return None
        values += (value,)
    return values


def _missing_value(tool_name: str, parameter: Parameter) -> DefinitionError:
    if parameter.role == "receiver":
        return DefinitionError(f"Tool {tool_name!r} is a method. Take it from an instance.")
    name = parameter.name
    return DefinitionError(
        f"Tool {tool_name!r} has no value for its hidden parameter {name!r}. "
        f'Pass context={{"{name}": ...}}, or use .bind({name}=...).'
    )
