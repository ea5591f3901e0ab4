"""Every example, and every Python block of the docs. Providers are a server on loopback."""

import http.server
import json
import os
import re
import threading

import pytest

from fntools import Agent, Usage, tool
from tests.providers import streams, wire
from tests.support import ROOT, python


def server_sent_events(provider, whole):
    text = wire.stream_text(provider, streams.chunks(provider, whole))
    return text + "data: [DONE]\n\n" if provider == "openai" else text


class Provider(http.server.BaseHTTPRequestHandler):
    """Calls `add` once, then says "It is 5.". Each response, streamed or not, reports its usage."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        provider = "anthropic" if self.path.endswith("/messages") else "openai"
        if re.search("tool_result|tool_call_id", str(body["messages"])):
            whole = streams.response(provider, text="It is 5.")
        else:
            whole = streams.response(provider, [("add", {"a": 2, "b": 3}, "c1")])
        if body.get("stream"):
            self.reply("text/event-stream", server_sent_events(provider, whole))
        else:
            self.reply("application/json", json.dumps(whole))

    def reply(self, content_type, text):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_): ...


@pytest.fixture(scope="module")
def environment():
    with http.server.HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield os.environ | {
            f"{name}_{key}": value
            for name in ("OPENAI", "ANTHROPIC")
            for key, value in (("BASE_URL", url), ("API_KEY", "none"))
        }
        server.shutdown()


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
        "price (cached): 29.5",
        "Cancelled.",
    ],
    "mcp_client.py": ["['add', 'days_between']\n59"],
    "tool_file/load.py": ["hello hello\nOne two [...]"],
    **{
        f"frameworks/with_{host}.py": ["5"]
        for host in ("langchain", "pydantic_ai", "openai_agents", "llm")
    },
}


def test_no_example_is_left_out():
    found = {
        path.relative_to(ROOT / "examples").as_posix() for path in (ROOT / "examples").rglob("*.py")
    }
    assert found == {*OUTPUTS, "tools.py", "tool_file/echo.py"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_example(name, environment, tmp_path):
    args = [environment["OPENAI_BASE_URL"]] if name == "local_server.py" else []
    done = python(ROOT / "examples" / name, *args, env=environment, input="y\n", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(words in done.stdout for words in OUTPUTS[name]), done.stdout


PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_of_a_page_prints_what_it_says(page, environment, tmp_path):
    """A page's blocks run as one script. Each `# >` comment is a line of its output."""
    source = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    (tmp_path / "page.py").write_text(source, "utf-8")
    done = python(tmp_path / "page.py", env=environment, input="", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    printed, promised = done.stdout.splitlines(), re.findall(r"# ?> (.*)", source)
    assert len(printed) == len(promised), done.stdout
    for line, promise in zip(printed, promised, strict=True):
        assert line.startswith(promise[:-1]) if promise.endswith("…") else line == promise
