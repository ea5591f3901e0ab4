"""A tool in LangChain, called as its agents call one. Needs the langchain extra."""

from fntools.integrations import to_langchain


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


(host_tool,) = to_langchain([add])  # A list like this one goes to create_agent or bind_tools.
print(
    host_tool.invoke(
        {"type": "tool_call", "id": "1", "name": "add", "args": {"a": 2, "b": "3"}}
    ).content
)
