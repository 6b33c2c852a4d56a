"""The examples in the docs work as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tui_gateway.base.builtins import BUILTINS
from tui_gateway.config import schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(text, id=page.stem)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("text", examples("toml"))
def test_a_config_example_is_accepted_and_has_an_effect(home, text):
    default = home.config()
    (home.folder / "config.toml").write_text(text)
    assert home.config() != default


@pytest.mark.parametrize("text", examples("sh"))
def test_a_shell_example_runs(home, lab, text):
    env = {
        **home.env,
        "LAB_KEY": "sk-example",
        "PATH": f"{Path(sys.executable).parent}:{home.env['PATH']}",
    }
    script = text.replace("http://127.0.0.1:8000/v1", lab.url)
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        env=env,
        cwd=home.project,
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("text", examples("json"))
def test_a_record_example_imports_and_resumes(home, lab, text):
    (added,) = home.json("session", "import", home.write("record", text))
    assert home.json("-r", added["id"], "-p", "hi")["model"] == added["model"]


def test_every_setting_and_built_in_is_documented():
    tables = (schema.ModelTable, schema.EntryTable, schema.Retry, schema.AgentTable, schema.Ui)
    names = [*BUILTINS, *(name for table in tables for name in table.__struct_fields__)]
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file if file else page).read_text())
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
