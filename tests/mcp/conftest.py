import socket
import subprocess
import sys
import time

import pytest

from tests.mcp.servers import SERVE, STDIO


@pytest.fixture(scope="session")
def url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *SERVE, "--http", "--port", str(port)]) as process:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/mcp"
        process.terminate()


@pytest.fixture(params=["stdio", "http"])
def target(request):
    return STDIO if request.param == "stdio" else request.getfixturevalue("url")


@pytest.fixture(params=["auto", "legacy"], ids=["2026 era", "handshake era"])
def mode(request):
    return request.param
