"""What several test modules share."""

import base64
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


def python(*args, **options):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def run_script(folder, source):
    """The output of `source`, run as `__main__` in a process of its own."""
    path = folder / "script.py"
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    done = python(path, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
