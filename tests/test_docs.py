"""The examples in the docs. Each runs if its inputs are among the samples; the others must at least parse."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from support import call_mien, run_mien

from mien.cli.app import app
from scripts.sample_inputs import write_samples
from scripts.sample_study import write_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These run for minutes or for ever, or need a camera or a cluster; other tests run them at a small size.
ONLY_PARSED = re.compile(r"^mien (train|study|export|serve|thermal)\b|runs/|camera:|--ray|fer2013|expw|cftd|lffd")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    write_study(folder, people=4, trials=2, fps=3)
    return folder


def parse(command, words):
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("mien", words)


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each, "sh") or blocks(each, "python")], ids=lambda page: page.name
)
def test_the_examples_work(page, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "here"))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("mien "):
            words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
            parse(app, list(words))
            if not ONLY_PARSED.search(line):
                result = (run_mien if words[0] == "predict" else call_mien)(*words)
                # The sample people are copies of two portraits, which a check must find.
                assert result.returncode == (words[0] == "data"), f"{line}\n{result.stderr}"
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor
