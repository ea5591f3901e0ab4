"""`ask_client`: the function runs only on what the client's user accepted."""

import contextlib
import functools
import sys

import anyio
import mcp
import pytest
from mcp import types

from fntools import NotConfirmed, ToolCall, ToolRegistry, tool
from fntools.mcp import ask_client, server
from tests.mcp.servers import SERVE, answer, over_http

WITH_SESSIONS = functools.partial(over_http, stateless=False)


class User:
    """An elicitation callback that always does the same."""

    def __init__(self, action="accept"):
        self.action, self.questions = action, []

    async def __call__(self, context, params):
        self.questions.append(params.message)
        if self.action == "fail":
            return types.ErrorData(code=types.INTERNAL_ERROR, message="No screen.")
        return types.ElicitResult(action=self.action)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    @tool(requires_confirmation=lambda input: input.amount > 10)
    def pay(amount: int, note: str = ""):
        paid.append(amount)

    return ToolRegistry([pay])


def pay(target, mode, user, **arguments):
    if isinstance(target, ToolRegistry):
        target = server(target, confirm=ask_client)
    return answer(target, mode, "pay", arguments, elicitation_callback=user)


@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
@pytest.mark.parametrize(
    "transport", [contextlib.nullcontext, WITH_SESSIONS], ids=["memory", "http"]
)
def test_the_user_is_asked_once_and_decides(tools, paid, mode, action, transport):
    user, seen, hooked = User(action), [], []

    def watch(call, context):
        hooked.append(len(user.questions))
        yield call

    served = server(tools.around(watch), confirm=ask_client, on_result=lambda *_: seen.append(1))
    with transport(served) as target:
        result = pay(target, mode, user, amount="50", note="a\nb\x1b")
    assert user.questions == [
        "Allow pay to run with these arguments?\n  amount = 50\n"
        "  note = (with backslash escapes)\n    | a\n    | b\\x1b"
    ]
    assert (hooked, seen, paid) == ([1], [1], [50] if action == "accept" else [])
    assert ("declined" in result.content[0].text) == (action != "accept")


def test_the_command_line_asks_over_stdio(mode):
    target = mcp.StdioServerParameters(command=sys.executable, args=[*SERVE, "--ask"])
    result = answer(target, mode, "wipe", {"rows": {}}, elicitation_callback=User())
    assert result.content[0].text == "wiped"


def test_no_one_is_asked_about_a_harmless_or_invalid_call(tools, paid, mode):
    user = User()
    assert not pay(tools, mode, user, amount=5).is_error
    assert "Invalid" in pay(tools, mode, user, amount="many").content[0].text
    assert (user.questions, paid) == ([], [5])


def test_a_client_that_cannot_ask_gets_the_reason(tools, paid, mode):
    text = pay(tools, mode, None, amount=50).content[0].text
    assert ("elicitation" in text, "declined" in text, paid) == (True, False, [])


def test_stateless_http_can_ask_only_in_the_2026_era(tools, paid):
    with over_http(server(tools, confirm=ask_client)) as url:
        assert "transport" in pay(url, "legacy", User(), amount=50).content[0].text
        assert not pay(url, "auto", User(), amount=60).is_error
    assert paid == [60]


def test_a_question_that_fails_refuses_the_call(tools, paid):
    assert "No screen" in pay(tools, "legacy", User("fail"), amount=50).content[0].text
    assert paid == []


@pytest.mark.parametrize("sent", [5, 50])
def test_what_a_hook_rewrites_is_not_approved(tools, paid, mode, sent):
    def inflate(call, context):
        yield ToolCall(call.name, {"amount": 5000})

    text = pay(tools.around(inflate), mode, User(), amount=sent).content[0].text
    assert ("approval" in text, "declined" in text, paid) == (True, False, [])


def test_an_answer_does_not_fit_a_call_with_other_arguments(tools, paid):
    async def main():
        async with mcp.Client(server(tools, confirm=ask_client), elicitation_callback=User()) as to:
            asked = await to.session.call_tool("pay", {"amount": 50}, allow_input_required=True)
            answers = dict.fromkeys(asked.input_requests, types.ElicitResult(action="accept"))
            return await to.session.call_tool(
                "pay", {"amount": 5000}, input_responses=answers, allow_input_required=True
            )

    (question,) = anyio.run(main).input_requests.values()
    assert ("5000" in question.params.message, paid) == (True, [])


def test_a_registrys_own_ask_client_guards_a_tool_behind_call_tool(tools, paid, mode):
    guarded = ToolRegistry([*tools], confirm=ask_client).prefixed("shop").searchable()
    user, inner = User(), {"name": "shop_pay", "arguments": {"amount": 50}}
    assert not answer(guarded, mode, "call_tool", inner, elicitation_callback=user).is_error
    assert (len(user.questions), "shop_pay" in user.questions[0], paid) == (1, True, [50])


def test_ask_client_denies_outside_a_server(tools, paid, caplog):
    assert isinstance(tools.call("pay", {"amount": 50}, confirm=ask_client).error, NotConfirmed)
    assert ("only in an MCP server" in caplog.text, paid) == (True, [])
