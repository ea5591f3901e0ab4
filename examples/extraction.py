"""A typed value from free text: `python extraction.py [provider/name]`. Needs its extra and key."""

import dataclasses
import datetime
import sys
from typing import Literal

from fntools import Agent, tool

EMAIL = "Hello! Acme Ltd here. Please pay the 1,250.50 euros that you owe us by 1 March 2030."


@dataclasses.dataclass
class Invoice:
    """Record the invoice that a message describes.

    Attributes:
        vendor: Who is to be paid.
        total: The amount to pay.
        due: The last day to pay.
    """

    vendor: str
    total: float
    currency: Literal["EUR", "GBP", "USD"]
    due: datetime.date


# A valid call ends the run, with no further request. An invalid one goes back to the model.
record_invoice = tool(Invoice, name="record_invoice", final=True)

model = sys.argv[1] if len(sys.argv) > 1 else "anthropic/claude-sonnet-4-5"
run = Agent(model, "Record the invoice in the user's message.", [record_invoice]).run(EMAIL)

if run.usage is not None:
    print(f"Tokens: {run.usage.input_tokens} in, {run.usage.output_tokens} out")
if not isinstance(run.value, Invoice):  # Nothing forces a model to call the tool.
    sys.exit(f"The model recorded no invoice. It said: {run.text!r}")
print(run.value)
print(f"It is due on a {run.value.due:%A}.")
