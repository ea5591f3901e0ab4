"""A typed value from free text: `python extraction.py [provider/name]`. Needs its extra and key."""

import dataclasses
import datetime
import sys
from typing import Literal

from fntools import Agent

EMAIL = "Hello! Acme Ltd here. Please pay the 1,250.50 euros that you owe us by 1 March 2030."


@dataclasses.dataclass
class Invoice:
    """The invoice that a message describes.

    Attributes:
        vendor: Who is to be paid.
        total: The amount to pay.
        due: The last day to pay.
    """

    vendor: str
    total: float
    currency: Literal["EUR", "GBP", "USD"]
    due: datetime.date


model = sys.argv[1] if len(sys.argv) > 1 else "anthropic/claude-sonnet-5-5"
# If the model sends an invalid invoice, or answers in words, it is asked again.
run = Agent(model, "Find the invoice in the user's message.", output_type=Invoice).run(EMAIL)

if run.usage is not None:
    print(f"Tokens: {run.usage.input_tokens} in, {run.usage.output_tokens} out")
if run.stopped is not None:
    sys.exit(f"The model stopped early: {run.stopped}")
print(run.value)
print(f"It is due on a {run.value.due:%A}.")
