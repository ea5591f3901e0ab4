"""A backend that waits for a person: it pauses in one process, and resumes in another.

    python approval_backend.py ask "Refund 20 euros of order 7." [provider/name]
    python approval_backend.py answer 1 yes

The paused turns are kept in approvals.db, in the current folder. Needs the model's extra and key.
"""

import argparse
import contextlib
import json
import sqlite3
import sys

from fntools import Agent, Hidden, Pending, Run, tool

SCHEMA = """
create table if not exists turns (id integer primary key, model text, pending text, claimed int);
create table if not exists refunds (order_id integer, euros real);
"""


@tool(requires_confirmation=True)
def refund(order_id: int, euros: float, db: Hidden[sqlite3.Connection]) -> str:
    """Refund an amount of an order."""
    db.execute("insert into refunds values (?, ?)", [order_id, euros])
    return f"Refunded {euros:.2f} euros of order {order_id}."


def make_agent(db: sqlite3.Connection, model: str) -> Agent:
    # A stored turn holds no hidden value, so each process brings its own context.
    return Agent(model, "You handle refunds.", [refund], context={"db": db})


def ask(db: sqlite3.Connection, prompt: str, model: str) -> None:
    store_or_finish(db, model, make_agent(db, model).run(prompt, pause=True))


def answer(db: sqlite3.Connection, turn_id: int, approvals: list[bool]) -> None:
    # Check all that can be checked before the claim, so that a mistake leaves the turn open.
    row = db.execute("select model, pending from turns where id = ?", [turn_id]).fetchone()
    if row is None:
        sys.exit(f"There is no turn {turn_id}.")
    model, pending = row[0], Pending.from_json(row[1])
    if len(approvals) != len(pending.requests):
        sys.exit(f"Turn {turn_id} needs {len(pending.requests)} answer(s), one for each request.")
    agent = make_agent(db, model)

    # Resuming twice would refund twice, and only one process can win this update. The claim stays
    # even if `resume` fails, since the refund may have been made by then.
    claim = db.execute("update turns set claimed = 1 where id = ? and not claimed", [turn_id])
    if claim.rowcount == 0:
        sys.exit(f"Turn {turn_id} has already been answered.")
    store_or_finish(db, model, agent.resume(pending, approvals))


def store_or_finish(db: sqlite3.Connection, model: str, run: Run) -> None:
    for result in run.results:
        print(f"{result.name}: {result.text}")
    if run.pending is None:
        print(run.text)
        return
    stored = db.execute("insert into turns values (null, ?, ?, 0)", [model, run.pending.to_json()])
    print(f"Turn {stored.lastrowid} awaits approval of:")
    for request in run.pending.requests:
        print(f"  {request.name} {json.dumps(request.arguments)}")


parser = argparse.ArgumentParser(description="Refunds that a person approves.")
commands = parser.add_subparsers(dest="command", required=True)
asking = commands.add_parser("ask", help="start a conversation")
asking.add_argument("prompt")
asking.add_argument("model", nargs="?", default="anthropic/claude-sonnet-4-5")
answering = commands.add_parser("answer", help="approve or deny each request of a paused turn")
answering.add_argument("turn", type=int)
answering.add_argument("answers", nargs="+", choices=["yes", "no"])
options = parser.parse_args()

# With no isolation level, each statement is committed at once.
with contextlib.closing(sqlite3.connect("approvals.db", isolation_level=None)) as connection:
    connection.executescript(SCHEMA)
    if options.command == "ask":
        ask(connection, options.prompt, options.model)
    else:
        answer(connection, options.turn, [each == "yes" for each in options.answers])
