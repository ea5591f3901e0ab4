"""A user and an approval in a chain of the llm library, on a fake model. Needs the llm extra.

llm has no context of its own, so a registry brings the user and asks for the approval.
"""

from collections.abc import Iterator
from typing import Any

import llm

from fntools import Hidden, ToolRegistry, ask_user, tool
from fntools.integrations import to_llm


@tool(requires_confirmation=True)
def refund(order: int, user: Hidden[str]) -> str:
    """Refund one of the user's orders."""
    return f"Refunded order {order} to {user}."


class FakeModel(llm.Model):
    model_id = "fake"
    supports_tools = True

    def execute(self, prompt: Any, stream: bool, response: Any, conversation: Any) -> Iterator[str]:
        if prompt.tool_results:
            yield prompt.tool_results[0].output
        else:
            response.add_tool_call(llm.ToolCall("refund", {"order": "7"}, "1"))


tools = ToolRegistry([refund], context={"user": "Ann"}, confirm=ask_user)
print(FakeModel().chain("Refund order 7.", tools=to_llm(tools)).text())
