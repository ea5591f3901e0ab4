"""Each library on its thinnest real path from JSON text to the text for the model.

No agent loop, callback or trace is involved. Where a library takes a dict or gives a value, the
standard `json` module does the rest, as its own loop would.
"""

import inspect
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import agents
import anthropic
import langchain_core.tools
import msgspec
import pydantic_ai
from agents.tool_context import ToolContext
from mcp.server.mcpserver.tools import Tool as McpTool
from pydantic_ai.messages import tool_return_ta

import fntools

# The peers read these on first use, and the start-up programs inherit them.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
}

Call = Callable[[str], str]
AsyncCall = Callable[[str], Awaitable[str]]


class Contender(NamedTuple):
    name: str
    build: Callable[[Any], Any]
    """From a function to a tool whose schema is ready."""
    call: Callable[[Any], Call] | None
    acall: Callable[[Any], AsyncCall | None]
    startup: str
    """A program that imports the library, makes a tool of `add` and calls it once."""


def _fntools_call(tool: Any) -> Call:
    return lambda text: tool.call(text).text


def _fntools_acall(tool: Any) -> AsyncCall:
    async def call(text: str) -> str:
        return (await tool.acall(text)).text

    return call


def _floor(function: Any) -> Any:
    fields = [(name, kind) for name, kind in function.__annotations__.items() if name != "return"]
    return function, msgspec.json.Decoder(msgspec.defstruct("Arguments", fields)).decode


def _floor_call(tool: Any) -> Call:
    (function, decode), encode, astuple = tool, msgspec.json.encode, msgspec.structs.astuple
    return lambda text: encode(function(*astuple(decode(text)))).decode()


def _floor_acall(tool: Any) -> AsyncCall | None:
    (function, decode), encode, astuple = tool, msgspec.json.encode, msgspec.structs.astuple

    async def call(text: str) -> str:
        return encode(await function(*astuple(decode(text)))).decode()

    return call if inspect.iscoroutinefunction(function) else None


def _pydantic_ai_acall(tool: Any) -> AsyncCall:
    schema = tool.function_schema

    async def call(text: str) -> str:
        value = await schema.call(schema.validator.validate_json(text), None)
        return tool_return_ta.dump_json(value).decode()

    return call


def _anthropic(function: Any) -> Any:
    is_async = inspect.iscoroutinefunction(function)
    return anthropic.beta_async_tool(function) if is_async else anthropic.beta_tool(function)


def _anthropic_acall(tool: Any) -> AsyncCall | None:
    async def call(text: str) -> str:
        return json.dumps(await tool.call(json.loads(text)))

    return call if inspect.iscoroutinefunction(tool.call) else None


def _mcp_acall(tool: Any) -> AsyncCall:
    async def call(text: str) -> str:
        return json.dumps(await tool.run(json.loads(text), None))

    return call


def _agents_acall(tool: Any) -> AsyncCall:
    context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments="")

    async def call(text: str) -> str:
        return json.dumps(await tool.on_invoke_tool(context, text))

    return call


def _langchain(function: Any) -> Any:
    tool = langchain_core.tools.tool(function, parse_docstring="Args:" in function.__doc__)
    tool.tool_call_schema.model_json_schema()
    return tool


def _langchain_acall(tool: Any) -> AsyncCall:
    async def call(text: str) -> str:
        return json.dumps(await tool.ainvoke(json.loads(text)))

    return call


FNTOOLS = Contender(
    "fntools",
    lambda function: fntools.tool(function, max_output=None),
    _fntools_call,
    _fntools_acall,
    "from fntools import tool; assert tool(add).call(TEXT).text == '3'",
)
FLOOR = Contender(
    "floor",
    _floor,
    _floor_call,
    _floor_acall,
    "import msgspec; assert add(**msgspec.json.decode(TEXT)) == 3",
)
PEERS = [
    Contender(
        "pydantic-ai",
        pydantic_ai.Tool,
        None,
        _pydantic_ai_acall,
        "from pydantic_ai import Tool\n"
        "assert add(**Tool(add).function_schema.validator.validate_json(TEXT)) == 3",
    ),
    Contender(
        "Anthropic",
        _anthropic,
        lambda tool: lambda text: json.dumps(tool.call(json.loads(text))),
        _anthropic_acall,
        "import json, anthropic; assert anthropic.beta_tool(add).call(json.loads(TEXT)) == 3",
    ),
    Contender(
        "MCP",
        lambda function: McpTool.from_function(function, structured_output=False),
        None,
        _mcp_acall,
        "import asyncio, json; from mcp.server.mcpserver.tools import Tool\n"
        "assert asyncio.run(Tool.from_function(add).run(json.loads(TEXT), None)) == 3",
    ),
    Contender(
        "OpenAI Agents",
        agents.function_tool,
        None,
        _agents_acall,
        "import asyncio, agents; from agents.tool_context import ToolContext\n"
        "context = ToolContext(None, tool_name='add', tool_call_id='1', tool_arguments='')\n"
        "assert asyncio.run(agents.function_tool(add).on_invoke_tool(context, TEXT)) == 3",
    ),
    Contender(
        "LangChain",
        _langchain,
        lambda tool: lambda text: json.dumps(tool.invoke(json.loads(text))),
        _langchain_acall,
        "import json; from langchain_core.tools import tool\n"
        "assert tool(add).invoke(json.loads(TEXT)) == 3",
    ),
]
# It does not validate on this path, so it takes part only where it is the quickest peer.
SMOLAGENTS_STARTUP = (
    "import json; from smolagents import tool; assert tool(add)(**json.loads(TEXT)) == 3"
)
