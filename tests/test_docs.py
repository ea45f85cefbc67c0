"""The commands and snippets of the manual run as written."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


def test_examples(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (filming,) = (block for block in blocks("python") if "lipwise.demo" in block)
    exec(filming, {})
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = dict.fromkeys(line for line in lines if line.startswith("lipwise "))
    assert {command.split()[1] for command in commands} >= {"teach", "train", "read", "eval"}
    for command in commands:
        quick = ["--epochs", 40] if command.startswith("lipwise train") else []
        assert cli(*shlex.split(command)[1:], *quick).code == 0, command
    for block in blocks("python"):
        if block != filming:
            exec(block, {})
    assert capsys.readouterr().out.startswith("water\n")


def test_links():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
