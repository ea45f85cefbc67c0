"""The manual's commands and snippets run as written, and its references match the code."""

import argparse
import json
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir, redirect_stdout, suppress
from functools import wraps
from importlib import import_module
from inspect import signature
from pathlib import Path

import manual_files
import needs
import pytest
from serving import Server

import lipwise
from lipwise import cli, presets
from lipwise.language.jsgf import read_grammar
from lipwise.nets.trunks import TRUNKS
from lipwise.presets import table
from recipes import manual

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PROGRAMS = r"(?:\$ )?(?:\S*/)?(?:lipwise|pip3?|pipx|uv|python3?|pytest|torchrun|curl|git|apt|sudo) "
SNIPPET = r"import \w|from \S+ import |.*\blipwise\.\w+\("


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, *languages):
    return [(kind, block) for kind, block in FENCED.findall(text(name)) if kind in languages]


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(part, comments=True) for line in lines for part in line.split(" && ")]


def shell(*names):
    return [words for name in names for _, block in blocks(name, "sh") for words in commands(block)]


def in_ci(block):
    """Whether `.ci/run` picks this line out of the README, to run it on a new machine."""
    picks = re.findall(r"grep '(.*)' README.md", (ROOT / ".ci/run").read_text())
    return any(re.fullmatch(pick, block.strip()) for pick in picks)


class Parsed(BaseException):
    """A program has accepted its arguments, and is stopped before its hours of work."""


class Terminal:
    """Runs one page's blocks in turn. A program with no method here fails the test."""

    def __init__(self, patch, stack):
        self.patch, self.stack, self.server = patch, stack, None

    def run(self, words):
        program = "activate" if words[0] == "." else Path(words[0]).name.removesuffix("3")
        getattr(self, program)(*words[1:])

    def lipwise(self, *words):
        if words[0] == "serve":
            self.server = self.stack.enter_context(Server(Path.cwd(), *words[1:]))
            return
        if "--rescore" in words:
            assert needs.language_model() in words
        if words[:2] == ("teach", "found"):  # the reader has been told to name some clusters
            names = Path("found/names.csv")
            names.write_text(re.sub(r"(?m)^(0,\d+,)", r"\1water", names.read_text("utf-8-sig")))
        with ExitStack() as stack:
            if ">" in words:
                *words, _, path = words
                stack.enter_context(redirect_stdout(stack.enter_context(Path(path).open("w"))))
            self.patch.setattr(sys, "argv", ["lipwise", *words])
            with pytest.raises(SystemExit) as end:
                cli.main()
        assert not end.value.code, words

    def curl(self, *words):
        self.server or self.lipwise("serve")
        *options, url = words
        url = self.server.url + url.removeprefix("http://127.0.0.1:8765/")
        curl = [needs.program("curl"), "--fail-with-body", "--silent", "--noproxy", "*"]
        subprocess.run([*curl, *options, url], check=True)

    def torchrun(self, *words):
        """With one process and a tiny network. test_scale starts two."""
        words = list(words)
        words[words.index("--nproc-per-node") + 1] = "1"
        presets.design(words[words.index("--arch") + 1])
        with socket.create_server(("127.0.0.1", 0)) as probe:
            here = ["--master-addr", "127.0.0.1", "--master-port", str(probe.getsockname()[1])]
        if sys.platform == "linux":
            self.patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        launch = [sys.executable, "-m", "torch.distributed.run", *here]
        subprocess.run([*launch, *words, "--arch", "lean width=16", "--epochs", "1"], check=True)

    def python(self, *words):
        """A program with options stops once it has accepted them. The rest must change no file."""

        def parse(parser, *arguments, real=argparse.ArgumentParser.parse_args):
            real(parser, *arguments)
            raise Parsed

        def unchanged(path, content, **_):
            old = path.read_text(encoding="utf-8")
            if path == presets.SIZES:
                same = json.loads(content).items() <= json.loads(old).items()
            else:
                same = content == old
            assert same, f"{path.name} is out of date; run python {shlex.join(words)}"

        run = runpy.run_module if words[0] == "-m" else runpy.run_path
        with self.patch.context() as patch, chdir(ROOT), suppress(Parsed):
            patch.setattr(argparse.ArgumentParser, "parse_args", parse)
            patch.setattr(Path, "write_text", unchanged)
            patch.setattr(table, "ROWS", {"lean": table.ROWS["lean"]})  # test_networks has the rest
            patch.setattr(sys, "argv", list(words[words[0] == "-m" :]))
            patch.delitem(sys.modules, "recipes.manual")
            run(sys.argv[0], run_name="__main__")

    def pip(self, *words):
        """pip checks the options that come before --help."""
        subprocess.run([sys.executable, "-m", "pip", *words, "--help"], check=True)
        for word in words:
            assert not word.startswith("lipwise"), "it is not on PyPI"
            if extras := re.fullmatch(r"\.\[(.*)\]", word):
                assert set(extras[1].split(",")) <= set(PROJECT["optional-dependencies"])
            if word.endswith(".txt"):
                assert (ROOT / word).is_file()
            if word.endswith(".whl"):
                assert Path(word).name == f"lipwise-{lipwise.__version__}-py3-none-any.whl"
            if words[0] == "download":
                assert f'"{word}"' in (ROOT / "buildhook/hook.py").read_text()

    def activate(self, script):
        assert script == ".venv/bin/activate"


def briefly(job):
    @wraps(job)
    def run(*arguments, **options):
        least = {name: 1 for name in ("epochs", "seeds") if name in signature(job).parameters}
        return job(*arguments, **options | ({} if options.get("acoustic") == "hmm" else least))

    return run


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(root := tmp_path_factory.mktemp("manual")):
        exec(FILMING, {})
    manual_files.make(root)
    return root


(FILMING,) = (block for _, block in blocks("teaching", "python") if "lipwise.demo" in block)


@pytest.mark.parametrize("page", [name for name in PAGES if blocks(name, "sh", "python")])
def test_examples(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    for name in ("train", "embed", "compare"):
        home = import_module(getattr(lipwise, name).__module__)
        monkeypatch.setattr(home, name, briefly(getattr(home, name)))
    with ExitStack() as stack:
        stack.callback(TRUNKS.pop, "tiny", None)
        terminal = Terminal(monkeypatch, stack)
        for language, block in blocks(page, "sh", "python"):
            if language == "sh":
                for words in [] if page == "README" and in_ci(block) else commands(block):
                    terminal.run(words)
            elif block != FILMING:
                exec(block, {"__name__": page})


def test_sample_files(tmp_path):
    readers = {"toml": presets.design, "jsgf": read_grammar, "csv": lipwise.corpora.records}
    for kind, block in (each for name in PAGES for each in blocks(name, *readers)):
        (tmp_path / f"sample.{kind}").write_text(block, encoding="utf-8")
        assert readers[kind](tmp_path / f"sample.{kind}")


def strays(markdown):
    """The commands that stand where they are not run. Prose may name one, with placeholders."""
    unrun = [block for kind, block in FENCED.findall(markdown) if kind not in ("sh", "python")]
    prose = FENCED.sub("", markdown)
    lines = [line.strip() for block in unrun for line in block.splitlines()]
    lines += [line.strip() for line in prose.splitlines() if line.startswith(("    ", "\t"))]
    found = [line for line in lines if re.match(f"{PROGRAMS}|{SNIPPET}", line)]
    found += re.findall(r"```.*|~~~.*", prose)
    known = manual.commands()
    for span in (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)):
        if re.match(PROGRAMS, span) and span.split() not in shell(*PAGES):
            program, verb, *rest = span.split()
            named = program == "lipwise" and verb in known
            options = {name for each in known[verb].params for name in each.opts} if named else ()
            if not (named and all(word.isupper() or word in options for word in rest)):
                found.append(span)
    return found


@pytest.mark.parametrize("page", PAGES)
def test_no_command_stands_where_it_is_not_run(page):
    assert not strays(text(page))


@pytest.mark.parametrize(
    "markdown",
    [
        "```text\nlipwise models\n```",
        "```\n$ pip install .\n```",
        "```text\nmodel = lipwise.load('a')\n```",
        "1. Run:\n   ```sh\n   ls\n   ```",
        "    lipwise models",
        "Run `lipwise read a.mp4`.",
        "See `lipwise read --nothing`.",
    ],
)
def test_strays_are_found(markdown):
    assert strays(markdown)


def test_every_command_has_an_example():
    assert {words[1] for words in shell(*PAGES) if words[0] == "lipwise"} >= set(manual.commands())


def test_the_python_reference_has_every_public_name():
    for name in lipwise.__all__:
        assert re.search(rf"^(### {name}$|\| `{name}`)", text("python"), re.MULTILINE), name


def test_no_message_installs_lipwise_by_name():
    for path in (*ROOT.glob("src/**/*.py"), *PAGES.values()):
        assert not re.search(r"lipwise\[|install\W+lipwise", path.read_text(encoding="utf-8")), path


def test_links():
    reached = set()
    for name, page in (PAGES | {"CHANGELOG": ROOT / "CHANGELOG.md"}).items():
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
        for file, anchor in links:
            reached.add(target := (page.parent / file).resolve() if file else page)
            assert target.exists(), (name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
                slugs = {
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                }
                assert anchor in slugs, (name, file, anchor)
        assert name != "README" or reached >= {*PAGES.values()} - {page}, "list it in the README"
