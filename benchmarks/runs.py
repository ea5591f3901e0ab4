"""A whole run of two turns: the model calls `add`, reads the result, and answers.

Each model is async, answers at once, and builds its response anew, so the time is the loop's own.
Each agent is made beforehand, and has its default settings but for tracing, which is off.
"""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import agents
import langchain.agents
import pydantic_ai
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from openai.types import responses
from pydantic_ai.models.function import FunctionModel
from timing import output_of, race, show, timer
from workloads import PAIR, add_async

import fntools
from fntools.testing import ScriptedModel

Run = Callable[[str], Awaitable[str]]
NAME, PROMPT = add_async.__name__, "What is 1 + 2?"


class OurModel:
    provider = "openai"

    async def complete(self, system: str, messages: list[Any], tools: Any) -> Any:
        if messages[-1]["role"] == "tool":
            message, reason = {"content": f"It is {messages[-1]['content']}."}, "stop"
        else:
            call = {"id": "c", "type": "function", "function": {"name": NAME, "arguments": PAIR}}
            message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        return {"choices": [choice]}


def with_fntools() -> Run:
    agent = fntools.Agent(OurModel(), tools=[add_async])

    async def run(prompt: str) -> str:
        return (await agent.arun(prompt)).text

    return run


def with_fntools_watched_and_steered() -> Run:
    def prepare(step: fntools.Step) -> fntools.Step:
        return step.replace(messages=step.messages[-20:])

    agent = fntools.Agent(OurModel(), tools=[add_async], prepare=prepare)

    async def run(prompt: str) -> str:
        events: list[fntools.Event] = []
        done = await agent.arun(prompt, on_event=events.append)
        assert [each.type for each in events[-3:]] == ["call", "result", "text"], events
        return done.text

    return run


def with_pydantic_ai() -> Run:
    async def model(messages: list[Any], info: Any) -> pydantic_ai.ModelResponse:
        last = messages[-1].parts[-1]
        if isinstance(last, pydantic_ai.ToolReturnPart):
            text = f"It is {last.model_response_str()}."
            return pydantic_ai.ModelResponse([pydantic_ai.TextPart(text)])
        return pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart(NAME, PAIR, "c")])

    agent = pydantic_ai.Agent(FunctionModel(model), tools=[add_async])

    async def run(prompt: str) -> str:
        return (await agent.run(prompt)).output

    return run


class LangChainModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: list[Any], *args: Any, **options: Any) -> ChatResult:
        if isinstance(messages[-1], ToolMessage):
            message = AIMessage(f"It is {messages[-1].content}.")
        else:
            call = {"id": "c", "name": NAME, "args": {"a": 1, "b": 2}}
            message = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages: list[Any], *args: Any, **options: Any) -> ChatResult:
        return self._generate(messages)  # The inherited one would go to a thread.


def with_langgraph() -> Run:
    graph = langchain.agents.create_agent(LangChainModel(), [add_async])

    async def run(prompt: str) -> str:
        state = await graph.ainvoke({"messages": [{"role": "user", "content": prompt}]})
        return state["messages"][-1].content

    return run


class OpenAIAgentsModel(agents.Model):
    async def get_response(self, *, input: list[Any], **options: Any) -> agents.ModelResponse:
        item: Any
        if input[-1].get("type") == "function_call_output":
            text = f"It is {input[-1]['output']}."
            part = responses.ResponseOutputText(type="output_text", text=text, annotations=[])
            item = responses.ResponseOutputMessage(
                type="message", id="m", role="assistant", status="completed", content=[part]
            )
        else:
            item = responses.ResponseFunctionToolCall(
                type="function_call", call_id="c", name=NAME, arguments=PAIR
            )
        return agents.ModelResponse([item], agents.Usage(), None)

    def stream_response(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError("This run is not streamed.")


def with_openai_agents() -> Run:
    agent = agents.Agent(
        "adder", model=OpenAIAgentsModel(), tools=[agents.function_tool(add_async)]
    )
    config = agents.RunConfig(tracing_disabled=True)

    async def run(prompt: str) -> str:
        return (await agents.Runner.run(agent, prompt, run_config=config)).final_output

    return run


def print_table() -> None:
    ours = {
        "a whole run of two turns": with_fntools(),
        "the same, ours with `on_event` and `prepare`": with_fntools_watched_and_steered(),
    }
    peers = {
        "pydantic-ai": with_pydantic_ai(),
        "LangGraph": with_langgraph(),
        "OpenAI Agents": with_openai_agents(),
    }
    for name, run in (ours | peers).items():
        assert output_of(run, PROMPT) == "It is 3.", name
    times = race({name: timer(run, PROMPT) for name, run in (ours | peers).items()})
    print(f"| work | fntools | {' | '.join(peers)} |\n|{'---|' * (len(peers) + 2)}")
    for label in ours:
        cells = [f"{show(times[name])} ({times[name] / times[label]:.1f}×)" for name in peers]
        print(f"| {label} | {show(times[label])} | {' | '.join(cells)} |")
    print()
    print_slow_turn()


SLOW_CALLS = 5


def slow(number: int) -> int:
    """Wait, as a request to a service does."""
    time.sleep(0.3)
    return number


def slow_turn_with_fntools(_: object) -> list[str]:
    calls = [fntools.ToolCall("slow", {"number": n}) for n in range(SLOW_CALLS)]
    tools = [fntools.tool(slow, sequential=False)]
    run = fntools.Agent(ScriptedModel([calls, "Done."]), tools=tools).run(PROMPT)
    return [each.text for each in run.results]


def slow_turn_with_pydantic_ai(_: object) -> list[str]:
    calls = [pydantic_ai.ToolCallPart("slow", {"number": n}) for n in range(SLOW_CALLS)]
    turns = iter([calls, [pydantic_ai.TextPart("Done.")]])
    model = FunctionModel(lambda *_: pydantic_ai.ModelResponse(next(turns)))
    messages = pydantic_ai.Agent(model, tools=[slow]).run_sync(PROMPT).all_messages()
    return [each.model_response_str() for each in messages[2].parts]


class LangChainScript(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self


def slow_turn_with_langgraph(_: object) -> list[str]:
    calls = [{"id": f"c{n}", "name": "slow", "args": {"number": n}} for n in range(SLOW_CALLS)]
    model = LangChainScript(responses=[AIMessage("", tool_calls=calls), AIMessage("Done.")])
    state = langchain.agents.create_agent(model, [slow]).invoke({"messages": PROMPT})
    return [each.content for each in state["messages"][2:-1]]


def print_slow_turn() -> None:
    """A script's sync run, with its agent made on the spot. Ours overlap only when marked."""
    runs = {
        "fntools": slow_turn_with_fntools,
        "pydantic-ai": slow_turn_with_pydantic_ai,
        "LangGraph": slow_turn_with_langgraph,
    }
    for name, run in runs.items():
        assert run(None) == [str(n) for n in range(SLOW_CALLS)], name
    times = race({name: timer(run, None) for name, run in runs.items()}, rounds=7)
    print(f"| work | {' | '.join(runs)} |\n|{'---|' * (len(runs) + 1)}")
    label = "five sync calls of 0.3 s in one turn, ours marked `sequential=False`"
    print(f"| {label} | {' | '.join(map(show, times.values()))} |")
