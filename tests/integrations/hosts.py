"""The frameworks behind one interface: a run whose model makes one turn of calls, and then ends.

A call is a name and its arguments, and its id is "c" and its index. Each run builds a new agent, so
a resume has only what was stored.
"""

import asyncio
import json
from typing import Any, NamedTuple

from fntools import integrations


class Ended(NamedTuple):
    texts: dict[str, str]
    """What the model was told, by the call's id."""
    waiting: dict[str, Any]
    """What the host shows of each call that waits for approval."""
    stored: Any


class LangChain:
    convert = staticmethod(integrations.to_langchain)

    def __init__(self, is_awaited=False):
        self.is_awaited = is_awaited

    @staticmethod
    def user_of(config):
        return config["configurable"]["user"]

    def run(self, tools, calls, user=None):
        from langgraph.checkpoint.memory import InMemorySaver

        return self.invoke(tools, calls, InMemorySaver(), {"messages": "Go."}, user)

    def resume(self, tools, paused, answers, user=None):
        from langgraph.types import Command

        saver, ids = paused.stored
        command = Command(resume={ids[call_id]: answer for call_id, answer in answers.items()})
        return self.invoke(tools, [], saver, command, user)

    def graph(self, tools, calls, saver):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
        from langchain_core.messages import AIMessage

        class Fake(FakeMessagesListChatModel):
            def bind_tools(self, tools, **_):
                return self

        turns = [asking_for(calls)] if calls else []
        return create_agent(Fake(responses=[*turns, AIMessage("Done.")]), tools, checkpointer=saver)

    def invoke(self, tools, calls, saver, input, user):
        graph = self.graph(tools, calls, saver)
        config = {"configurable": {"thread_id": "1", "user": user}}
        if self.is_awaited:
            state = asyncio.run(graph.ainvoke(input, config))
        else:
            state = graph.invoke(input, config)
        texts = {each.tool_call_id: each.text for each in state["messages"] if each.type == "tool"}
        interrupts = state.get("__interrupt__", [])
        waiting = {each.value["call_id"]: each.value for each in interrupts}
        ids = {each.value["call_id"]: each.id for each in interrupts}
        return Ended(texts, waiting, (saver, ids))


def asking_for(calls):
    from langchain_core.messages import AIMessage

    made = [{"name": name, "args": args, "id": f"c{i}"} for i, (name, args) in enumerate(calls)]
    return AIMessage("", tool_calls=made)


class PydanticAi:
    convert = staticmethod(integrations.to_pydantic_ai)

    @staticmethod
    def user_of(run):
        return run.deps

    def run(self, tools, calls, user=None):
        return self.invoke(tools, calls, user_prompt="Go.", deps=user)

    def resume(self, tools, paused, answers, user=None):
        from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter, ToolDenied

        approvals = {
            call_id: ToolDenied(answer) if isinstance(answer, str) else answer
            for call_id, answer in answers.items()
        }
        history = ModelMessagesTypeAdapter.validate_json(paused.stored)
        results = DeferredToolResults(approvals=approvals)
        return self.invoke(
            tools, [], message_history=history, deferred_tool_results=results, deps=user
        )

    def invoke(self, tools, calls, **keywords):
        from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        def model(messages, _):
            if len(messages) > 1:
                return ModelResponse([TextPart("Done.")])
            return ModelResponse([ToolCallPart(*call, f"c{i}") for i, call in enumerate(calls)])

        agent = Agent(FunctionModel(model), tools=tools, output_type=[str, DeferredToolRequests])
        run = asyncio.run(agent.run(**keywords))
        parts = [part for message in run.all_messages() for part in message.parts]
        texts = {p.tool_call_id: str(p.content) for p in parts if p.part_kind == "tool-return"}
        return Ended(texts, getattr(run.output, "metadata", {}), run.all_messages_json())


class OpenAiAgents:
    convert = staticmethod(integrations.to_openai_agents)

    @staticmethod
    def user_of(tool_context):
        return tool_context.context["user"]

    def run(self, tools, calls, user=None):
        from agents import Runner

        agent = self.agent(tools, calls)
        return self.ended(asyncio.run(Runner.run(agent, "Go.", context={"user": user})))

    def resume(self, tools, paused, answers, user=None):
        from agents import Runner, RunState

        async def main():
            agent = self.agent(tools, [])
            state = await RunState.from_string(agent, paused.stored)
            for item in state.get_interruptions():
                answer = answers[item.call_id]
                if answer is True:
                    state.approve(item)
                else:
                    state.reject(item, rejection_message=answer or None)
            return await Runner.run(agent, state)

        return self.ended(asyncio.run(main()))

    def agent(self, tools, calls):
        from agents import Agent
        from agents.testing import ScriptedModel, assistant_message, function_call

        made = [
            function_call(name, json.dumps(args), call_id=f"c{i}")
            for i, (name, args) in enumerate(calls)
        ]
        turns = [made] if made else []
        return Agent("a", model=ScriptedModel([*turns, [assistant_message("Done.")]]), tools=tools)

    def ended(self, run):
        outputs = [each.raw_item for each in run.new_items if each.type == "tool_call_output_item"]
        waiting = {
            each.call_id: {"name": each.name, "arguments": json.loads(each.arguments)}
            for each in run.interruptions
        }
        texts = {each["call_id"]: each["output"] for each in outputs}
        return Ended(texts, waiting, run.to_state().to_string())


class Llm:
    """Its async models. It has neither a context nor a way to approve."""

    @staticmethod
    def convert(tools):
        return integrations.to_llm(tools, asynchronous=True)

    def run(self, tools, calls):
        return asyncio.run(self.arun(tools, calls))

    async def arun(self, tools, calls):
        import llm

        texts = {}

        class Fake(llm.AsyncModel):
            model_id, supports_tools = "fake", True

            async def execute(self, prompt, stream, response, conversation):
                texts.update({each.tool_call_id: each.output for each in prompt.tool_results})
                for i, call in enumerate([] if prompt.tool_results else calls):
                    response.add_tool_call(llm.ToolCall(*call, f"c{i}"))
                yield ""

        await Fake().chain("Go.", tools=tools).text()
        return Ended(texts, {}, None)


HOSTS = {
    "langchain": LangChain(),
    "langchain async": LangChain(is_awaited=True),
    "pydantic-ai": PydanticAi(),
    "openai agents": OpenAiAgents(),
}
