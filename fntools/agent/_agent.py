"""`Agent`: the public face of the loop."""

from __future__ import annotations

import copy
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack, overload

from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, run_blocking
from fntools._records import (
    Answer,
    Confirm,
    Context,
    Emit,
    OnEvent,
    OnResult,
    OnText,
    Pending,
    Prompt,
    Run,
)
from fntools._records.public import V
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._support.text import did_you_mean
from fntools._tool.function_tool import FunctionTool
from fntools._tool.options import OptionKeywords
from fntools._tool.settings import Settings
from fntools._tool.tool_lists import Tools
from fntools.agent._answer import answer_tool, check_no_rival
from fntools.agent._as_tool import SubAgent
from fntools.agent._loop import Conversation, Setup
from fntools.agent._models import Model, SdkModel, check_settings, same_sdk
from fntools.agent._step import Prepare
from fntools.errors import DefinitionError
from fntools.providers._reading import check_text_calls

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from fntools.agent._stream import EventStream

T = TypeVar("T")

_UNTYPED: Any = None
"""With a plain None as the default, pyright would take None for the type of the answer."""


class Agent(Generic[V]):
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
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
        prepare: Prepare | None = None,
        text_calls: bool = False,
        output_type: TypeForm[V] | Mapping[str, Any] | None = _UNTYPED,
    ) -> None:
        """Make an agent.

        Args:
            model: "provider/name", or a `Model`.
            system_prompt: Sent with each request.
            tools: A registry, or anything that one takes.
            name: For messages and display.
            client: Your own SDK client, sync or async.
            max_turns: How many requests one run may make.
            settings: Keywords for each request, to the SDK or to a `Model`.
            context: Hidden values, laid over the registry's.
            confirm: Replaces the registry's.
            on_result: Sees each call and its result, beside the registry's.
            prepare: A function of a `Step`, sync or async, that is called before each request. It
                returns None, `step.replace(...)` to change that request, or a reason to stop.
            text_calls: As for `ToolRegistry.respond`.
            output_type: The type of each run's `value`, or a JSON Schema. The model gives it by
                calling a tool named `answer`, and is reminded if it answers in words.

        Raises:
            DefinitionError: If the model is unknown, or something cannot be a tool. With
                `output_type`, also if a tool is `final` or is named `answer`.
            ImportError: If the provider's SDK is needed and not installed.
        """
        if not isinstance(system_prompt, str):
            raise DefinitionError("The system prompt must be a string. The tools come after it.")
        if type(max_turns) is not int or max_turns < 1:
            raise DefinitionError(f"max_turns must be 1 or more, not {max_turns!r}.")
        if not isinstance(model, str | Model):
            raise DefinitionError('A model is "provider/name", or has provider and complete().')
        if not isinstance(model, str) and client is not None:
            raise DefinitionError('client goes with a "provider/name", not with a Model.')
        if prepare is not None and not callable(prepare):
            raise DefinitionError(f"prepare must be a function of a Step, not {prepare!r}.")
        reached = SdkModel(model, client) if isinstance(model, str) else model
        check_settings(reached, settings or {})
        check_text_calls(reached.provider, text_calls)
        self._setup = Setup(
            name,
            reached,
            system_prompt,
            as_registry(tools),
            Settings.of(context, confirm, on_result),
            dict(settings or {}),
            max_turns,
            prepare,
            text_calls,
            None if output_type is None else answer_tool(output_type),
        )
        if output_type is not None:
            check_no_rival(self.tools._tools.index)
        self._as_given = {
            "context": context,
            "confirm": confirm,
            "on_result": on_result,
            "output_type": output_type,
        }
        """The keywords that the setup holds only in another form."""

    @overload
    def replace(self, *, output_type: TypeForm[T], **changes: Any) -> Agent[T]: ...
    @overload
    def replace(self, *, output_type: Mapping[str, Any] | None, **changes: Any) -> Agent[Any]: ...
    @overload
    def replace(self, **changes: Any) -> Agent[V]: ...
    def replace(self, **changes: Any) -> Any:
        """Make an agent like this one, but for `changes`, which are keywords of `Agent`.

        It keeps the `client`, so that a local server's prompts go nowhere else, unless the new
        `model` is of another SDK. It shares the registry, unless it gets other `tools`.

        Raises:
            DefinitionError: If a keyword is unknown, and where `Agent` does.
        """
        setup = self._setup
        keywords: dict[str, Any] = {
            "model": setup.model,
            "system_prompt": setup.system_prompt,
            "tools": setup.tools,
            "name": setup.name,
            "client": None,
            "max_turns": setup.max_turns,
            "settings": setup.request_settings,
            "prepare": setup.prepare,
            "text_calls": setup.text_calls,
            **self._as_given,
        }
        for key in changes:
            if key not in keywords:
                raise DefinitionError(f"An agent has no {key!r}{did_you_mean(key, keywords)}.")
        if isinstance(setup.model, SdkModel):
            keywords["model"] = setup.model.spec
            new_model = changes.get("model", setup.model.spec)
            if isinstance(new_model, str) and same_sdk(setup.model.spec, new_model):
                keywords["client"] = setup.model.client
        other = copy.copy(self)  # A subclass may have another constructor.
        Agent.__init__(other, **keywords | changes)
        return other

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
        prompt: Prompt | None = None,
        *,
        history: Iterable[Any] = (),
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
        on_event: OnEvent | None = None,
    ) -> Run[V]:
        """Converse until the model calls no more tools, or a call to a `final` tool succeeds.

        Any exception on the way, such as the SDK's, propagates with the run so far as its `run`.

        Args:
            prompt: The user's message: a string, or a list of strings and `Image`s. Without one,
                the model goes on from `history`.
            history: The `messages` of an earlier run, to go on from.
            context: Hidden values, laid over the agent's.
            confirm: Replaces the agent's for this run.
            on_text: A function, sync or async, that gets the model's text as it is streamed.
            pause: If a call needs approval and there is no `confirm` to ask, run nothing of that
                turn, and return a run whose `pending` is for `resume`.
            on_event: A function, sync or async, that gets each `Event` of the run.

        Raises:
            TurnLimit: If there is no answer after `max_turns` requests.
            DefinitionError: If a hidden value is missing, or the provider cannot take the prompt.
        """
        of_run = Settings.for_call(context, confirm)
        conversation = Conversation(BLOCKING, self._setup, of_run, on_text, on_event, pause=pause)
        return run_blocking(conversation.with_prompt(prompt, history).run())

    async def arun(
        self,
        prompt: Prompt | None = None,
        *,
        history: Iterable[Any] = (),
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = False,
        on_event: OnEvent | None = None,
    ) -> Run[V]:
        """Do as `run`, on asyncio or trio."""
        of_run = Settings.for_call(context, confirm)
        conversation = Conversation(AWAITING, self._setup, of_run, on_text, on_event, pause=pause)
        return await conversation.with_prompt(prompt, history).run()

    def resume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = True,
        on_event: OnEvent | None = None,
    ) -> Run[V]:
        """Run a paused turn, and go on as `run` does.

        The run's `results` and `usage` cover what happens from here on. The keywords are as for
        `run`, but it pauses again by default.

        Args:
            pending: The `pending` of a paused run.
            answers: As for `ToolRegistry.resume`.

        Raises:
            DefinitionError: As for `ToolRegistry.resume`, or if `pending` is from `respond` or
                from another provider. Nothing has run then.
            TurnLimit: As for `run`.
        """
        of_run = Settings.for_call(context, confirm)
        conversation = Conversation(BLOCKING, self._setup, of_run, on_text, on_event, pause=pause)
        return run_blocking(conversation.with_answers(pending, answers).run())

    async def aresume(
        self,
        pending: Pending,
        answers: Sequence[Answer],
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool = True,
        on_event: OnEvent | None = None,
    ) -> Run[V]:
        """Do as `resume`, on asyncio or trio."""
        of_run = Settings.for_call(context, confirm)
        conversation = Conversation(AWAITING, self._setup, of_run, on_text, on_event, pause=pause)
        return await conversation.with_answers(pending, answers).run()

    def stream(
        self,
        prompt: Prompt | Pending | None = None,
        answers: Sequence[Answer] | None = None,
        *,
        history: Iterable[Any] = (),
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_text: OnText | None = None,
        pause: bool | None = None,
        on_event: OnEvent | None = None,
    ) -> EventStream[V]:
        """Do as `arun`, or with a `Pending` and its `answers` as `aresume`, and give the events.

        Enter the stream with `async with`, read it with `async for`, and then take its `run`. In
        sync code, use `with` and `for`, which do as `run` does. The run stops at each event until
        the next is asked for, and its exception is raised by the loop. Leaving early cancels it.

        Raises:
            DefinitionError: If the prompt, the history or the answers are of the wrong kind.
        """
        from fntools.agent._stream import EventStream

        is_resumed = answers is not None or isinstance(prompt, Pending)
        if is_resumed and history:
            raise DefinitionError("A Pending holds its own conversation. Give it no history.")
        pauses = is_resumed if pause is None else pause
        first: Any = prompt

        def begin(waiter: Waiter, reader: Emit) -> Conversation:
            of_run = Settings.for_call(context, confirm)
            conversation = Conversation(
                waiter, self._setup, of_run, on_text, on_event, pause=pauses, reader=reader
            )
            if is_resumed:
                return conversation.with_answers(first, () if answers is None else answers)
            return conversation.with_prompt(first, history)

        return EventStream(begin)

    def as_tool(
        self, description: str, *, name: str | None = None, **options: Unpack[OptionKeywords]
    ) -> FunctionTool[[str], Coroutine[Any, Any, Run[V]], str, Run[V]]:
        """Make a tool that runs this agent on the prompt that a model sends.

        The run has the call's context laid over its own, and the call's `confirm` for the tools
        that have none. It never pauses. The tool's value is the `Run`, and its text is the run's
        text or typed answer. A run that stops early is a `ToolError`, and one that lacked an
        approval is a pending `NotConfirmed`.

        Args:
            description: What the model is told.
            name: What the model calls it. The default is the agent's name.
            **options: The options of `tool`.

        Raises:
            DefinitionError: If the name or an option is invalid.
        """
        name = self.name if name is None else name
        return FunctionTool.text(name, description, SubAgent(self._setup), **options)

    def __repr__(self) -> str:
        provider = self._setup.model.provider
        return f"<Agent {self.name!r} on {provider}, with {len(self.tools)} tool(s)>"
