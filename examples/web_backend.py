"""A chat in the browser: `python web_backend.py [PORT]`, then open http://127.0.0.1:8000.

Needs starlette and uvicorn. A script answers, unless CHAT_MODEL is set, as to
"anthropic/claude-sonnet-5-5". Chats are kept in chats.db, in the current folder. It has no login:
add yours before you deploy it.

A run does not depend on its reader. It writes numbered events to the database, and any page reads
them from there. A chat's version is the number of its last event.

    POST /chats              makes a chat
    GET  /chats/ID/after/N   streams the events after N, and then "idle" with the calls that wait
    POST /chats/ID           starts a run from {"version": N, "prompt": "..."}
                             or from {"version": N, "answers": [true]}
"""

import asyncio
import contextlib
import json
import logging
import os
import secrets
import sqlite3
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from web_model import ScriptedClerk

from fntools import Agent, Answer, Hidden, Pending, ToolError, ToolResult, tool

LEASE = 5  # A run that gives no sign of life for this many seconds has died with its process.

db = sqlite3.connect("chats.db")
db.executescript("""
    pragma journal_mode = wal;
    create table if not exists chats (id text primary key, state, alive_at);
    create table if not exists events (chat_id, number, json, primary key (chat_id, number));
    create table if not exists refunds (chat_id, order_id, euros, unique(chat_id, order_id, euros));
""")


@tool(requires_confirmation=True, executor="inline")  # "inline" is on the connection's thread.
def refund(order_id: int, euros: Annotated[float, msgspec.Meta(gt=0)], chat_id: Hidden[str]) -> str:
    """Refund an amount of an order."""
    try:
        with db:
            db.execute("insert into refunds values (?, ?, ?)", [chat_id, order_id, euros])
    except sqlite3.IntegrityError:  # After a crash, the model may ask for it again.
        raise ToolError("This refund was paid before, and is not paid again.") from None
    return f"Refunded {euros:.2f} euros of order {order_id}."


@tool(requires_confirmation=True)
def local_time() -> str:
    """Read the clock of the user's browser."""
    raise NotImplementedError("The run pauses here, and the page sends the result.")


model = os.environ.get("CHAT_MODEL") or ScriptedClerk()
agent = Agent(model, "You handle refunds.", [refund, local_time])


class Chat(msgspec.Struct):
    id: str
    version: int = 0
    busy: bool = False
    messages: list[Any] = []
    paused: str | None = None  # The JSON of a `Pending`.
    unsaved_calls: list[str] = []  # Those that have begun, and are not in `messages` yet.


def add_event(chat: Chat, event: str) -> None:
    """Raise IntegrityError if the chat has moved on. So one writer wins, in whichever process."""
    with db:
        db.execute("insert into events values (?, ?, ?)", [chat.id, chat.version + 1, event])
    chat.version += 1


def save(chat: Chat, kind: str, text: str = "") -> None:
    """Store the chat and an event for the page: both, or neither."""
    state = json.dumps(msgspec.structs.asdict(chat))
    with db:
        db.execute("replace into chats values (?, ?, ?)", [chat.id, state, time.time()])
        add_event(chat, json.dumps({"type": kind, "text": text}))


def load(chat_id: str) -> Chat:
    """Read a chat. If its run has died, end that run, and never repeat it."""
    query = """select state, alive_at, (select max(number) from events where chat_id = id)
               from chats where id = ?"""
    row = db.execute(query, [chat_id]).fetchone()
    if row is None:
        raise HTTPException(404, "There is no such chat.")
    state, alive_at, version = row
    chat = Chat(**json.loads(state))
    chat.version = version
    if chat.busy and time.time() > alive_at + LEASE:
        chat.busy = False
        with contextlib.suppress(sqlite3.IntegrityError):  # Another process has just done so.
            save(chat, "end", cut_off_notice(chat))
        return load(chat_id)
    return chat


def cut_off_notice(chat: Chat) -> str:
    if not chat.unsaved_calls:
        return "The answer was cut off before any call began."
    calls = "\n".join(chat.unsaved_calls)
    return f"The answer was cut off. Unless they were denied, these calls may have run:\n{calls}"


async def keep_alive(chat: Chat) -> None:
    while True:
        await asyncio.sleep(1)
        with db:
            db.execute("update chats set alive_at = ? where id = ?", [time.time(), chat.id])


async def record_run(chat: Chat, events: Any) -> None:
    """Store the events of `agent.stream` as they come, and then what came of the run."""
    heartbeat = asyncio.create_task(keep_alive(chat))
    notice = ""
    try:
        async with events:
            async for event in events:
                if event.type == "call":  # It begins only when we ask for the next event.
                    chat.unsaved_calls.append(f"{event.name} {event.text}")
                    save(chat, "call", chat.unsaved_calls[-1])
                elif event.type in ("text", "result"):
                    add_event(chat, event.to_json())
        if events.run.stopped not in (None, "approval"):
            notice = f"The answer stopped early ({events.run.stopped})."
    except Exception:
        logging.exception("A run failed.")  # The error may hold secrets, so no page gets it.
        notice = "The model could not finish its answer. Send a message to go on."
    finally:
        heartbeat.cancel()
    run = events.run  # After an error too, this has every call that was made.
    chat.busy, chat.messages, chat.unsaved_calls = False, run.messages, []
    chat.paused = run.pending.to_json() if run.pending else None
    save(chat, "end", notice)


class Post(msgspec.Struct, forbid_unknown_fields=True):
    version: int  # That of the chat which the page shows.
    prompt: str = ""
    answers: list[bool | str] = []


def checked_answers(pending: Pending, sent: list[bool | str]) -> list[Answer]:
    """The page may give its own tool's result. To the server's tool it may only say yes or no."""
    if len(sent) != len(pending.requests):
        raise HTTPException(400, f"Send {len(pending.requests)} answer(s), one for each request.")
    answers: list[Answer] = []
    for request, answer in zip(pending.requests, sent, strict=True):
        if request.name == local_time.name and isinstance(answer, str):
            answers.append(ToolResult(answer))
        elif request.name != local_time.name and isinstance(answer, bool):
            answers.append(answer)
        else:
            raise HTTPException(400, "local_time takes a string, and other tools true or false.")
    return answers


def refuse_other_sites(request: Request) -> None:
    if request.headers.get("origin") not in (None, f"{request.url.scheme}://{request.url.netloc}"):
        raise HTTPException(403, "Only this site's page may post here.")


async def start_run(request: Request) -> Response:
    refuse_other_sites(request)
    try:
        post = msgspec.json.decode(await request.body(), type=Post)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(400, str(error)) from None
    chat = load(request.path_params["id"])
    moved_on = HTTPException(409, "That was not sent, since the chat has moved on.")
    if chat.busy or post.version != chat.version:
        raise moved_on

    context = {"chat_id": chat.id}  # A paused turn holds no hidden value, so give it each time.
    if chat.paused and not post.prompt:
        pending = Pending.from_json(chat.paused)
        events = agent.stream(pending, checked_answers(pending, post.answers), context=context)
    elif post.prompt.strip() and not chat.paused and not post.answers:
        prompt = post.prompt
        if chat.unsaved_calls:  # The history lacks them, so tell the model.
            prompt = f"[{cut_off_notice(chat)}]\n\n{prompt}"
        events = agent.stream(prompt, history=chat.messages, context=context, pause=True)
    else:
        raise HTTPException(400, "Send answers if the chat has requests, and else a prompt.")

    # Before anything runs, keep the prompt and use up the paused turn, so that it runs only once.
    chat.busy, chat.messages, chat.paused, chat.unsaved_calls = True, events.run.messages, None, []
    try:
        save(chat, "start", post.prompt)
    except sqlite3.IntegrityError:
        raise moved_on from None
    return Response(status_code=202, background=BackgroundTask(record_run, chat, events))


async def event_lines(chat: Chat, seen: int) -> AsyncIterator[str]:
    query = "select number, json from events where chat_id = ? and number between ? and ?"
    while True:
        rows = db.execute(f"{query} order by number", [chat.id, seen + 1, chat.version]).fetchall()
        yield "".join(f"id: {number}\ndata: {event}\n\n" for number, event in rows)
        if not chat.busy:
            break
        await asyncio.sleep(0.05)
        seen, chat = chat.version, load(chat.id)
    requests = Pending.from_json(chat.paused).requests if chat.paused else ()
    # The arguments go as text, since JavaScript would round a long number.
    calls = [{"name": each.name, "text": json.dumps(each.arguments)} for each in requests]
    yield f"event: idle\ndata: {json.dumps(calls)}\n\n"


async def watch_chat(request: Request) -> Response:
    chat = load(request.path_params["id"])
    lines = event_lines(chat, min(request.path_params["seen"], chat.version))
    return StreamingResponse(lines, 200, {"cache-control": "no-store"}, "text/event-stream")


async def new_chat(request: Request) -> Response:
    refuse_other_sites(request)
    chat = Chat(secrets.token_hex(16))
    save(chat, "new")
    return JSONResponse({"id": chat.id}, 201)


async def show_page(request: Request) -> Response:
    return FileResponse(Path(__file__).with_suffix(".html"), headers={"x-frame-options": "deny"})


app = Starlette(
    routes=[
        Route("/", show_page),
        Route("/chats", new_chat, methods=["POST"]),
        Route("/chats/{id}", start_run, methods=["POST"]),
        Route("/chats/{id}/after/{seen:int}", watch_chat),
    ],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    max_body_size=100_000,
)

if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    uvicorn.run(app, host="127.0.0.1", port=port, access_log=False)
