"""A user and an approval in pydantic-ai, on a fake model. Needs the pydantic-ai extra.

For a real model, give `Agent` a name such as "anthropic:claude-sonnet-5-5".
"""

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessage,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import AgentInfo, FunctionModel

from fntools import Hidden, tool
from fntools.integrations import to_pydantic_ai


@tool(requires_confirmation=True)
def refund(order: int, user: Hidden[str]) -> str:
    """Refund one of the user's orders."""
    return f"Refunded order {order} to {user}."


def fake_model(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("refund", {"order": "7"})])


agent = Agent(
    FunctionModel(fake_model),
    deps_type=str,
    tools=to_pydantic_ai([refund], context=lambda ctx: {"user": ctx.deps}, pause=True),
    output_type=[str, DeferredToolRequests],
)

run = agent.run_sync("Refund order 7.", deps="Ann")
while isinstance(run.output, DeferredToolRequests):
    results = DeferredToolResults()
    for call_id, request in run.output.metadata.items():
        answer = input(f"Allow {request['name']} {request['arguments']}? ")
        results.approvals[call_id] = answer == "y"
    history = run.all_messages()
    run = agent.run_sync(message_history=history, deferred_tool_results=results, deps="Ann")

print(run.output)
