"""A tool in the OpenAI Agents loop, on its fake model. Needs the openai-agents extra."""

from agents import Agent, RunConfig, Runner, ToolCallOutputItem
from agents.testing import ScriptedModel, assistant_message, function_call

from fntools.integrations import to_openai_agents


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


model = ScriptedModel(
    [[function_call("add", '{"a": 2, "b": "3"}', call_id="1")], [assistant_message("Done.")]]
)
agent = Agent(name="helper", model=model, tools=to_openai_agents([add]))
run = Runner.run_sync(agent, "2 + 3?", run_config=RunConfig(tracing_disabled=True))
print(*(item.output for item in run.new_items if isinstance(item, ToolCallOutputItem)))
