"""A tool in pydantic-ai's loop, on its fake model. Needs the pydantic-ai extra."""

from pydantic_ai import Agent, ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from fntools.integrations import to_pydantic_ai


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def fake_model(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("add", {"a": 2, "b": "3"})])


print(Agent(FunctionModel(fake_model), tools=to_pydantic_ai([add])).run_sync("2 + 3?").output)
