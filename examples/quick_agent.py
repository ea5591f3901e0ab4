"""An agent in a line: `python quick_agent.py [provider/name]`. Needs its extra and key."""

import sys

from tools import add, days_between

from fntools import Agent

model = sys.argv[1] if len(sys.argv) > 1 else "anthropic/claude-sonnet-5-5"
run = Agent(model, "You are helpful.", [add, days_between]).run("What is 2 + 3?")
for result in run.results:
    print(f"{result.name}: {result.text}")
print(run.text)
