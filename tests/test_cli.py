"""The command-line contract."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

EXTRA = ("torch", "onnx")


def test_read_needs_no_pytorch_and_goes_on_past_bad_files(cli, model, clip, tmp_path):
    (tmp_path / "list.csv").write_text(f"path,start,end\n{clip},0,99\ngone.mp4\n{clip},,\n")
    done = cli(
        "read",
        "list.csv",
        "nothing.mp4",
        clip,
        "--model",
        model.path,
        "--json",
        cwd=tmp_path,
        without=EXTRA,
    )
    assert done.code == 1
    assert [line["text"] for line in done.json] == [None, None, "water", None, "water"]
    assert "list.csv, line 2" in done.json[0]["error"]
    assert done.json[3]["path"] == str(tmp_path / "nothing.mp4")
    assert "error" not in done.json[4]
    assert done.json[4]["words"][0].keys() >= {"text", "start", "end", "score"}
    assert len(done.err.splitlines()) == 3


def test_read_prints_the_word(cli, model, clip, tmp_path):
    (tmp_path / "\x1b[2J.mp4").write_bytes(clip.read_bytes())
    done = cli("read", tmp_path, "--model", model.path, "--use", "lips")
    assert (done.code, done.err) == (0, "")
    assert " water " in done.out
    assert "\x1b" not in done.out


def test_eval(cli, model, talker, tmp_path):
    command = ("eval", talker / "test", "--model", model.path, "--closed")
    done = cli(*command, "--picture", tmp_path / "c.png", without=EXTRA)
    assert "Accuracy 100.0% of 8 (95% interval 67.6-100.0%)" in done.out
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    (result,) = cli(*command, "--json").json
    assert (result["accuracy"], result["words"]["no"]["total"]) == (1, 2)


def test_crop(cli, talker, tmp_path):
    done = cli("crop", talker / "test" / "no", "--out", tmp_path, without=EXTRA)
    assert done.code == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        f"{take}.mouth.{kind}" for take in "01" for kind in ("mp4", "npy", "png")
    }


def test_models(cli):
    sizes = {
        m["name"]: (m["parameters"], m["macs"]) for m in cli("models", "--json", without=EXTRA).json
    }
    assert sizes["mobilenetv4-star-eca"] == (14_097_000, pytest.approx(2.03e9, rel=0.01))
    assert {"locating", "cnn", "psc"} < set(sizes)
    assert "52,548,532" in cli("models").out


@pytest.mark.parametrize(
    ("arguments", "without", "code", "words"),
    [
        ("train {talker}/train --out m.lipwise", EXTRA, 1, 'pip install ".[train]"'),
        ("train . --out m.lipwise", (), 1, "holds no clips"),
        ("train gone --out m.lipwise", (), 1, "gone: does not exist"),
        ("train . --out m.lipwise --arch resnet18", (), 2, "resnet18-dctcn"),
        ("train . --out m.lipwise --minutes 0", (), 2, "above 0"),
        ("read {clip} --model gone.lipwise", (), 1, "gone.lipwise: cannot be opened"),
        ("read {clip} --model {clip}", (), 1, "not a lipwise model"),
        ("read {clip} --model {model} --face 0", (), 2, "use 1 for the largest"),
        ("eval {clip} --model {model}", (), 1, "has no label"),
    ],
)
def test_one_line_errors(arguments, without, code, words, cli, model, clip, talker, tmp_path):
    filled = [part.format(talker=talker, clip=clip, model=model.path) for part in arguments.split()]
    done = cli(*filled, without=without, cwd=tmp_path)
    assert (done.code, done.out, len(done.err.splitlines())) == (code, "", 1)
    assert words in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopped_training_spares_the_model_and_leaves_a_checkpoint(how, model, talker, tmp_path):
    out = shutil.copy(model.path, tmp_path / "m.lipwise")
    command = [sys.executable, "-m", "lipwise", "train", talker / "train", "--out", out]
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command += ["--epochs", "9999"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as run:
        while run.poll() is None and not list(tmp_path.glob("*.checkpoint")):
            time.sleep(0.1)
        run.send_signal(how)
        messages = run.communicate()[1]
    assert "left" in messages
    assert list(tmp_path.glob("*.checkpoint"))
    assert out.read_bytes() == model.path.read_bytes()
    if how == signal.SIGINT:
        assert run.returncode == 130
        assert messages.endswith("run the same command again to resume\n")


def test_wrong_usage(cli, clip):
    assert cli("read", clip).code == 2


def test_runtime_telemetry_is_off(model):
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
