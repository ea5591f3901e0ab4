"""A chat that shows its answers as they come: `python streaming_chat.py [provider/name]`.

Needs the model's extra and key. Ctrl-D or Ctrl-C ends it.
"""

import contextlib
import re
import sys
from typing import Any

from tools import add, days_between

from fntools import Agent, Event

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # All but tab and newline.


def show(text: str) -> None:
    # A terminal would obey an escape sequence. One can be split between two pieces of the stream,
    # so replace single characters rather than look for whole sequences.
    print(CONTROL_CHARACTER.sub("?", text), end="", flush=True)


def show_event(event: Event) -> None:
    if event.type == "text":
        show(event.text)
    elif event.type == "result":
        show(f"[{event.name}: {event.text}]\n")


model = sys.argv[1] if len(sys.argv) > 1 else "anthropic/claude-sonnet-5-5"
agent = Agent(model, "You are helpful.", [add, days_between])
history: list[Any] = []

with contextlib.suppress(EOFError, KeyboardInterrupt):
    while True:
        if prompt := input("> ").strip():
            run = agent.run(prompt, history=history, on_event=show_event)
            show(f"\n[stopped: {run.stopped}]\n" if run.stopped else "\n")
            history = run.messages
print()
