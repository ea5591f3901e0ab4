"""A user and an approval in OpenAI Agents, on its fake model. Needs the openai-agents extra.

For a real model, give `Agent` a name such as "gpt-6-luna".
"""

from agents import Agent, Runner, ToolCallOutputItem, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from fntools import Hidden, tool
from fntools.integrations import to_openai_agents

set_tracing_disabled(True)


@tool(requires_confirmation=True)
def refund(order: int, user: Hidden[str]) -> str:
    """Refund one of the user's orders."""
    return f"Refunded order {order} to {user}."


model = ScriptedModel(
    [[function_call("refund", '{"order": "7"}', call_id="1")], [assistant_message("Done.")]]
)
tools = to_openai_agents([refund], context=lambda ctx: {"user": ctx.context["user"]}, pause=True)
agent = Agent(name="helper", model=model, tools=tools)

run = Runner.run_sync(agent, "Refund order 7.", context={"user": "Ann"})
while run.interruptions:
    state = run.to_state()
    for request in run.interruptions:
        if input(f"Allow {request.name} {request.arguments!r}? ") == "y":
            state.approve(request)
        else:
            state.reject(request)
    run = Runner.run_sync(agent, state)

for item in run.new_items:
    if isinstance(item, ToolCallOutputItem):
        print(item.output)
