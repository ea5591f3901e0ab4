"""Models that think: Claude's rules for thinking blocks, and a gateway's stream of them."""

import asyncio
import hashlib
import json

import anthropic
import httpx2
import pytest

from fntools import Agent, Pending, ToolRegistry, tool
from tests.providers import streams, wire

BETA = "thinking-binding-controls-2026-08-01"
DROP = {"prefix_mismatch_behavior": "drop_block"}


class Claude:
    """It thinks before each of three calls. A block is valid only after what it was made after."""

    def __init__(self, *, can_drop=True):
        self.can_drop = can_drop
        self.bodies, self.headers, self.statuses, self.added = [], [], [], []

    def agent(self, *, asynchronous=False, headers=None, asks=False, **options):
        def add(a: int) -> int:
            self.added.append(a)
            return a + 1

        kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        http = httpx2.AsyncClient if asynchronous else httpx2.Client
        session = http(transport=httpx2.MockTransport(self.handle))
        client = kind(
            api_key="none", base_url=wire.URL, http_client=session, default_headers=headers
        )
        tools = [tool(add, requires_confirmation=asks)]
        return Agent("anthropic/m", tools=tools, client=client, **options)

    def handle(self, request):
        body = json.loads(request.content)
        self.bodies.append(body)
        self.headers.append(request.headers)
        response = self.answer(body, request.headers.get("anthropic-beta", ""))
        self.statuses.append(response.status_code)
        return response

    def answer(self, body, betas):
        seal = hashlib.sha256(str(body.get("system")).encode()).hexdigest()
        turns = [each for each in body["messages"] if each["role"] == "assistant"]
        is_stale = any(turn["content"][0]["signature"] != seal for turn in turns)
        drops = BETA in betas.split(",") and body["thinking"]["block_binding"] == DROP
        if is_stale and not (drops and self.can_drop):
            error = {"message": "messages.1: The block is bound to a different conversation."}
            return httpx2.Response(400, json={"type": "error", "error": error})
        if len(turns) == 3:
            whole = streams.response("anthropic", text="Done.")
        else:
            whole = streams.response("anthropic", [("add", {"a": len(turns)}, f"c{len(turns)}")])
            whole["content"][0]["signature"] = seal
        if not body.get("stream"):
            return httpx2.Response(200, json=whole)
        text = wire.stream_text("anthropic", streams.chunks("anthropic", whole))
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})


def hurry(step):
    return step.replace(system_prompt="Hurry.") if len(step.messages) > 1 else None


@pytest.fixture(params=["run", "arun"])
def run(request):
    def run(agent, **options):
        if request.param == "run":
            return agent.run("Go.", **options)
        return asyncio.run(agent.arun("Go.", **options))

    return run


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("on_text", [None, len])
def test_a_stale_block_costs_one_retry_in_a_run_and_no_call_runs_twice(run, asynchronous, on_text):
    claude = Claude()
    agent = claude.agent(asynchronous=asynchronous, prepare=hurry)
    assert run(agent, on_text=on_text).text == "Done."
    assert claude.statuses == [200, 400, 200, 200, 200]
    assert claude.added == [0, 1, 2]


def test_the_next_run_asks_for_nothing_until_it_is_refused():
    claude = Claude()
    agent = claude.agent(prepare=hurry)
    agent.run("Go.")
    agent.run("Go.")
    assert "thinking" not in claude.bodies[5]
    assert "anthropic-beta" not in claude.headers[5]


def test_a_stored_run_is_not_refused_again():
    claude = Claude()
    agent = claude.agent(prepare=hurry, asks=True)
    run = agent.run("Go.", pause=True)
    while run.pending:
        run = agent.resume(Pending.from_json(run.pending.to_json()), [True])
    assert claude.statuses == [200, 400, 200, 200, 200]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_second_refusal_propagates(run, asynchronous):
    claude = Claude(can_drop=False)
    with pytest.raises(anthropic.BadRequestError):
        run(claude.agent(asynchronous=asynchronous, prepare=hurry))
    assert claude.statuses == [200, 400, 400]


@pytest.mark.parametrize(
    "thinking",
    [
        {"type": "disabled"},
        {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}},
    ],
)
def test_settings_that_allow_no_dropping_get_no_retry(thinking):
    claude = Claude()
    with pytest.raises(anthropic.BadRequestError):
        claude.agent(prepare=hurry, settings={"thinking": thinking}).run("Go.")
    assert claude.statuses == [200, 400]


SHOWN = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"thinking": SHOWN, "extra_headers": {"Anthropic-Beta": "own"}}, None),
        ({"extra_body": {"thinking": SHOWN}}, {"anthropic-beta": "own"}),
    ],
)
def test_the_retry_keeps_the_users_thinking_and_betas(settings, headers):
    claude, before = Claude(), json.dumps(settings)
    claude.agent(prepare=hurry, settings=settings, headers=headers).run("Go.")
    assert claude.bodies[-1]["thinking"] == SHOWN | {"block_binding": DROP}
    assert claude.headers[-1]["anthropic-beta"] == f"own,{BETA}"
    assert json.dumps(settings) == before


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("settings", "max_tokens", "is_streamed"),
    [
        ({}, 16_384, False),
        ({"thinking": anthropic.omit}, 16_384, False),
        ({"thinking": {"type": "enabled", "budget_tokens": 10_000}}, 16_384, False),
        ({"thinking": {"type": "enabled", "budget_tokens": 30_000}}, 34_096, True),
        ({"max_tokens": 100}, 100, False),
        ({"max_tokens": 64_000}, 64_000, True),
    ],
)
def test_max_tokens_leaves_room_and_may_be_large(
    run, asynchronous, settings, max_tokens, is_streamed
):
    claude = Claude()
    done = run(claude.agent(asynchronous=asynchronous, settings=settings, prepare=hurry))
    assert done.text == "Done."
    assert done.usage.output_tokens == 4 * 7
    assert {body["max_tokens"] for body in claude.bodies} == {max_tokens}
    assert {body.get("stream", False) for body in claude.bodies} == {is_streamed}


def thought(text, signature=None, **more):
    signed = {"signature": signature} if signature else {}
    return {"type": "thinking", "thinking": text, **signed, **more}


HIDDEN = {"type": "redacted_thinking", "data": "x"}


@pytest.mark.parametrize(
    ("pieces", "blocks"),
    [
        ([thought("A"), thought("b."), thought("", "S")], [thought("Ab.", "S")]),
        ([thought("A"), thought("b."), thought("Ab.", "S")], [thought("Ab.", "S")]),
        ([thought("A"), thought("A"), thought("b.", "S")], [thought("AAb.", "S")]),
        ([thought("", "S"), thought("", "T")], [thought("", "S"), thought("", "T")]),
        (
            [thought("A", index=0), thought("B", index=1), thought("", "S", index=1)],
            [thought("A", index=0), thought("B", "S", index=1)],
        ),
        (
            [thought("A"), thought("", "S"), HIDDEN, HIDDEN, thought("B"), thought("", "T")],
            [thought("A", "S"), HIDDEN, HIDDEN, thought("B", "T")],
        ),
    ],
)
def test_thinking_that_a_gateway_streams_in_pieces_is_echoed_whole(pieces, blocks):
    deltas = [{"thinking_blocks": [piece]} for piece in pieces]
    chunks = [streams.chat_chunk(each | {"provider_specific_fields": each}) for each in deltas]
    chunks.append(streams.chat_chunk({"content": "Hi."}, "stop"))
    (echo,) = ToolRegistry().respond(chunks, "openai").messages
    assert echo["thinking_blocks"] == blocks
    assert not echo["provider_specific_fields"]
