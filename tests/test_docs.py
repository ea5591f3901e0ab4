"""The manual: its Python runs, its links lead somewhere, and its guide stays short."""

import os
import re
import subprocess

import pytest

from tests.loopback import add_then_answer, serving
from tests.support import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDE = [page for page in PAGES if page.parent.name == "guide"]
MAX_GUIDE_WORDS = 700

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)\)")
DOWNLOAD = "hf_hub_download"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def python_blocks(page):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == "python"]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def check_output(source, folder, environment):
    """Run `source`. Each `# >` comment is a line of its output, or with `…` the start of one."""
    (folder / "page.py").write_text(source, "utf-8")
    done = python(folder / "page.py", env=environment, input="", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    printed, promised = done.stdout.splitlines(), re.findall(r"# ?> (.*)", source)
    assert len(printed) == len(promised), done.stdout
    for line, promise in zip(printed, promised, strict=True):
        if promise.endswith("…"):
            assert line.startswith(promise[:-1])
        else:
            assert line == promise


@pytest.fixture(scope="module")
def environment():
    with serving(add_then_answer) as variables:
        yield variables


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=name_of)
def test_the_python_of_a_page_prints_what_it_says(page, environment, tmp_path):
    """A page's blocks run as one script."""
    blocks = [block for block in python_blocks(page) if DOWNLOAD not in block]
    check_output("\n".join(blocks), tmp_path, environment)


FETCH = """
import sys
from huggingface_hub import hf_hub_download

for file in sys.argv[2:]:
    hf_hub_download(sys.argv[1], file)
"""


def test_the_recipe_that_downloads_a_model_prints_what_it_says(environment, tmp_path):
    (block,) = [block for page in PAGES for block in python_blocks(page) if DOWNLOAD in block]
    (model,) = re.findall(r'MODEL = "(.*)"', block)
    files = re.findall(rf'{DOWNLOAD}\(MODEL, "(.*?)"', block)
    try:
        fetched = python("-c", FETCH, model, *files, env=environment)
    except subprocess.TimeoutExpired:
        pytest.skip(f"The embedding model {model} cannot be had: its download timed out.")
    if fetched.returncode != 0:
        assert "ModuleNotFoundError" not in fetched.stderr
        reason = fetched.stderr.strip().splitlines()[-1]
        pytest.skip(f"The embedding model {model} cannot be had: {reason}")
    check_output(block, tmp_path, environment | {"HF_HUB_OFFLINE": "1"})


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_relative_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in LINK_TARGET.findall(prose(page)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    links = LINK_TARGET.findall(prose(ROOT / "README.md"))
    assert {name_of(page) for page in PAGES} - set(links) == {"README.md"}


@pytest.mark.parametrize("page", GUIDE, ids=name_of)
def test_a_page_of_the_guide_is_short(page):
    words = [word for word in prose(page).split() if re.search(r"\w", word)]
    assert len(words) <= MAX_GUIDE_WORDS


def recipe(heading):
    """The Python of one section of the recipes, up to the next heading of its level."""
    text = (ROOT / "docs/recipes.md").read_text("utf-8")
    level = heading.split()[0]
    section = text.split(f"\n{heading}\n")[1].split(f"\n{level} ")[0]
    return "\n".join(code for _, code in FENCE.findall(section))


def test_the_steering_recipes_change_only_the_requests_that_they_say(tmp_path):
    requests = []

    def next_turn(body):
        requests.append(body)
        return add_then_answer(body)

    with serving(next_turn) as environment:
        check_output(recipe("## Steering an agent"), tmp_path, environment)
    assert [each.get("tool_choice") for each in requests] == ["required", None, None, "none"]
    assert requests[-1]["messages"][-1]["content"].startswith("Answer now")


def test_the_tests_of_the_testing_guide_pass_and_its_run_is_replayed(tmp_path):
    source = "\n".join(python_blocks(ROOT / "docs/guide/testing.md"))
    (tmp_path / "test_page.py").write_text(source, "utf-8")

    def summary(*flags):
        only = ["--disable-plugin-autoload", "-p", "pytest_recording.plugin"]
        done = python("-m", "pytest", "-q", *only, *flags, env=environment, cwd=tmp_path)
        return done.stdout.splitlines()[-1]

    with serving(add_then_answer) as variables:
        environment = variables | {"ANTHROPIC_API_KEY": "hunter2"}
        assert summary("--record-mode=rewrite").startswith("1 failed, 4 passed")  # The snapshot.
    (cassette,) = tmp_path.glob("cassettes/*/*.yaml")
    assert "hunter2" not in cassette.read_text()
    assert summary("-k", "not picks").startswith("4 passed")  # The provider has gone.


OUTLIVING = """
import sys
from concurrent.futures import ThreadPoolExecutor

command = f"(echo started; sleep 100; echo survived) > {sys.argv[1]} & wait"
approved = shell.replace(timeout=3, requires_confirmation=False)
with ThreadPoolExecutor() as pool:
    call = pool.submit(approved.call, {"command": command})
    with open(sys.argv[1]) as pipe:  # It ends when the last process that holds it does.
        print(pipe.read().split(), type(call.result().error).__name__)
"""


def test_the_shell_recipe_ends_the_children_of_its_command(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    done = python("-c", recipe("### A shell tool") + OUTLIVING, "pipe", cwd=tmp_path)
    assert done.stdout.splitlines()[-1:] == ["['started'] ToolTimeout"], done.stderr
