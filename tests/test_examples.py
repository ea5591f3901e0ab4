"""Every example. Providers are a server on loopback."""

import re

import pytest

from fntools import Agent, Usage, tool
from tests.loopback import add_then_answer, serving
from tests.support import ROOT, python


@pytest.fixture(scope="module")
def environment():
    with serving(add_then_answer) as variables:
        yield variables


class ScriptedExamples:
    """Runs examples in one folder, against a provider that plays `turns` and keeps `requests`."""

    def __init__(self, folder):
        self.folder, self.turns, self.requests, self.environment = folder, [], [], None

    def next_turn(self, body):
        self.requests.append(body)
        return self.turns.pop(0)

    def run(self, name, *args, input=""):
        path = ROOT / "examples" / name
        return python(path, *args, env=self.environment, input=input, cwd=self.folder)


@pytest.fixture
def scripted(tmp_path):
    examples = ScriptedExamples(tmp_path)
    with serving(examples.next_turn) as examples.environment:
        yield examples


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_loopback_provider_streams_with_usage(provider, environment, monkeypatch):
    for name in (f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_KEY"):
        monkeypatch.setenv(name, environment[name])
    pieces = []
    add = tool(lambda a, b: a + b, name="add")
    run = Agent(f"{provider}/m", tools=[add]).run("Go.", on_text=pieces.append)
    assert pieces == ["It ", "is ", "5."]
    assert (run.results[0].value, run.usage) == (5, Usage(60, 14, 40))


OUTPUTS = {
    "demo.py": ["cut off", "SCRIPTED", "repaired", 'did you mean "dry_run"', "Would book"],
    "own_loop.py": ["add: 5.0\nIt is 5."],
    "quick_agent.py": ["add: 5.0\nIt is 5."],
    "local_server.py": ["5.0\nIt is 5."],
    "data_assistant.py": [
        '{"id":2,"product":"teapot","status":"open"}]',
        "There is no product 'kettles'.",
        "price (cached): 29.5",
        "Cancelled.",
    ],
    "streaming_chat.py": ["> [add: 5.0]\nIt is 5.\n> "],
    "mcp_client.py": ["['demo_add', 'demo_days_between']\n59"],
    "tool_file/load.py": ["hello hello\nOne two [...]"],
    **{
        f"frameworks/with_{host}.py": ["Refunded order 7 to Ann."]
        for host in ("langchain", "pydantic_ai", "openai_agents", "llm")
    },
}


def test_no_example_is_left_out():
    found = {
        path.relative_to(ROOT / "examples").as_posix() for path in (ROOT / "examples").rglob("*.py")
    }
    # Tested below, in providers/text/test_local_model.py, and in test_web_backend.py.
    with_own_tests = {"extraction.py", "local_model.py", "web_backend.py"}
    imported = {"tools.py", "tool_file/echo.py", "web_model.py"}
    assert found == {*OUTPUTS, *with_own_tests, *imported}


@pytest.mark.parametrize("name", OUTPUTS)
def test_example(name, environment, tmp_path):
    args = [environment["OPENAI_BASE_URL"]] if name == "local_server.py" else []
    done = python(ROOT / "examples" / name, *args, env=environment, input="y\n", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(words in done.stdout for words in OUTPUTS[name]), done.stdout


@pytest.mark.parametrize("model", ["anthropic/m", "openai/m"])
def test_the_chat_streams_keeps_its_history_and_prints_no_control_character(scripted, model):
    scripted.turns += [
        {"calls": [("\x1b[2J", {}, "c1")]},
        {"text": "Oh\x1b[2J\x9b1m\x1b]0;title\x07\r\x08\n\tend"},
        {"text": "Well", "cut_off": True},
    ]
    done = scripted.run("streaming_chat.py", model, input="First.\n\nSecond.\n")
    assert done.returncode == 0, done.stderr
    assert "Oh?[2J?1m?]0;title???\n\tend\n" in done.stdout
    assert "Well\n[stopped: " in done.stdout
    assert re.sub("[\n\t]", "", done.stdout).isprintable()
    assert [each["stream"] for each in scripted.requests] == [True] * 3
    assert re.search("First.*Oh.*Second", str(scripted.requests[-1]["messages"]))


def test_the_extraction_ends_at_the_first_valid_call_and_sums_the_usage(scripted):
    invoice = {"vendor": "Acme Ltd", "total": 1250.5, "currency": "EUR", "due": "2030-03-01"}
    scripted.turns += [
        {"calls": [("answer", invoice | {"due": "soon"}, "c1")]},
        {"calls": [("answer", invoice, "c2")]},
    ]
    done = scripted.run("extraction.py")
    assert done.stdout.splitlines() == [
        "Tokens: 60 in, 14 out",
        "Invoice(vendor='Acme Ltd', total=1250.5, currency='EUR', due=datetime.date(2030, 3, 1))",
        "It is due on a Friday.",
    ], done.stderr
    assert len(scripted.requests) == 2


def test_the_extraction_asks_again_if_the_model_only_talks(scripted):
    invoice = {"vendor": "Acme Ltd", "total": 1, "currency": "EUR", "due": "2030-03-01"}
    scripted.turns += [{"text": "Which invoice?"}, {"calls": [("answer", invoice, "c1")]}]
    done = scripted.run("extraction.py")
    assert done.stdout.endswith("It is due on a Friday.\n"), done.stderr
