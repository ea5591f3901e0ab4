"""A model behind any OpenAI-compatible server: `python local_server.py URL [MODEL]`.

Needs the openai extra. The settings suit a very small model, which copes with one tool at a time.
"""

import sys

from openai import OpenAI
from tools import add

from fntools import Agent

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080/v1"
name = sys.argv[2] if len(sys.argv) > 2 else "local"

agent = Agent(
    f"openai/{name}",
    tools=[add],
    client=OpenAI(base_url=url, api_key="unused"),
    settings={"temperature": 0, "max_tokens": 60, "parallel_tool_calls": False},
    on_result=lambda call, result: print(f"{call.name}({call.arguments!r}): {result.text}"),
)
print(agent.run("What is 1234 + 4321?").text)
