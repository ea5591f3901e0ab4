import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import anyio
import mcp
import pytest

from fntools import __version__, tool
from fntools.mcp import server
from tests.mcp.servers import over_http
from tests.support import ROOT, python

NOISY = "tests/data/noisy.py"


def cli(*args, input="", cwd=ROOT):
    done = python("-m", "fntools", *args, input=input, cwd=cwd)
    assert "Traceback" not in done.stderr
    return done


def test_the_installed_command():
    command = Path(sys.executable).with_name("fntools")
    assert subprocess.check_output([command, "--version"], text=True) == f"fntools {__version__}\n"
    assert "serve" in cli("--help").stdout


@pytest.mark.parametrize(
    ("target", "names"),
    [
        (NOISY, ["whoami", "add", "draw", "fail", "crash", "wipe"]),
        (f"{NOISY}:pair", ["add", "draw"]),
        ("tests.data.noisy:personal", ["whoami"]),
        ("textwrap:dedent", ["dedent"]),
        ("examples/tool_file/tools.toml", ["echo", "shorten"]),
    ],
)
def test_list(target, names):
    assert [line.split()[0] for line in cli("list", target).stdout.splitlines()] == names


def test_schema():
    done = cli("schema", NOISY, "--provider", "anthropic", "--strict")
    assert [each["name"] for each in json.loads(done.stdout) if not each.get("strict")] == ["wipe"]
    assert "warning: Tool 'wipe'" in done.stderr


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 1, "no-description"),
        (["--ignore", "no-description", "--ignore", "same-description"], 0, "No findings in 6"),
        (["--provider", "anthropic", "--strict"], 1, "'wipe' cannot be strict"),
        (["--strict"], 2, "needs a provider"),
        (["--ignore", "everything"], 2, "The codes are"),
    ],
)
def test_check(flags, status, words):
    done = cli("check", NOISY, *flags)
    assert done.returncode == status
    assert words in (done.stderr if status == 2 else done.stdout)


def test_check_on_the_servers_of_a_file_and_on_a_url(tmp_path):
    (tmp_path / "loose.py").write_text("def loose(x): ...\ntools = [loose]")
    entry = {
        "command": sys.executable,
        "args": ["-m", "fntools", "serve", str(tmp_path / "loose.py")],
    }
    entry["env"] = {"PYTHONPATH": str(ROOT)}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
    with over_http(server([tool(lambda x: x, name="a_loose")])) as url:
        for target in (str(tmp_path / "mcp.json"), url):
            done = cli("check", target)
            assert done.returncode == 1
            assert "a_loose  untyped" in done.stdout


@pytest.mark.parametrize(
    ("args", "input", "stdout", "status", "stderr"),
    [
        (["add", '{"a": 1, "b": "2"}'], "", "3\n", 0, "repaired: b"),
        (["add", "-"], '{"a": 1, "b": 2}', "3\n", 0, "unflushed"),
        (["whoami"], "", "Ann\n", 0, ""),
        (["draw"], "", "A dot.\n", 0, "image/gif"),
        (["add"], "", "", 1, "missing"),
        (["ad"], "", "", 1, 'did you mean "add"'),
        (["wipe", '{"rows": {}}'], "", "", 1, "declined"),
        (["wipe", '{"rows": {}}'], "y\n", "wiped\n", 0, "Allow?"),
    ],
)
def test_call(args, input, stdout, status, stderr):
    done = cli("call", NOISY, *args, input=input)
    assert (done.stdout, done.returncode) == (stdout, status)
    assert stderr in done.stderr


@pytest.mark.parametrize("name", ["fail", "crash"], ids=["masked", "raised"])
@pytest.mark.parametrize(
    "set_up", ["", "logging.basicConfig()", "logging.basicConfig(filename='l')"]
)
def test_call_shows_the_whole_exception_once(tmp_path, name, set_up):
    (tmp_path / "some.py").write_text(f"{(ROOT / NOISY).read_text()}import logging\n{set_up}")
    done = python("-m", "fntools", "call", "some.py", name, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("ValueError: no luck") == 1
    assert f"in {name}" in done.stderr


@pytest.mark.parametrize(
    ("token", "flags", "words"),
    [
        ("", [], "not empty"),
        ("t0ken", ["--no-auth"], "Drop one"),
        ("t0ken", ["--origin=*"], "wild"),
    ],
)
def test_serve_refuses_unclear_access_settings(token, flags, words):
    environment = os.environ | {"FNTOOLS_TOKEN": token}
    done = python("-m", "fntools", "serve", NOISY, "--http", *flags, env=environment, cwd=ROOT)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "required"),
        (["list", "gone.py"], "no file"),
        (["list", "gone.toml"], "cannot be read"),
        (["list", "README.md"], "not a .py file"),
        (["list", "gone:x"], "No module"),
        (["list", f"{NOISY}:ad"], 'did you mean "add"'),
        (["list", "math:pi"], "not a tool"),
        (["list", "tests/support.py"], "no tools"),
        (["schema", NOISY, "--provider", "x"], "anthropic"),
        (["serve", f"{NOISY}:whoami"], "hidden parameter"),
        (["serve", NOISY, "--port", "70000"], "65535"),
    ],
)
def test_a_users_mistake(args, words):
    done = cli(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_control_characters_are_escaped_only_on_a_terminal():
    args = ["call", "textwrap:dedent", "dedent", '{"text": "\\u001b[2J"}']
    assert cli(*args).stdout == "\x1b[2J\n"
    reader, writer = os.openpty()
    subprocess.run([sys.executable, "-m", "fntools", *args], stdout=writer, check=True)
    assert os.read(reader, 100).strip() == b"\\x1b[2J"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    ("gathered", "names"),
    [("tools = [safe]", ["safe"]), ("guarded = ToolRegistry([safe])", ["safe", "other"])],
)
def test_a_file_that_gathers_its_tools_keeps_the_bare_ones_back(tmp_path, gathered, names):
    source = """
from fntools import ToolRegistry, tool
rm, other = tool(lambda: 0, name="rm"), tool(lambda: 1, name="other")
safe = rm.replace(name="safe", requires_confirmation=True)
"""
    (tmp_path / "some.py").write_text(source + gathered)
    assert cli("list", tmp_path / "some.py").stdout.split() == names


def test_output_is_utf_8_in_any_locale():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = python(
        "-m", "fntools", "schema", "examples/tool_file/tools.toml", env=environment, cwd=ROOT
    )
    assert "héllo" in str(json.loads(done.stdout))


POLICIES = """
from fntools import Hidden, ToolError, ToolRegistry, report_progress, tool

def count():
    report_progress(1)
    report_progress(2, 3, "rows\\x1b[2J\\nmore")
    return "counted"

async def count_async():
    return count()

def whoami(user: Hidden[str]):
    return f"{user}, secret"

def forbidden():
    print("it ran")

@tool(requires_confirmation=lambda input: input.rows > 1)
def wipe(rows: int):
    print("it ran")
    return "wiped"

def redact(call, context):
    print(f"{call.name} by {context['user']}")
    if call.name == "forbidden":
        raise ToolError("Not for you.")
    result = yield call
    return result.replace(text=result.text.replace("secret", "***"))

tools = ToolRegistry(
    [count, count_async, whoami, forbidden, wipe],
    context={"user": "Ann"},
    on_result=lambda call, result: print(f"observed {result.text}"),
).around(redact)
searchable = tools.searchable()
approving = ToolRegistry([wipe], confirm=lambda request: True)
denying = ToolRegistry([wipe], confirm=lambda request: "Never.")
"""


@pytest.fixture
def policies(tmp_path):
    path = tmp_path / "policies.py"
    path.write_text(POLICIES, "utf-8")
    return path


@pytest.mark.parametrize("name", ["count", "count_async"])
def test_call_shows_each_progress_report_as_a_line_of_stderr(policies, name):
    done = cli("call", policies, name)
    assert done.stdout == "counted\n"
    assert "progress: 1\nprogress: 2/3 rows\\x1b[2J\\nmore\n" in done.stderr


@pytest.mark.parametrize(
    ("attribute", "args"),
    [
        ("", ["whoami"]),
        (":searchable", ["whoami"]),
        (":searchable", ["call_tool", '{"name": "whoami"}']),
    ],
)
def test_call_applies_a_registrys_context_hooks_and_observer(policies, attribute, args):
    done = cli("call", f"{policies}{attribute}", *args)
    assert (done.stdout, done.stderr) == ("Ann, ***\n", "whoami by Ann\nobserved Ann, ***\n")


def test_call_fails_if_a_hook_refuses(policies):
    done = cli("call", policies, "forbidden")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Not for you." in done.stderr and "it ran" not in done.stderr


@pytest.mark.parametrize(
    ("attribute", "arguments", "input", "asks", "refusal"),
    [
        ("tools", '{"rows": 1}', "", False, None),
        ("tools", '{"rows": 2}', "y\n", True, None),
        ("tools", '{"rows": 2}', "n\n", True, "declined"),
        ("tools", '{"rows": 2}', "Too many\n", True, "declined: Too many"),
        ("tools", '{"rows": "many"}', "y\n", False, "rows"),
        ("tools", "-", '{"rows": 2}', False, "approval, which has not been given"),
        ("approving", '{"rows": 2}', "n\n", False, None),
        ("denying", '{"rows": 2}', "y\n", False, "declined: Never."),
    ],
)
def test_call_asks_about_a_guarded_tool_unless_its_registry_decides(
    policies, attribute, arguments, input, asks, refusal
):
    done = cli("call", f"{policies}:{attribute}", "wipe", arguments, input=input)
    assert ("Allow?" in done.stderr, "it ran" in done.stderr) == (asks, refusal is None)
    assert (done.returncode, done.stdout) == ((1, "") if refusal else (0, "wiped\n"))
    assert refusal is None or refusal in done.stderr


@pytest.mark.parametrize(
    ("flags", "action", "words"),
    [
        (["--ask"], "accept", "wiped"),
        (["--ask"], "decline", "declined"),
        ([], "accept", "not run"),
    ],
)
def test_serve_asks_the_clients_user_only_with_the_flag(policies, flags, action, words):
    questions = []

    async def elicit(context, params):
        questions.append(params.message)
        return mcp.types.ElicitResult(action=action, content={} if action == "accept" else None)

    async def call_wipe():
        args = ["-m", "fntools", "serve", str(policies), *flags]
        server = mcp.StdioServerParameters(command=sys.executable, args=args)
        async with mcp.Client(server, elicitation_callback=elicit) as client:
            return await client.call_tool("wipe", {"rows": 2})

    assert words in anyio.run(call_wipe).content[0].text
    assert len(questions) == len(flags)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the source, and a folder with all that is installed except fntools itself."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "fntools", folder / "fntools")
    shutil.copy(ROOT / "examples/tools.py", folder)
    (folder / "libraries").mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "fntools" not in path.name:
            (folder / "libraries" / path.name).symlink_to(path, path.is_dir())
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder / "libraries")}}
    probe = python(
        "-S", "-c", "import importlib.metadata as m; m.version('fntools-llm')", **options
    )
    assert "PackageNotFoundError" in probe.stderr
    return options


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--version"], f"fntools {__version__}"),
        (["--help"], "serve"),
        (["serve", "--help"], "--ask"),
        (["list", "tools.py"], "Add two numbers."),
        (["schema", "tools.py"], '"days_between"'),
        (["call", "tools.py", "add", '{"a": 2, "b": 3}'], "5.0"),
        (["serve", "tools.py"], ""),
    ],
)
def test_the_command_line_works_without_package_metadata(checkout, args, words):
    done = python("-S", "-m", "fntools", *args, input="", **checkout)
    assert (done.returncode, done.stderr) == (0, "")
    assert words in done.stdout
