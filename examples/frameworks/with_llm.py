"""A tool in a chain of the llm library, on a fake model. Needs the llm extra."""

from collections.abc import Iterator
from typing import Any

import llm

from fntools.integrations import to_llm


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


class FakeModel(llm.Model):
    model_id = "fake"
    supports_tools = True

    def execute(self, prompt: Any, stream: bool, response: Any, conversation: Any) -> Iterator[str]:
        if prompt.tool_results:
            yield prompt.tool_results[0].output
        else:
            response.add_tool_call(llm.ToolCall("add", {"a": 2, "b": "3"}, "1"))


print(FakeModel().chain("2 + 3?", tools=to_llm([add])).text())
