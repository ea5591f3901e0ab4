"""examples/web_backend.py, as a server in a process of its own, through HTTP on loopback."""

import contextlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.faltering_provider import faltering_provider
from tests.support import ROOT

REFUND = "Refund 20 euros of order 7."
BOTH = "Refund 20 euros of order 7, and tell me the time."
REFUNDED = "Refunded 20.00 euros of order 7."
REFUND_CALL = ("refund", {"order_id": 7, "euros": 20}, "c1")
PAUSED = 3  # The version of a chat that has paused at its first prompt.

# The example, with a refund that ends the process just before or just after it pays.
CRASHING = """
import os, uvicorn, web_backend
from fntools import Agent, Hidden, tool

@tool(requires_confirmation=True, executor="inline")
def refund(order_id: int, euros: float, chat_id: Hidden[str]) -> str:
    if {pays}:
        web_backend.refund(order_id, euros, chat_id=chat_id)
    os._exit(1)

web_backend.agent = Agent(web_backend.model, tools=[refund])
uvicorn.run(web_backend.app, port=0)
"""


@contextlib.contextmanager
def backend(folder, env=None, script=None, logs=None):
    """Give a client of a new server, which is killed afterwards with no chance to tidy up."""
    arguments = ["-c", script] if script else [ROOT / "examples/web_backend.py", "0"]
    env = dict(env or os.environ | {"CHAT_MODEL": ""})
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "examples")])
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=env, **pipes) as server:
        try:
            log = ""
            while "running on" not in log:
                line = server.stderr.readline()
                assert line, log
                log += line
            url = re.search(r"http://127\.0\.0\.1:\d+", log)[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.kill()
        log = server.stderr.read()
        assert logs in log if logs else log == ""


def parse(lines):
    """Give each server-sent event, with its id as "version"."""
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif fields.pop("event", None) == "idle":
            yield {"type": "idle", "calls": json.loads(fields["data"])}
        else:
            yield json.loads(fields["data"]) | {"version": int(fields["id"])}


class Chat:
    """What the page does."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.id = client.post("/chats").json()["id"]
        self.path = f"/chats/{self.id}"

    @contextlib.contextmanager
    def watch(self, after=0):
        with self.client.stream("GET", f"{self.path}/after/{after}") as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield parse(response.iter_lines())

    def events(self, after=0):
        """The events, once the run has ended."""
        with self.watch(after) as events:
            return list(events)

    def version(self):
        return self.events()[-2]["version"]

    def waiting(self):
        return [(each["name"], json.loads(each["text"])) for each in self.events()[-1]["calls"]]

    def post(self, **body):
        return self.client.post(self.path, json=body).status_code

    def start(self, **body):
        version = self.version()
        assert self.post(version=version, **body) == 202
        return version

    def send(self, **body):
        return self.events(self.start(**body))

    def leave_at_first_text(self):
        with self.watch() as events:
            return next(each for each in events if each["type"] == "text")

    def sql(self, query):
        with contextlib.closing(sqlite3.connect(self.folder / "chats.db")) as db, db:
            return db.execute(query, [self.id]).fetchall()

    def refunds(self):
        return self.sql("select order_id, euros from refunds where chat_id = ? order by rowid")

    def let_the_lease_pass(self):
        self.sql("update chats set alive_at = alive_at - 60 where id = ?")


def texts(events, kind):
    return [each.get("text", "") for each in events if each["type"] == kind]


def answer(events):
    return "".join(texts(events, "text"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("backend")


@pytest.fixture(scope="module")
def client(folder):
    with backend(folder) as client:
        yield client


@pytest.fixture
def chat(client, folder):
    return Chat(client, folder)


@pytest.fixture
def paused(chat):
    """A chat that waits for an approval and for the browser's result."""
    chat.send(prompt=BOTH)
    assert chat.version() == PAUSED
    return chat


def test_the_page_cannot_be_framed_and_has_no_way_to_write_html(client):
    page = client.get("/")
    assert page.headers["content-type"].startswith("text/html")
    assert page.headers["x-frame-options"] == "deny"
    assert "textContent" in page.text
    assert not re.search("innerHTML|outerHTML|insertAdjacentHTML|document.write", page.text)


def test_the_message_box_starts_empty(client):
    [box] = re.findall("<input[^>]*>", client.get("/").text)
    assert "value=" not in box


def test_text_is_streamed_and_can_be_read_again_from_any_event(chat):
    prompt = "<b>Hé</b>\n\ndata: {}"
    events = chat.send(prompt=prompt)
    assert texts(events, "start") == [prompt]
    assert len(texts(events, "text")) > 1
    assert prompt in answer(events)
    assert texts(events, "end") == [""]
    for index, event in enumerate(events[:-1]):
        assert chat.events(after=event["version"]) == events[index + 1 :]
    assert chat.events(after=2**64) == events[-1:]


def test_a_paused_turn_survives_a_restart(tmp_path):
    with backend(tmp_path) as client:
        chat = Chat(client, tmp_path)
        assert texts(chat.send(prompt=BOTH), "result") == []
        before = chat.events()
    assert chat.refunds() == []
    chat.let_the_lease_pass()
    with backend(tmp_path) as chat.client:
        assert chat.events() == before
        assert chat.waiting() == [REFUND_CALL[:2], ("local_time", {})]
        events = chat.send(answers=[True, "Noon."])
        assert sorted(texts(events, "result")) == ["Noon.", REFUNDED]
        assert answer(events).endswith(f"{REFUNDED} Noon.")
        assert chat.waiting() == []
    assert chat.refunds() == [(7, 20)]


def test_a_denial_refunds_nothing_and_cannot_be_overturned(chat):
    chat.send(prompt=REFUND)
    [result] = [each for each in chat.send(answers=[False]) if each["type"] == "result"]
    assert result["is_error"]
    assert chat.post(version=PAUSED, answers=[True]) == 409
    assert chat.post(version=chat.version(), answers=[True]) == 400
    assert chat.refunds() == []


def test_a_late_second_click_does_not_approve_the_next_refund(chat):
    chat.send(prompt=REFUND)
    chat.send(answers=[True])
    chat.send(prompt="Refund 900 euros of order 8 and 5 euros of order 9.")
    assert chat.post(version=PAUSED, answers=[True, True]) == 409
    assert chat.refunds() == [(7, 20)]
    assert len(chat.waiting()) == 2


def test_of_many_clicks_at_once_in_two_processes_one_wins(paused, folder):
    def click(client):
        return client.post(paused.path, **answering(True, "Noon.")).status_code

    with backend(folder) as other, ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(click, [paused.client, other] * 4)) == [202] + [409] * 7
        assert len(texts(paused.events(), "call")) == 2
    assert paused.refunds() == [(7, 20)]


def answering(*answers, **more):
    return {"json": {"version": PAUSED, "answers": answers, **more}}


BAD_POSTS = {
    "no JSON": (400, {"content": "{"}),
    "no UTF-8": (400, {"content": b'{"version": 1, "answers": [true, "\xff"]}'}),
    "half a character": (400, {"content": r'{"version": 1, "answers": [true, "\ud800"]}'}),
    "deep nesting": (400, {"content": '{"version": 1, "answers": ' + "[" * 50_000}),
    "no version": (400, {"json": {"answers": [True, "Noon."]}}),
    "an old version": (409, answering(True, "Noon.", version=1)),
    "a huge version": (409, answering(True, "Noon.", version=2**63)),
    "too few answers": (400, answering(True)),
    "too many answers": (400, answering(True, "Noon.", True)),
    "a prompt in place of answers": (400, answering(prompt="Hello.")),
    "a prompt beside answers": (400, answering(True, "Noon.", prompt="Hello.")),
    "a number for a yes": (400, answering(1, "Noon.")),
    "a result for the server's tool": (400, answering("Refunded.", "Noon.")),
    "other arguments": (400, answering({"order_id": 7, "euros": 9000}, "Noon.")),
    "an approval for the browser's tool": (400, answering(True, True)),
    "a history of its own": (400, answering(True, "Noon.", messages=[])),
    "a large body": (413, answering(True, "x" * 100_000)),
    "another site": (403, answering(True, "Noon.") | {"headers": {"origin": "http://a.example"}}),
    "another port": (403, answering(True, "Noon.") | {"headers": {"origin": "http://127.0.0.1:1"}}),
    "a sandboxed page": (403, answering(True, "Noon.") | {"headers": {"origin": "null"}}),
    "a rebound host name": (400, answering(True, "Noon.") | {"headers": {"host": "a.example"}}),
}


@pytest.mark.parametrize("name", BAD_POSTS)
def test_a_bad_post_is_refused_and_loses_nothing(paused, name):
    status, options = BAD_POSTS[name]
    before = paused.events()
    assert paused.client.post(paused.path, **options).status_code == status
    assert paused.events() == before
    assert paused.refunds() == []


def test_only_the_own_page_makes_chats_and_an_unknown_one_is_not_found(client):
    own = str(client.base_url).rstrip("/")
    assert client.post("/chats", headers={"origin": own}).status_code == 201
    assert client.post("/chats", headers={"origin": "http://a.example"}).status_code == 403
    assert client.get("/chats/none/after/0").status_code == 404
    assert client.post("/chats/none", json={"version": 1, "prompt": "Hello."}).status_code == 404


@pytest.mark.parametrize("prompt", ["", " \n"])
def test_a_chat_that_is_not_paused_needs_a_prompt(chat, prompt):
    assert chat.post(version=1, prompt=prompt) == 400
    assert chat.version() == 1


def test_a_client_that_leaves_before_the_response_loses_no_turn(chat):
    chat.send(prompt=REFUND)
    body = json.dumps({"version": PAUSED, "answers": [True]})
    head = f"POST {chat.path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", chat.client.base_url.port)) as connection:
        connection.sendall((head + body).encode())
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(4096):
            pass
    if chat.waiting():  # Whether the post was read depends on the moment.
        assert chat.refunds() == []
        chat.send(answers=[True])
    assert answer(chat.events()).endswith(REFUNDED)
    assert chat.refunds() == [(7, 20)]


@pytest.mark.parametrize("pays", [True, False])
def test_a_crash_inside_a_refund_is_told_and_the_refund_is_paid_once(tmp_path, pays):
    with backend(tmp_path, script=CRASHING.format(pays=pays)) as client:
        chat = Chat(client, tmp_path)
        chat.send(prompt=REFUND)
        with pytest.raises(httpx.TransportError):
            chat.send(answers=[True])
    chat.let_the_lease_pass()
    with backend(tmp_path) as chat.client:
        assert re.search(r"may have run:\nrefund .*7.*20", texts(chat.events(), "end")[-1])
        assert chat.waiting() == []
        assert chat.post(version=PAUSED, answers=[True]) == 409
        assert chat.refunds() == [(7, 20)] * pays
        chat.send(prompt=REFUND)
        [result] = texts(chat.send(answers=[True]), "result")
        assert ("paid before" in result) == pays
    assert chat.refunds() == [(7, 20)]


@pytest.fixture(params=["anthropic", "openai"])
def provider(request):
    """What a real SDK reaches on loopback."""
    with faltering_provider() as provider:
        provider.env["CHAT_MODEL"] = f"{request.param}/m"
        yield provider


def test_a_turn_with_several_calls_and_then_an_error_in_mid_stream(provider, tmp_path):
    long_id = 2**53 + 1
    calls = [REFUND_CALL, ("refund", {"order_id": long_id, "euros": 5}, "c2")]
    calls.append(("local_time", {}, "c3"))
    provider.turns += [
        {"text": "Let me see.", "calls": calls},
        {"text": "One of the two is paid.", "midway": "error"},
        {"text": "As I was saying", "cut_off": True},
    ]
    with backend(tmp_path, provider.env, logs="a secret") as client:
        chat = Chat(client, tmp_path)
        assert answer(chat.send(prompt="Refund both.")) == "Let me see."
        assert chat.waiting() == [call[:2] for call in calls]
        events = chat.send(answers=[True, False, "Noon."])
        assert len(texts(events, "result")) == 3
        assert answer(events).startswith("One")
        assert texts(events, "end")[0].startswith("The model could not finish")
        assert "a secret" not in str(events)
        events = chat.send(prompt="Go on.")
        assert answer(events) == "As I was saying"
        assert texts(events, "end")[0].startswith("The answer stopped early")
    assert re.search(f"Refund both.*{REFUNDED}.*Noon.*Go on", provider.histories[-1])
    assert chat.refunds() == [(7, 20)]


def test_a_run_goes_on_without_its_reader_and_no_process_starts_another(provider, tmp_path):
    provider.turns += [{"text": "A long answer, in pieces.", "midway": "wait"}, {"text": "Yes."}]
    with backend(tmp_path, provider.env) as client, backend(tmp_path) as other:
        chat = Chat(client, tmp_path)
        chat.start(prompt="Hello.")
        chat.leave_at_first_text()
        chat.let_the_lease_pass()
        while chat.sql("select alive_at from chats where id = ?")[0][0] < time.time() - 30:
            time.sleep(0.05)  # The run renews its lease, though the model is silent.
        for chat.client in (client, other):
            [(version,)] = chat.sql("select max(number) from events where chat_id = ?")
            assert chat.post(version=version, prompt="A second message.") == 409
        provider.go_on.set()
        assert answer(chat.events()) == "A long answer, in pieces."
        chat.client = client
        assert answer(chat.send(prompt="Still there?")) == "Yes."
    assert re.search("Hello.*in pieces.*Still there", provider.histories[-1])
    assert "second" not in provider.histories[-1]


def test_a_chat_goes_on_after_each_kill_during_an_answer(provider, tmp_path):
    endless = {"text": "A long answer, in pieces.", "midway": "wait"}
    provider.turns += [endless, {"calls": [REFUND_CALL]}, endless, {"text": "It was paid."}]
    with backend(tmp_path, provider.env) as client:
        chat = Chat(client, tmp_path)
        chat.start(prompt="Hello.")
        chat.leave_at_first_text()
    chat.let_the_lease_pass()
    with backend(tmp_path, provider.env) as chat.client:
        assert texts(chat.events(), "start") == ["Hello."]
        assert texts(chat.events(), "end") == ["The answer was cut off before any call began."]
        chat.send(prompt=REFUND)
        with chat.watch(after=chat.start(answers=[True])) as events:
            next(each for each in events if each["type"] == "text")
    chat.let_the_lease_pass()
    with backend(tmp_path, provider.env) as chat.client:
        assert texts(chat.events(), "result") == [REFUNDED]
        assert "may have run:\nrefund" in texts(chat.events(), "end")[-1]
        assert answer(chat.send(prompt="And?")) == "It was paid."
    assert re.search(f"Hello.*{REFUND}.*may have run.*refund.*And", provider.histories[-1])
    assert chat.refunds() == [(7, 20)]
