"""Your own loop over a provider's SDK. Needs the anthropic extra, and ANTHROPIC_API_KEY."""

from typing import Any

import anthropic
from tools import add, days_between

from fntools import ToolRegistry

tools = ToolRegistry([add, days_between])
client = anthropic.Anthropic()
messages: list[Any] = [{"role": "user", "content": "What is 2 + 3?"}]

for _ in range(10):
    reply = client.messages.create(
        model="claude-sonnet-5-5",
        max_tokens=16_000,
        messages=messages,
        tools=tools.definitions("anthropic"),
    )
    turn = tools.respond(reply, "anthropic")
    messages += turn.messages
    for result in turn.results:
        print(f"{result.name}: {result.text}")
    if turn.done:
        print(turn.text)
        break
