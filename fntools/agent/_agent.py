"""`Agent`: the public face of the loop."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fntools._concurrency.waiting import AWAITING, BLOCKING, run_blocking
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._registry.settings import Settings
from fntools._tool.decorator import Tools
from fntools._types import Answer, Confirm, Context, OnResult, OnText, Pending, Run
from fntools.agent._loop import Conversation, Setup
from fntools.agent._models import Model, SdkModel
from fntools.errors import DefinitionError


class Agent:
    """A model with tools, for scripts. It keeps no state: pass `history=` to go on.

    >>> from fntools import ToolCall
    >>> from fntools.testing import ScriptedModel
    >>> def add(a: int, b: int) -> int:
    ...     return a + b
    >>> model = ScriptedModel([[ToolCall("add", {"a": 2, "b": 3})], "It is 5."])
    >>> Agent(model, tools=[add]).run("What is 2 + 3?").text
    'It is 5.'
    """

    def __init__(
        self,
        model: str | Model,
        system_prompt: str = "",
        tools: Tools = (),
        *,
        name: str = "agent",
        client: Any = None,
        max_turns: int = 10,
        settings: Mapping[str, Any] | None = None,
        context: Context = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
    ) -> None:
        """Make an agent.

        Args:
            model: "provider/name", or a `Model`.
            system_prompt: Sent with each request.
            tools: A registry, or anything that one takes.
            name: For messages and display.
            client: Your own SDK client, sync or async.
            max_turns: How many requests one run may make.
            settings: Keywords for each request to the SDK.
            context: Hidden values, laid over the registry's.
            confirm: Replaces the registry's.
            on_result: Sees each call and its result, beside the registry's.

        Raises:
            DefinitionError: If the model is unknown, or something cannot be a tool.
            ImportError: If the provider's SDK is needed and not installed.
        """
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
        self._setup = Setup(
            name,
            SdkModel(model, client, settings or {}) if isinstance(model, str) else model,
            system_prompt,
            as_registry(tools),
            Settings.of(context, confirm, on_result),
            max_turns,
        )

    @classmethod
    def quick(
        cls,
        model: str | Model,
        system_prompt: str = "",
        tools: Tools = (),
        **options: Any,
    ) -> Agent:
        """Make an agent, as `Agent(...)` does with the same arguments."""
        return cls(model, system_prompt, tools, **options)

    @property
    def name(self) -> str:
        """The name that the agent was given."""
        return self._setup.name

    @property
    def tools(self) -> ToolRegistry:
        """The agent's registry. A run uses the tools that it holds when the run starts."""
        return self._setup.tools

    def run(
        self,
        prompt: str,
        *,
        history: Iterable[Any] = (),
        context: Context = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
    ) -> Run:
        """Converse until the model calls no more tools, or a call to a `final` tool succeeds.

        Any exception on the way, such as the SDK's, propagates with the run so far as its `run`.

        Args:
            prompt: The user's message.
            history: The `messages` of an earlier run, to go on from.
            context: Hidden values, laid over the agent's.
            confirm: Replaces the agent's for this run.
            on_text: A function, sync or async, that gets the model's text as it is streamed.
            pause: If a call needs approval and there is no `confirm` to ask, run nothing of that
                turn, and return a run whose `pending` is for `resume`.

        Raises:
            TurnLimit: If the model still calls tools after `max_turns` requests.
            DefinitionError: If a hidden value is missing.
        """
        overrides = Settings.for_call(context, confirm)
        conversation = Conversation(BLOCKING, self._setup, overrides, on_text, pause)
        return run_blocking(conversation.start(list(history or ()), prompt))

    async def arun(
        self,
        prompt: str,
        *,
        history: Iterable[Any] = (),
        context: Context = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
    ) -> Run:
        """Do as `run`, on asyncio or trio."""
        overrides = Settings.for_call(context, confirm)
        conversation = Conversation(AWAITING, self._setup, overrides, on_text, pause)
        return await conversation.start(list(history or ()), prompt)

    def resume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = True,
    ) -> Run:
        """Run a paused turn, and go on as `run` does. Resuming it twice runs it twice.

        The run's `results` and `usage` cover what happens from here on. The keywords are as for
        `run`, but it pauses again by default.

        Args:
            pending: The `pending` of a paused run.
            answers: One for each request, in order: True; False; a reason, which denies; or a
                mapping, which approves with those arguments instead.

        Raises:
            DefinitionError: If the answers are of another count or kind, or `pending` is from
                `respond` or from another provider. Nothing has run then.
            TurnLimit: As for `run`.
        """
        overrides = Settings.for_call(context, confirm)
        conversation = Conversation(BLOCKING, self._setup, overrides, on_text, pause)
        return run_blocking(conversation.resume(pending, answers))

    async def aresume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = True,
    ) -> Run:
        """Do as `resume`, on asyncio or trio."""
        overrides = Settings.for_call(context, confirm)
        conversation = Conversation(AWAITING, self._setup, overrides, on_text, pause)
        return await conversation.resume(pending, answers)

    def __repr__(self) -> str:
        provider = self._setup.model.provider
        return f"<Agent {self.name!r} on {provider}, with {len(self.tools)} tool(s)>"
