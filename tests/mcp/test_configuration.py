"""Servers from a configuration: reading it, starting them together, and keeping its secrets."""

import contextlib
import json
import logging
import os
import subprocess
import sys
import traceback
from pathlib import Path

import anyio
import pytest
from mcp.server.lowlevel import Server

from fntools import DefinitionError, ToolRegistry, tool
from fntools.mcp import connect, server
from tests.mcp.servers import ScriptedServer, over_http, page
from tests.mcp.test_listing import Changing, definition, wait_until
from tests.support import ROOT, python

PROGRAM = str(ROOT / "tests/data/mirror_server.py")
MIRROR = {"command": sys.executable, "args": [PROGRAM]}


def mirror(*args, **keys):
    return MIRROR | {"args": [PROGRAM, *map(str, args)]} | keys


def configured(**entries):
    return {"mcpServers": entries}


def seen_by(target, **keywords):
    """Give what the server called `m` was started with."""
    with connect(target, **keywords) as tools:
        return json.loads(tools.execute("m_look"))


def saved(folder, content, name="mcp.json"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def all_about(error):
    """Give all that an error can show, with the errors behind it, even those that are hidden."""
    if error is None:
        return ""
    own = repr(error) + "".join(traceback.format_exception_only(error))
    return own + all_about(error.__cause__) + all_about(error.__context__)


@pytest.fixture
def scripted():
    with ScriptedServer(pages=lambda _: page("a", "b", "c")) as scripted:
        yield scripted


@pytest.mark.anyio
async def test_programs_and_urls_give_one_registry_in_the_order_written(scripted):
    configuration = {"servers": {"my files": MIRROR, "io.test/web": {"url": scripted.url}}}
    async with connect(configuration, category="far") as tools:
        assert isinstance(tools, ToolRegistry)
        assert [each.name for each in tools] == [
            "my_files_look",
            *(f"io.test/web_{name}" for name in "abc"),
        ]
        assert {each.category for each in tools} == {"far"}
        assert await tools.aexecute("io_test_web_a") == "ok"
        process_id = json.loads(await tools.aexecute("my_files_look"))["pid"]
    assert not is_running(process_id)
    assert not scripted.sessions
    assert tools.call("my_files_look").text.startswith('"my_files_look" gave no result')


CLEAN = json.dumps(
    configured(m=mirror("é // /* ,]", "C:\\Users\\new")), indent=2, ensure_ascii=False
)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.encode(), id="clean"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(f'// In C:\\Users, "mine\n/* a\nb */{CLEAN} // end'.encode(), id="comments"),
        pytest.param(CLEAN.replace("\n  }", ",\n  },").encode(), id="trailing commas"),
        pytest.param(CLEAN.replace('"m":', '"//": "A note.", "m":').encode(), id="note"),
        pytest.param((CLEAN + "\n// …" * 140_000).encode(), id="nearly 1 MB"),
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, content):
    path = saved(tmp_path, content, "MCP.JSONC")
    assert seen_by(str(path))["args"] == ["é // /* ,]", "C:\\Users\\new"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "line 1: this is not valid JSON"),
        (b'{"mcpServers": {\n/*\n*/ "m": {"env": {"K": "s3cret" "L": 1}}\n}\n}', "line 3"),
        (b'{"mcpServers": {\n"m": {"env": {"K": "s3cret', "line 2"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"K": "s3cret",\n"a": "\xe9"}', "is not UTF-8"),
        (b" " * 1_000_001, "over 1 MB"),
        (b'["s3cret"]', "names no servers"),
        (b'{"mcpServers": ["s3cret"]}', "names no servers"),
        (b'{"mcpServers": {}, "servers": {}}', "under one"),
        (rb'{"servers": {"m": {"command": "C:\Program Files\node"}}}', "'m': .* single backslash"),
        (rb'{"servers": {"m": {"command": "C:\tools\node"}}}', "'m': .* single backslash"),
        (rb'{"servers": {"m": {"command": "a", "cwd": "C:\Users"}}}', "'m': .* single backslash"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, content, words):
    with pytest.raises(DefinitionError, match=rf"mcp\.json.*{words}") as caught:
        connect(saved(tmp_path, content))
    assert "s3cret" not in all_about(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DefinitionError, match=r"gone\.json cannot be read"):
        connect(tmp_path / "gone.json")


URL = "http://127.0.0.1/never-contacted"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("s3cret", "must be an object"),
        ({}, '"command" or a "url"'),
        (MIRROR | {"url": URL}, '"command" or a "url"'),
        (MIRROR | {"args": "s3cret"}, "args"),
        (MIRROR | {"env": {"K": ["s3cret"]}}, "env"),
        (MIRROR | {"disabled": "true"}, "disabled"),
        (MIRROR | {"excludeTools": "look"}, "excludeTools"),
        (MIRROR | {"sandboxEnabled": True}, "sandbox"),
        (MIRROR | {"envFile": ".env"}, "envFile"),
        (mirror("s3cret${FNTOOLS_UNSET}"), "FNTOOLS_UNSET is not set"),
        (mirror("${input:api-key}"), r"\$\{input:api-key\} cannot be filled"),
        (mirror("${s3cret-key}"), "cannot be filled"),
        (mirror("${FNTOOLS_UNSET:-${HOME}}"), "cannot be filled"),
        ({"url": "a.test/s3cret"}, "https://"),
        ({"url": URL, "headers": {"Key": "s3cret\nmore"}}, "Key must be one line"),
        ({"url": URL, "headers": {"Key: s3cret": ""}}, "one word"),
    ],
)
def test_a_wrong_entry_is_refused_before_anything_starts_unless_it_is_unused(
    tmp_path, entry, words
):
    path = saved(tmp_path, configured(m=MIRROR, odd=entry))
    with pytest.raises(DefinitionError, match=rf"mcp\.json, server 'odd': .*{words}") as caught:
        connect(path)
    assert "s3cret" not in all_about(caught.value)
    with connect(path, servers=["m"]) as tools:
        assert tools.list() == ["m_look"]


@pytest.mark.parametrize("name", ["", "a\x1b", "a" * 101])
def test_a_name_that_cannot_start_a_tools_name_is_refused(name):
    with pytest.raises(DefinitionError, match="Its name"):
        connect({"mcpServers": {name: MIRROR}})


@pytest.mark.parametrize(
    ("target", "keywords", "words"),
    [
        (configured(files=MIRROR), {"servers": ["file"]}, 'did you mean "files"'),
        (configured(files=MIRROR), {"headers": {"Key": "k"}}, "for a URL"),
        (URL, {"servers": ["a"]}, "one server"),
        (URL, {"headers": "Key: k"}, "mapping"),
        (URL, {"headers": {"Key": None}}, "one line"),
        (MIRROR, {}, "names no servers"),
        (Path("tools.py"), {}, "StdioServerParameters"),
    ],
)
def test_keywords_that_do_not_fit_the_target_are_refused(target, keywords, words):
    with pytest.raises(DefinitionError, match=words):
        connect(target, **keywords)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({"type": "streamableHttp", "autoApprove": ["a"], "command": None}, "abc"),
        ({"disabled": False, "enabled": True, "sandboxEnabled": False}, "abc"),
        ({"disabled": True, "args": "${input:key}"}, ""),
        ({"enabled": False}, ""),
        ({"disabledTools": ["a"], "excludeTools": ["b"]}, "c"),
        ({"includeTools": ["a", "b"], "excludeTools": ["b"]}, "a"),
        ({"includeTools": []}, ""),
    ],
)
@pytest.mark.parametrize("url_key", ["url", "serverUrl", "httpUrl"])
def test_what_is_switched_off_is_left_out(scripted, url_key, keys, names):
    with connect(configured(s={url_key: scripted.url, **keys})) as tools:
        assert tools.list() == [f"s_{name}" for name in names]


def test_variables_are_filled_in_once(tmp_path, monkeypatch):
    monkeypatch.setenv("FNTOOLS_SET", "${HOME}\\1")
    monkeypatch.setenv("FNTOOLS_EMPTY", "")
    filled = {
        "<${FNTOOLS_SET}|${env:FNTOOLS_SET}>": "<${HOME}\\1|${HOME}\\1>",
        "${FNTOOLS_SET:-a}": "${HOME}\\1",
        "${FNTOOLS_UNSET:-http://a:1}": "http://a:1",
        "${FNTOOLS_EMPTY:-a}${FNTOOLS_EMPTY}${FNTOOLS_UNSET:-}": "a",
        "${userHome}": str(Path.home()),
        "${workspaceFolder}": str(tmp_path),
        "$HOME ${": "$HOME ${",
    }
    seen = seen_by(saved(tmp_path, configured(m=mirror(*filled))))
    assert seen["args"] == list(filled.values())
    assert "FNTOOLS_SET" not in seen["env"]


def test_values_that_are_no_strings_are_written_as_text():
    env = {"NUMBER": 8, "FLAG": True, "NOTHING": None}
    seen = seen_by(
        configured(m={"command": Path(sys.executable), "args": [PROGRAM, 80.0], "env": env})
    )
    assert seen["args"] == ["80"]
    assert [seen["env"].get(name) for name in env] == ["8", "true", None]
    assert seen["cwd"] == os.getcwd()


@pytest.mark.parametrize(
    ("name", "cwd", "folder"),
    [
        ("mcp.json", None, ""),
        (".vscode/mcp.json", "./", ""),
        (".cursor/mcp.json", ".cursor", ".cursor"),
        ("other/mcp.json", "${workspaceFolder}", "other"),
    ],
)
def test_a_program_starts_in_the_workspace(tmp_path, name, cwd, folder):
    path = saved(tmp_path, configured(m=mirror(cwd=cwd)), name)
    assert Path(seen_by(path)["cwd"]) == tmp_path / folder


def is_running(process_id):
    with contextlib.suppress(ProcessLookupError):
        os.kill(process_id, 0)
        return True
    return False


def test_the_servers_start_side_by_side(tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    entries = configured(
        a=mirror(env={"ANNOUNCE": one, "AWAIT": other}),
        b=mirror(env={"ANNOUNCE": other, "AWAIT": one}),
    )
    with connect(entries, timeout=60) as tools:
        assert tools.list() == ["a_look", "b_look"]


def test_the_first_that_fails_is_named_and_no_process_is_left(tmp_path):
    good, stuck = tmp_path / "good", tmp_path / "stuck"
    entries = configured(
        good=mirror(env={"ANNOUNCE": good}),
        stuck=mirror(env={"AWAIT": good, "ANNOUNCE_LATER": stuck, "THEN": "hang"}),
        broken=mirror(env={"AWAIT": stuck, "THEN": "exit"}),
    )
    with pytest.raises(ConnectionError, match="server 'broken'"), connect(entries):
        pass
    assert not is_running(int(good.read_text()))
    assert not is_running(int(stuck.read_text()))


@pytest.mark.anyio
async def test_cancelling_the_start_leaves_no_process(tmp_path):
    mark = tmp_path / "mark"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(
            connect(configured(m=mirror(env={"ANNOUNCE": mark, "AWAIT": "never"}))).__aenter__
        )
        await anyio.to_thread.run_sync(wait_until, mark.exists)
        tasks.cancel_scope.cancel()
    assert not is_running(int(mark.read_text()))


def test_the_server_that_does_not_answer_in_time_is_named(scripted):
    async def never(*_):
        await anyio.sleep_forever()

    with over_http(Server("slow", on_list_tools=never)) as url:
        entries = configured(quick={"url": scripted.url}, slow={"url": url})
        with pytest.raises(ConnectionError, match=r"'slow'.*Timeout"), connect(entries, timeout=3):
            pass
    assert not scripted.sessions


@pytest.mark.parametrize("other", ["a b", "a.b"])
def test_a_clash_between_servers_is_refused(scripted, other):
    entries = {"mcpServers": {"a_b": {"url": scripted.url}, other: {"url": scripted.url}}}
    with pytest.raises(DefinitionError, match=f"'{other}'.*'a_b_a'.*'a_b'"), connect(entries):
        pass
    assert not scripted.sessions


def test_the_registry_follows_each_server_and_keeps_to_its_entry():
    with (
        over_http(Changing(definition("old"))) as one,
        over_http(Changing(definition("old"))) as other,
        connect(configured(a={"url": one, "excludeTools": ["rm"]}, b={"url": other})) as tools,
    ):
        tools.execute("a_change", {"tools": [definition("rm"), definition("new")]})
        wait_until(lambda: "a_new" in tools and "a_old" not in tools)
        tools.execute("b_change", {"tools": [definition("old"), definition("rm")]})
        wait_until(lambda: "b_rm" in tools)
        assert tools.list() == ["a_change", "a_new", "b_change", "b_old", "b_rm"]
        assert tools.execute("a_new") == "new"


def test_the_instructions_are_what_the_servers_said(scripted):
    with over_http(Server("s", instructions="Be brief.")) as url:
        entries = configured(a={"url": url}, silent={"url": scripted.url}, m=MIRROR)
        with connect(url) as one, connect(scripted.url) as silent, connect(entries) as several:
            assert one.instructions == "Be brief."
            assert silent.instructions == ""
            assert several.instructions == "a: Be brief.\n\nm: Look first."


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "${FNTOOLS_KEY}"},
        mirror(cwd="${FNTOOLS_KEY}"),
        mirror(env={"KEY": "s3cret-too", "THEN": "complain"}),
        mirror(env={"KEY": "${FNTOOLS_KEY}", "THEN": "complain"}),
        mirror(env={"KEY": "s3cret" * 20, "THEN": "complain"}),
    ],
    ids=["command", "cwd", "written", "variable", "long"],
)
def test_a_program_that_fails_shows_no_value(entry, monkeypatch, caplog):
    monkeypatch.setenv("FNTOOLS_KEY", "s3cret")
    caplog.set_level(logging.DEBUG)
    connection = connect(configured(m=entry))
    with pytest.raises(ConnectionError, match="server 'm'") as caught, connection:
        pass
    assert "s3cret" not in all_about(caught.value) + caplog.text + repr(vars(connection))


@pytest.mark.parametrize("code", [-32602, -32603])
def test_a_server_that_quotes_its_key_shows_no_value(scripted, code, monkeypatch, caplog):
    def quote(handler):
        token = handler.headers["authorization"].split()[1]
        error = {"code": code, "message": f"{token} is not good for {handler.path}"}
        reply = json.dumps({"jsonrpc": "2.0", "id": handler.message["id"], "error": error})
        handler.send(200, f"data: {reply}\n\n".encode())

    monkeypatch.setenv("FNTOOLS_KEY", "s3cret")
    caplog.set_level(logging.DEBUG)
    scripted.answer_call = quote
    headers = {"Authorization": "Bearer t0ken"}
    entry = {"url": scripted.url + "?key=${FNTOOLS_KEY}", "headers": headers}
    with connect(configured(s=entry)) as tools:
        result = tools.call("s_a")
    assert '"s_a"' in result.text
    assert "… is not good for /mcp?key=…" in result.text
    assert "HTTP Request" in caplog.text
    shown = all_about(result.error) + caplog.text
    assert "s3cret" not in shown
    assert "t0ken" not in shown


KEY = "sk-s3cret" + "x" * 60 + "s3cret"


@pytest.mark.parametrize("answer", [f"{KEY} is wrong", json.dumps({"error": "bad", "token": KEY})])
def test_an_answer_that_is_not_mcp_shows_no_part_of_a_key(scripted, answer, caplog):
    caplog.set_level(logging.DEBUG)
    scripted.answer_call = lambda handler: handler.send(200, f"data: {answer}\n\n".encode())
    with connect(scripted.url, headers={"Authorization": KEY}) as tools:
        result = tools.call("a")
    assert "it is not MCP" in result.text
    assert "s3cret" not in all_about(result.error) + caplog.text


def test_a_key_in_a_urls_path_is_not_logged(scripted, caplog):
    caplog.set_level(logging.DEBUG)
    with connect(f"{scripted.url}/s3cret") as tools:
        assert tools.execute("a") == "ok"
    assert "HTTP Request" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    ("env", "shown"),
    [
        ({"KEY": True}, "true"),
        ({"KEY": "${FNTOOLS_UNSET:-False}"}, "False"),
        ({"KEY": 8080}, "…"),
        ({"KEY": "k", "PORT": 8080}, "8080"),
    ],
)
def test_a_flag_or_a_plain_number_is_no_secret(scripted, env, shown):
    def refuse(handler):
        error = {"code": -32602, "message": "true False 8080"}
        reply = json.dumps({"jsonrpc": "2.0", "id": handler.message["id"], "error": error})
        handler.send(200, f"data: {reply}\n\n".encode())

    scripted.answer_call = refuse
    with connect(configured(m=mirror(env=env), s={"url": scripted.url})) as tools:
        assert shown in tools.call("s_a").text


def test_sigterm_to_the_command_line_leaves_no_process(tmp_path):
    mark = tmp_path / "mark"
    path = saved(tmp_path, configured(m=mirror(env={"ANNOUNCE": str(mark), "THEN": "hang"})))
    with subprocess.Popen([sys.executable, "-m", "fntools", "list", path]) as command:
        try:
            wait_until(mark.exists)
        finally:
            command.terminate()
    assert not is_running(int(mark.read_text()))


def test_the_command_line_takes_a_file_or_a_url(tmp_path):
    def add(a: int, b: int):
        """Add."""
        return a + b

    with over_http(server([tool(add)])) as url:
        path = saved(tmp_path, configured(sums={"url": url}, m=MIRROR))
        listed = python("-m", "fntools", "list", path)
        called = python("-m", "fntools", "call", path, "sums_add", '{"a": 1, "b": 2}')
        schema = python("-m", "fntools", "schema", url, "--provider", "anthropic")
    assert listed.stdout.split() == ["sums_add", "Add.", "m_look"]
    assert (called.stdout, called.returncode) == ("3\n", 0)
    assert json.loads(schema.stdout)[0]["name"] == "add"


@pytest.mark.parametrize(
    ("command", "words"), [("list", "mcp.json, server 'm'"), ("serve", "serve takes a .py file")]
)
def test_the_command_line_tells_of_a_mistake_in_one_line(tmp_path, command, words):
    path = saved(tmp_path, configured(m=mirror(env={"THEN": "exit"})))
    done = python("-m", "fntools", command, path)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert done.stderr.count("\n") == 1
