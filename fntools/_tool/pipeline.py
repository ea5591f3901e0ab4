"""One call from end to end: parse, confirm, cache, run under the timeout, stringify."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import msgspec

from fntools._concurrency.waiting import Waiter
from fntools._define.binding.calling import prepare
from fntools._define.binding.plan import Plan
from fntools._define.binding.planner import make_plan
from fntools._define.signature.reader import Blueprint, is_async
from fntools._parse.parser import Parsed, Parser
from fntools._run import runner
from fntools._run.cache import Cache, cache_key
from fntools._run.confirm import approve
from fntools._run.failures import as_tool_error
from fntools._stringify.result import Stringifier
from fntools._stringify.text import cap
from fntools._support.compat import NO_DEFAULT
from fntools._support.names import check_name
from fntools._support.text import encodable, safe_str
from fntools._tool.options import Options
from fntools._types import Arguments, Confirm, ConfirmationRequest, Context, ToolResult
from fntools.errors import DefinitionError, ToolTimeout


class Recipe(msgspec.Struct, frozen=True):
    """Everything that a tool is made of. Deriving a tool is changing its recipe."""

    name: str
    description: str
    options: Options
    blueprint: Blueprint
    parse: Callable[[str], Any] | None = None
    run: Callable[..., Any] | None = None
    baked: tuple[str, ...] = ()
    """The hidden values that were bound before `run` was replaced, and so are not given to it."""
    steps: runner.Steps = ()
    stringify: Callable[[Any], object] | None = None


class Pipeline:
    """A recipe, compiled. All reflection is over when it is built."""

    __slots__ = (
        "awaitable",
        "cache",
        "direct",
        "hidden",
        "identity",
        "is_async",
        "parser",
        "plan",
        "recipe",
        "spreads",
        "stringifier",
    )

    def __init__(
        self, recipe: Recipe, plan: Plan | None = None, cache: Cache | None = None
    ) -> None:
        name, options, blueprint = recipe.name, recipe.options, recipe.blueprint
        check_name(name)
        if not isinstance(recipe.description, str):
            raise DefinitionError(f"The description must be a string, not {recipe.description!r}.")
        self.recipe = recipe
        self.plan = plan or make_plan(blueprint)
        self.is_async = is_async(recipe.run or blueprint.function)
        if options.timeout and options.executor == "inline" and not self.is_async:
            raise DefinitionError(
                "A sync function cannot time out on the caller's own thread. "
                'Drop timeout, or executor="inline".'
            )
        self.parser = Parser(self.plan.contract, name, options.repair, recipe.parse)
        self.stringifier = Stringifier(name, recipe.stringify, options.max_output)
        self.hidden = tuple(each for each in blueprint.parameters if each.role != "argument")
        self.cache = cache or (Cache(options.cache_ttl) if options.cacheable else None)
        has_policy = options.requires_confirmation or options.cacheable or options.timeout
        is_composed = (
            recipe.parse or recipe.run or recipe.steps or self.hidden or blueprint.supplied
        )
        is_placed = options.executor not in (None, "inline")
        self.direct = None if has_policy or is_composed or is_placed else self.plan.direct
        """The run stage, if nothing stands between it and the other two."""
        self.spreads = self.plan.by_name
        is_coroutine = self.is_async and inspect.iscoroutinefunction(blueprint.function)
        self.awaitable = self.direct if is_coroutine else None
        """The same, if it gives a coroutine."""
        self.identity: Hashable = id(self)

    def hidden_values(self, context: Context) -> dict[str, Any]:
        """Each hidden parameter's value: from `bind`, else `context`, else its default."""
        values, bound, name = {}, self.recipe.blueprint.bound, self.recipe.name
        for each in self.hidden:
            if each.name in bound:
                values[each.name] = bound[each.name]
            elif each.role == "receiver":
                raise DefinitionError(f"Tool {name!r} is a method. Take it from an instance.")
            elif context is not None and each.name in context:
                values[each.name] = context[each.name]
            elif each.default is not NO_DEFAULT:
                values[each.name] = each.default
            else:
                raise DefinitionError(
                    f"Tool {name!r} has no value for its hidden parameter {each.name!r}. "
                    f'Pass context={{"{each.name}": ...}}, or use .bind({each.name}=...).'
                )
        return values

    def prepare(self, input: Any, hidden: dict[str, Any]) -> functools.partial[Any]:
        """The function, or the `run` that replaced it, with all its arguments."""
        recipe = self.recipe
        if recipe.run is None:
            return prepare(recipe.blueprint, self.plan.values(input) | hidden)
        given = {name: value for name, value in hidden.items() if name not in recipe.baked}
        return functools.partial(recipe.run, input, **given)

    async def perform(
        self,
        waiter: Waiter,
        arguments: Arguments,
        context: Context,
        confirm: Confirm | None,
        call_id: str | None,
    ) -> ToolResult:
        hidden = self.hidden_values(context)
        parsed = await self.admit(waiter, arguments, confirm, call_id)
        if isinstance(parsed, ToolResult):
            return parsed
        return await self.proceed(waiter, parsed, hidden, call_id)

    async def admit(
        self, waiter: Waiter, arguments: Arguments, confirm: Confirm | None, call_id: str | None
    ) -> Parsed | ToolResult:
        """Parse and confirm. It gives a result if the call ends here."""
        name, needed = self.recipe.name, self.recipe.options.requires_confirmation
        repairs: tuple[str, ...] = ()
        try:
            input, repairs = self.parser.read(arguments)
            if needed:
                await approve(
                    waiter,
                    needed,
                    input,
                    lambda: ConfirmationRequest(name, self.plan.show(input), call_id),
                    confirm,
                )
        except BaseException as error:
            return self.failed(error, call_id, repairs, running=False)
        return input, repairs

    async def proceed(
        self, waiter: Waiter, parsed: Parsed, hidden: dict[str, Any], call_id: str | None
    ) -> ToolResult:
        """Look in the cache, run under the timeout, and stringify."""
        (input, repairs), recipe = parsed, self.recipe
        clock = runner.Clock(recipe.name, recipe.options.timeout)

        async def compute() -> ToolResult:
            try:
                job = runner.Job(self.prepare(input, hidden), recipe.steps, recipe.options.executor)
                value = await (job.run_async if self.is_async else job.run_sync)(waiter, clock)
            except BaseException as error:
                return self.failed(error, call_id, repairs, running=True)
            return self.stringifier.to_result(value, call_id, repairs)

        if self.cache is None:
            return await compute()
        # A method's instance has a cache of its own, so it need not be hashable.
        key = cache_key(input, {p.name: hidden[p.name] for p in self.hidden if p.role == "hidden"})
        if key is None:
            return await compute()
        try:
            result, cached = await self.cache.get(waiter, key, compute, clock)
        except ToolTimeout as error:  # The time ran out while it waited for an equal call.
            return self.failed(error, call_id, repairs, running=True)
        return msgspec.structs.replace(result, call_id=call_id, repairs=repairs, cached=cached)

    def failed(
        self, error: BaseException, call_id: str | None, repairs: tuple[str, ...], *, running: bool
    ) -> ToolResult:
        """The result for `error`, unless it must propagate."""
        name, options = self.recipe.name, self.recipe.options
        reported = as_tool_error(error, name, options.on_error, running=running)
        if reported is None:
            raise error
        text = encodable(safe_str(reported)) or f'"{name}" failed.'
        if running and options.max_output and len(text) > options.max_output:
            text = cap(text, options.max_output)
        return ToolResult(text, None, name, call_id, repairs, error=reported)
