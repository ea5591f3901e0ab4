"""A user and an approval in a LangChain agent, on a fake model. Needs the package langchain.

For a real model, give `create_agent` a name such as "anthropic:claude-sonnet-5-5".
"""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from fntools import Hidden, tool
from fntools.integrations import to_langchain


@tool(requires_confirmation=True)
def refund(order: int, user: Hidden[str]) -> str:
    """Refund one of the user's orders."""
    return f"Refunded order {order} to {user}."


class FakeModel(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **_: Any) -> Any:
        return self


call = {"name": "refund", "args": {"order": "7"}, "id": "1"}
model = FakeModel(responses=[AIMessage("", tool_calls=[call]), AIMessage("Done.")])

tools = to_langchain(
    [refund], context=lambda config: {"user": config["configurable"]["user"]}, pause=True
)
agent = create_agent(model, tools, checkpointer=InMemorySaver())
config: RunnableConfig = {"configurable": {"thread_id": "1", "user": "Ann"}}

state = agent.invoke({"messages": [HumanMessage("Refund order 7.")]}, config)
while "__interrupt__" in state:
    answers = {}
    for interrupt in state["__interrupt__"]:
        request = interrupt.value
        answers[interrupt.id] = input(f"Allow {request['name']} {request['arguments']}? ") == "y"
    state = agent.invoke(Command(resume=answers), config)

for message in state["messages"]:
    if message.type == "tool":
        print(message.text)
