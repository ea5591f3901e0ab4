"""The loop: ask the model, answer its calls, and again, until it has none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    Waiter,
    call_user_function,
    run_blocking,
)
from fntools._registry.batch import answer
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._registry.settings import Settings
from fntools._tool.decorator import ToolLike
from fntools._types import Confirm, Context, OnResult, Run, ToolResult
from fntools.agent._models import Model, SdkModel
from fntools.errors import DefinitionError, TurnLimit


class Agent:
    """A model with tools, for scripts. It keeps no state: pass `history=` to go on.

    >>> from fntools import ToolCall
    >>> from fntools.testing import ScriptedModel
    >>> def add(a: int, b: int) -> int:
    ...     return a + b
    >>> model = ScriptedModel([[ToolCall("add", {"a": 2, "b": 3})], "It is 5."])
    >>> Agent(model, tools=[add]).run("What is 2 + 3?").text
    'It is 5.'

    `model` is `"provider/name"` or a `Model`. `client` is your own SDK client, sync or async, and
    `settings` are keywords for its requests.
    """

    def __init__(
        self,
        model: str | Model,
        system_prompt: str = "",
        tools: Iterable[ToolLike] = (),
        *,
        name: str = "agent",
        client: Any = None,
        max_turns: int = 10,
        settings: Mapping[str, Any] | None = None,
        context: Context = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
    ) -> None:
        if not isinstance(system_prompt, str):
            raise DefinitionError("The system prompt must be a string. The tools come after it.")
        if type(max_turns) is not int or max_turns < 1:
            raise DefinitionError(f"max_turns must be 1 or more, not {max_turns!r}.")
        if not isinstance(model, str | Model):
            raise DefinitionError('A model is "provider/name", or has provider and complete().')
        if not isinstance(model, str) and (client is not None or settings):
            raise DefinitionError(
                'client and settings go with a "provider/name", not with a Model.'
            )
        self._model: Model = (
            SdkModel(model, client, settings or {}) if isinstance(model, str) else model
        )
        self._name = name
        self._system_prompt = system_prompt
        self._max_turns = max_turns
        self._tools = as_registry(tools)
        self._settings = self._tools._settings.beneath(Settings.of(context, confirm, on_result))

    @classmethod
    def quick(
        cls,
        model: str | Model,
        system_prompt: str = "",
        tools: Iterable[ToolLike] = (),
        **options: Any,
    ) -> Agent:
        """The same as `Agent(...)`."""
        return cls(model, system_prompt, tools, **options)

    @property
    def name(self) -> str:
        return self._name

    @property
    def tools(self) -> ToolRegistry:
        return self._tools

    def run(
        self,
        prompt: str,
        *,
        history: Iterable[Any] = (),
        context: Context = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """Converse until the model calls no more tools.

        An exception on the way, such as the SDK's, propagates with the run so far as its `run`.
        """
        return run_blocking(self._converse(BLOCKING, prompt, history, context, confirm))

    async def arun(
        self,
        prompt: str,
        *,
        history: Iterable[Any] = (),
        context: Context = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """As `run`, on asyncio or trio."""
        return await self._converse(AWAITING, prompt, history, context, confirm)

    async def _converse(
        self,
        waiter: Waiter,
        prompt: str,
        history: Iterable[Any] | None,
        context: Context,
        confirm: Confirm | None,
    ) -> Run:
        provider = self._model.provider
        messages, text = [*(history or ()), _user_message(provider, prompt)], ""
        results: list[ToolResult] = []
        latest: list[ToolResult] = []
        # A copy: some models refuse a conversation whose tools change.
        tools = self._tools.select()
        settings = self._settings.beneath(
            Settings(context, confirm, (lambda _, r: latest.append(r),))
        )
        definitions = tools.definitions(provider) if len(tools) else []
        try:
            for _ in range(self._max_turns):
                response = await call_user_function(
                    waiter,
                    self._model.complete,
                    self._system_prompt,
                    list(messages),
                    definitions,
                    may_block=True,
                )
                turn = await answer(waiter, tools._catalogue, settings, response, provider)
                messages += turn.messages
                results += turn.results
                text = turn.text
                latest.clear()
                if turn.done:
                    return Run(text, messages, results, turn.stopped)
        except BaseException as error:
            with contextlib.suppress(AttributeError):
                error.run = Run(text, messages, results + latest, "error")  # type: ignore[attr-defined]
                if results or latest:
                    error.add_note(
                        "Tools have already run. The run so far is this exception's `run`."
                    )
            raise
        raise TurnLimit(
            f"Agent {self._name!r} was still calling tools after {self._max_turns} turns. Raise "
            "max_turns, or go on from this exception's run.messages.",
            Run(text, messages, results, "max_turns"),
        )

    def __repr__(self) -> str:
        return f"<Agent {self._name!r} on {self._model.provider}, with {len(self._tools)} tool(s)>"


def _user_message(provider: str, prompt: str) -> dict[str, Any]:
    if provider == "gemini":
        return {"role": "user", "parts": [{"text": prompt}]}
    return {"role": "user", "content": [{"text": prompt}] if provider == "bedrock" else prompt}
