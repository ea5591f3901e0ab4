"""The command line. Results go to stdout, and all else to stderr."""

import argparse
import contextlib
import io
import json
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence

from fntools import __version__
from fntools._concurrency.waiting import BLOCKING, run_blocking
from fntools._loaders.targets import load_target
from fntools._records import ToolCall
from fntools._registry.registry import ToolRegistry
from fntools._run.confirm import ask_user
from fntools._run.progress import on_progress
from fntools._support.log import log_exception
from fntools._support.text import encodable, printable, shorten
from fntools._tool.settings import Attachment
from fntools.errors import DefinitionError

_LOCAL_TARGET = "a .py file, module:attribute or a .toml file"
_ANY_TARGET = f"{_LOCAL_TARGET}; or an MCP server's URL, or a .json file of MCP servers"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fntools", description="List, inspect, check, call and serve tools."
    )
    parser.add_argument("--version", action="version", version=f"fntools {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, targets: str = _ANY_TARGET) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("target", metavar="TARGET", help=targets)
        return sub

    command("list", "show each tool's name and description")
    schema = command("schema", "print the definitions as a provider takes them")
    schema.add_argument(
        "--provider",
        default="openai",
        metavar="P",
        help="the provider's name (default: %(default)s); an unknown one lists them all",
    )
    schema.add_argument("--strict", action="store_true", help="use the provider's strict mode")
    check = command("check", "find mistakes in the tools, and exit with 1 if there are any")
    check.add_argument("--provider", metavar="P", help="also find what this provider would refuse")
    check.add_argument(
        "--strict", action="store_true", help="also find what it would take only as non-strict"
    )
    check.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="CODE",
        help="leave out the findings with this code; repeatable",
    )
    call = command("call", "call one tool and print its result")
    call.add_argument("name", metavar="NAME")
    call.add_argument(
        "arguments", metavar="JSON", nargs="?", help="the arguments, or - to read them from stdin"
    )
    serve = command(
        "serve", "serve the tools over MCP, on stdio unless --http is given", _LOCAL_TARGET
    )
    serve.add_argument(
        "--http",
        action="store_true",
        help="serve streamable HTTP at /mcp; if FNTOOLS_TOKEN is set, require that bearer token",
    )
    serve.add_argument(
        "--ask", action="store_true", help="ask the client's user about calls that need approval"
    )
    serve.add_argument("--host", default="127.0.0.1", help="for --http (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="for --http (default: %(default)s)")
    serve.add_argument(
        "--origin",
        action="append",
        default=[],
        help="for --http: a web page that may call, such as https://app.example.com; repeatable",
    )
    serve.add_argument(
        "--no-auth",
        action="store_true",
        help="for --http: serve off loopback with no token, behind a proxy that authenticates",
    )
    return parser


def _tell(message: object) -> None:
    print(printable(str(message), keep="\n\t"), file=sys.stderr)


def _emit(text: str) -> None:
    """Print a result: as UTF-8 into a pipe, and with control characters escaped on a terminal."""
    is_terminal = sys.stdout.isatty()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if is_terminal else "utf-8", errors="backslashreplace")
    shown = printable(text, keep="\n\t") if is_terminal else encodable(text)
    print(shown, flush=True)


@contextlib.contextmanager
def _stdout_diverted() -> Iterator[None]:
    """Whatever the user's code prints, or a program that it starts, goes to stderr."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _list(tools: ToolRegistry, _: argparse.Namespace) -> int:
    width = max(map(len, tools.list()), default=0)
    for each in tools:
        first_line = each.description.strip().partition("\n")[0]
        summary = shorten(first_line, 100)
        _emit(printable(f"{each.name:{width}}  {summary}").rstrip())
    return 0


def _schema(tools: ToolRegistry, options: argparse.Namespace) -> int:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        definitions = tools.definitions(options.provider, strict=options.strict)
    for warning in caught:
        _tell(f"warning: {warning.message}")
    _emit(json.dumps(definitions, indent=2, ensure_ascii=False))
    return 0


def _check(tools: ToolRegistry, options: argparse.Namespace) -> int:
    from fntools.testing import check

    report = check(tools, provider=options.provider, strict=options.strict, ignore=options.ignore)
    _emit(str(report))
    return 1 if report.findings else 0


def _call(tools: ToolRegistry, options: argparse.Namespace) -> int:
    arguments = options.arguments
    ask: Attachment | None = Attachment(ask_user)
    if arguments == "-":
        arguments = sys.stdin.buffer.read()
        ask = None  # There is no input left for an answer.
    logger = logging.getLogger("fntools")  # It has the exceptions that a model is not told of.
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    with _stdout_diverted():
        route = tools._dispatcher().route(BLOCKING, ToolCall(options.name, arguments))
        route.invocation.confirm = route.invocation.confirm or ask
        with on_progress(_tell_progress):
            result = run_blocking(route.complete())
    for repair in result.repairs:
        _tell(f"repaired: {repair}")
    if result.error is not None:
        _tell(result.text)
        return 1
    for image in result.images:
        _tell(f"not shown: {image!r}")
    _emit(result.text)
    return 0


def _tell_progress(done: float, total: float | None, message: str | None) -> None:
    amount = f"{done}" if total is None else f"{done}/{total}"
    _tell(printable(f"progress: {amount} {message or ''}".rstrip()))


def _serve(tools: ToolRegistry, options: argparse.Namespace) -> int:
    from fntools.mcp import ask_client, serve

    token = os.environ.get("FNTOOLS_TOKEN")
    if options.no_auth and token:
        raise DefinitionError("FNTOOLS_TOKEN is set, and --no-auth is given. Drop one of them.")
    serve(
        tools,
        transport="http" if options.http else "stdio",
        host=options.host,
        port=options.port,
        confirm=ask_client if options.ask else None,
        token=False if options.no_auth else token,
        origins=options.origin,
    )
    return 0


_COMMANDS = {"list": _list, "schema": _schema, "check": _check, "call": _call, "serve": _serve}


def _open_target(options: argparse.Namespace, stack: contextlib.ExitStack) -> ToolRegistry:
    """Give the target's tools. A connection to MCP servers stays open until `stack` ends."""
    target = options.target
    if "://" not in target and not target.lower().endswith((".json", ".jsonc")):
        return load_target(target)
    if options.command == "serve":
        raise DefinitionError(
            f"serve takes {_LOCAL_TARGET}. To pass on other servers' tools, write in Python: "
            "with connect(…) as tools: serve(tools)"
        )
    from fntools.mcp import connect

    # SIGTERM acts as Ctrl-C does, so that the servers' programs are ended too.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    stack.callback(signal.signal, signal.SIGTERM, earlier)
    try:
        return stack.enter_context(connect(target))
    except ConnectionError as error:
        raise DefinitionError(str(error)) from None


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status is 1 for a failed call or a finding, and 2 for a mistake in the set-up."""
    parser = _parser()
    options = parser.parse_args(argv)
    if not 0 <= getattr(options, "port", 0) <= 65535:
        parser.error("--port must be from 0 to 65535")
    try:
        with contextlib.ExitStack() as stack:
            with _stdout_diverted():
                tools = _open_target(options, stack)
            return _COMMANDS[options.command](tools, options)
    except DefinitionError as error:
        _tell(f"fntools: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader has left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except Exception as error:  # From a tool with on_error="raise".
        log_exception(f"fntools {options.command} failed.", error)
        return 1
