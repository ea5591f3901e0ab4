import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fntools import __version__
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
    ("args", "input", "stdout", "status", "stderr"),
    [
        (["add", '{"a": 1, "b": "2"}'], "", "3\n", 0, "repaired: b"),
        (["add", "-"], '{"a": 1, "b": 2}', "3\n", 0, "unflushed"),
        (["whoami"], "", "Ann\n", 0, ""),
        (["draw"], "", "A dot.\n", 0, "image/gif"),
        (["add"], "", "", 1, "missing"),
        (["ad"], "", "", 1, 'did you mean "add"'),
        (["fail"], "", "", 1, "no luck (at "),
        (["crash"], "", "", 1, "no luck (at "),
        (["wipe", '{"rows": {}}'], "", "", 1, "declined"),
        (["wipe", '{"rows": {}}'], "y\n", "wiped\n", 0, "Allow?"),
    ],
)
def test_call(args, input, stdout, status, stderr):
    done = cli("call", NOISY, *args, input=input)
    assert (done.stdout, done.returncode) == (stdout, status)
    assert stderr in done.stderr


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
        (["schema", NOISY, "--provider", "x"], "no provider"),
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
