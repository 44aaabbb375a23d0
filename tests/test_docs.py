"""The docs' links, anchors, paths, modules and commands exist."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main

from bodyveil.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = {"src", "tests", "benchmarks", "scripts", "examples", "docs"}
PACKAGES = {path.name for path in (ROOT / "src" / "bodyveil").iterdir()}

COMMANDS = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    """As GitHub makes them."""
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text_of(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@each_page
def test_named_paths_and_modules_exist(page):
    for path in re.findall(r"`(\w+/[\w./-]*)`", text_of(page)):
        top = path.partition("/")[0]
        assert top not in FOLDERS or (ROOT / path).exists(), path
        assert top not in PACKAGES or (ROOT / "src" / "bodyveil" / path).exists(), path
    for module in re.findall(r"-m ((?:benchmarks|scripts|tests)\.[a-z][\w.]*\w)", text_of(page)):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module


@each_page
def test_commands_have_the_options_that_are_shown(page):
    for line in re.findall(r"^(?:bodyveil|\./run) ([a-z].*?)\\?$", text_of(page), re.MULTILINE):
        if line.split()[0] not in COMMANDS.commands:
            continue  # a sentence
        command, words = COMMANDS, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in text_of(PAGES[0])] == []
