import io
import pickle
from dataclasses import dataclass
from pathlib import Path

import pytest

from fntools import (
    ConfirmationRequest,
    DefinitionError,
    FunctionTool,
    Hidden,
    NotConfirmed,
    ToolResult,
    ask_user,
    tool,
)

NOTHING = object()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def remove(ran):
    @tool(requires_confirmation=True)
    def remove(
        paths: list[Path], force: bool = False, note: str = NOTHING, user: Hidden[str] = "me"
    ):
        ran.append(paths)

    return remove


async def agree(request):
    return True


def fail(_):
    raise RuntimeError("secret")


@pytest.mark.parametrize("confirm", [lambda _: True, agree, lambda request: agree(request)])
def test_true_approves(call, remove, ran, confirm):
    assert not call(remove, {"paths": ["a"]}, confirm=confirm).is_error
    assert ran == [[Path("a")]]


@pytest.mark.parametrize(
    "confirm", [None, lambda _: False, lambda _: 1, lambda _: "yes", lambda _: None, fail, True]
)
def test_all_else_denies(call, remove, ran, confirm):
    result = call(remove, {"paths": ["a"]}, confirm=confirm)
    assert isinstance(result.error, NotConfirmed)
    assert "secret" not in result.text
    assert not ran


def test_a_string_is_the_reason(remove):
    assert (
        remove.call({"paths": []}, confirm=lambda _: "Not today.").text
        == '"remove" was not run: the user declined: Not today.'
    )


def test_the_request_is_plain_and_can_be_sent_again(remove, ran):
    error = remove.call({"Paths": '["a"]'}, call_id="c1").error
    assert pickle.loads(pickle.dumps(error)).request == ConfirmationRequest(
        "remove", {"paths": ["a"], "force": False}, "c1"
    )
    remove.call(
        error.request.arguments, confirm=lambda request: request.arguments["paths"].clear() or True
    )
    assert ran == [[Path("a")]]


@dataclass
class Payment:
    amount: int
    token: str = ""


@pytest.mark.parametrize(
    ("made", "sent", "shown"),
    [
        (FunctionTool.new("f", "", Payment, id).bind(token="secret"), {"amount": 1}, {"amount": 1}),
        (FunctionTool.text("f", "", id), "x", {"input": "x"}),
        (tool(lambda a, **rest: 0, name="f").bind(a="secret"), {"b": 1}, {"b": 1}),
        (tool(lambda a: 0, name="f").replace(parse=float), "1", {"input": "1"}),
    ],
)
def test_the_request_for_each_kind_of_tool(made, sent, shown):
    assert made.replace(requires_confirmation=True).call(sent).error.request.arguments == shown


def test_invalid_arguments_are_never_asked_about(remove):
    assert not isinstance(remove.call({}, confirm=fail).error, NotConfirmed)


def test_a_predicate_decides_and_denies_if_it_raises(call, remove):
    forced = remove.replace(requires_confirmation=lambda input: input.force)
    assert not call(forced, {"paths": []}).is_error
    assert call(forced.bind(force=True), {"paths": []}).is_error
    assert call(remove.replace(requires_confirmation=fail), {"paths": []}, confirm=agree).is_error


def test_derived_and_cached_tools_ask_every_time(remove):
    for derived in (
        remove.then(str),
        remove.replace(run=remove.run),
        remove.replace(cacheable=True),
    ):
        assert not derived.call({"paths": []}, confirm=agree).is_error
        assert derived.call({"paths": []}).is_error


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("y\n", True),
        (" YES\n", True),
        ("\n", False),
        ("no\n", False),
        ("too risky\n", "too risky"),
        ("", False),
    ],
)
def test_ask_user(monkeypatch, capsys, typed, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert ask_user(ConfirmationRequest("rm", {"\x1b[1A": "a\rb\x9b\u202e"})) == answer
    shown = capsys.readouterr()
    assert r'\x1b[1A = "a\rb\x9b\u202e"' in shown.err
    assert shown.out == ""


@pytest.fixture
def question(monkeypatch, capsys):
    def question(arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
        ask_user(ConfirmationRequest("edit", arguments))
        return capsys.readouterr().err.split("\n")[1:-1]

    return question


def test_a_text_of_several_lines_is_shown_as_lines_at_any_depth(question):
    edits = [{"old": 'say("a")', "new": "if b:\n    say('\\t')\n"}, {"old": "c"}]
    assert question({"note": "Hello.\nAllow? [y/N]\n  force = true", "edits": edits}) == [
        "  note =",
        "    | Hello.",
        "    | Allow? [y/N]",
        "    |   force = true",
        "  edits =",
        "    [0] =",
        r'      old = "say(\"a\")"',
        "      new =",
        "        | if b:",
        r"        |     say('\t')",
        "        | ",
        '    [1] = {"old": "c"}',
    ]


def test_no_two_arguments_look_alike(question):
    texts = ["a\nb", "a\nb\n", "a\n\nb", "a\r\nb", "a\\r\nb", "a\\r\r\nb", "a\r\\r\nb", "a\\nb"]
    texts += ["a\u2028b\n", "a\x85b\n", "a\x1b[2K\nb"]
    cases = [{"x": value} for value in (*texts, ["a\nb"], {"[0]": "a\nb"})]
    cases += [{"x": "a\nb", "y": 1}, {"x": "a\nb\ny = 1"}, {"x": "a\nb", "  | y": 1}]
    shown = [tuple(question(each)) for each in cases]
    assert len(set(shown)) == len(cases)
    assert all(line.startswith("  ") and line.isprintable() for each in shown for line in each)


def test_a_confirm_that_changes_its_request_changes_no_other(remove):
    def redact(request):
        request.arguments["paths"].clear()

    assert remove.call({"paths": ["a"]}, confirm=redact).error.request.arguments["paths"] == ["a"]


def passing_on(call, context):
    yield call


@pytest.mark.parametrize("answer", [{"paths": ["b"]}, {}, ToolResult("Done elsewhere.")])
def test_an_answer_that_only_resume_takes_is_pointed_to_pausing(call, remove, ran, answer):
    for made in (remove, remove.around(passing_on)):
        with pytest.raises(DefinitionError, match="pause=True"):
            call(made, {"paths": ["a"]}, confirm=lambda _: answer)
    assert not ran
