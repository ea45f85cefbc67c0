"""The page of hits or clusters, opened as a file in real Chromium."""

import shutil

import av
import needs
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from voices import RATE, say, spaced, write

import lipwise
from lipwise.corpora import Record, records
from lipwise.jobs.outputs.findings import write_findings
from lipwise.media.audio import samples
from lipwise.media.playable import plays_exactly, write_copy
from lipwise.media.video import pictures
from lipwise.media.write import write_video
from lipwise.reports.listening import COPIES, Clip, Group, write_page
from lipwise.results import Token

MARKUP = '=</script><img src=x onerror=alert(1)> "ماء", $title'
# Notes where the element starts and pauses, by a clock that moves only when the page sleeps.
SPY = """
window.heard = [];
let now = 0;
const { play, pause } = HTMLMediaElement.prototype, wait = setTimeout;
performance.now = () => now;
window.setTimeout = (wake, ms) => wait(() => wake(now += ms), Math.min(ms, 4));
HTMLMediaElement.prototype.play = function () {
  heard.push({ from: this.currentTime, at: now, width: this.videoWidth });
  return play.call(this);
};
HTMLMediaElement.prototype.pause = function () {
  if (!this.paused) heard.at(-1).lasted = (now - heard.at(-1).at) / 1000;
  pause.call(this);
};
"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = needs.chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, faults, asked = browser.new_page(), [], []
    page.add_init_script(SPY)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert not faults
    assert all(url.startswith(("file:", "data:", "blob:")) for url in asked)


def heard(page):
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()
    return page.evaluate("() => heard.splice(0)")


def test_every_kind_of_recording_is_played_between_its_times(page, tmp_path):
    sound, crops = spaced([say("water")])[0], np.full((30, 96, 96), 99, np.uint8)
    odd = write(tmp_path / "a #1 %41 'ماء' \"?.wav", sound)
    np.savez(tmp_path / "sound.npz", data=sound)
    np.savez(tmp_path / "crops.npz", data=crops)
    (tmp_path / "frames").mkdir()
    for number in range(30):
        Image.new("RGB", (41, 31)).save(tmp_path / "frames" / f"{number}.png")
    write_video(tmp_path / "v.mp4", crops)
    paths = [odd, write(tmp_path / "a.mp3", sound, codec="libmp3lame")]
    paths += [tmp_path / name for name in ("sound.npz", "crops.npz", "frames", "v.mp4")]
    clips = [Clip(path, 0.512, 0.572, float("nan"), MARKUP) for path in paths]
    groups = [Group(MARKUP, clips[1:], examples=clips[:1]), Group("b", [Clip(odd / "x", 0, 1)])]
    write_page(tmp_path / "out", MARKUP, groups, lips=True)
    assert len(list((tmp_path / "out" / COPIES).iterdir())) == 4
    assert all(record.path.parent == tmp_path for record in records(tmp_path))
    moved = shutil.move(tmp_path / "out", tmp_path / "far" / "away")

    page.goto((moved / "index.html").as_uri())
    expect(page.get_by_role("heading", name=MARKUP)).to_have_count(2)
    expect(page.get_by_role("button", name="Save names")).to_be_hidden()
    page.get_by_role("button", name="Play all").first.click()
    played = heard(page)
    assert [each["width"] for each in played] == [0, 0, 0, 96, 40, 96]
    for each in played:
        assert (each["from"], each["lasted"]) == pytest.approx((0.512, 0.06), abs=0.002)
    expect(page.locator("video")).to_be_visible()
    page.get_by_role("button", name="In context").first.click()
    page.wait_for_function("() => heard.length")
    page.keyboard.press("Escape")
    assert heard(page)[0]["from"] == 0
    page.get_by_role("button", name="Play all").last.click()
    expect(page.get_by_role("status")).to_contain_text("cannot be played")


def test_names_are_kept_saved_and_taught(page, tmp_path):
    whole, times = spaced([say(word, n) for n, word in enumerate(["water"] * 7 + ["no"] * 2)])
    path = write(tmp_path / 'a, "b".wav', whole)
    tokens = [Token(path, *times[n].round(3), n // 7, 1 - n / 10) for n in range(9)]

    def visit(tokens):
        made = write_findings(tokens, tmp_path / "out", records=[Record(path)], lips=False)
        page.goto(made.as_uri())

    def saved(button):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        download.value.save_as(file := tmp_path / "downloads" / download.value.suggested_filename)
        return file

    visit(tokens)
    page.get_by_label("Name of Cluster 1").fill("no")
    page.get_by_label("Name of Cluster 0").fill(MARKUP)
    for key in ("Tab", "Tab", "ArrowRight", "x"):
        page.keyboard.press(key)
    page.reload()
    expect(page.get_by_label("Name of Cluster 0")).to_have_value(MARKUP)
    file = saved("Save names")
    assert [r.start for r in records(file)] == [tokens[n].start for n in (0, 2, 3, 4, 5, 7, 8)]
    assert lipwise.teach(file).description["labels"] == [MARKUP, "no"]

    visit(tokens[1:])
    expect(page.get_by_label("Name of Cluster 0")).to_have_value("")
    assert saved("Save earlier names").read_bytes() == file.read_bytes()


def test_only_what_is_looked_at_is_built(page, tmp_path):
    clips = [Clip(tmp_path / "a.wav", n, n + 1) for n in range(30)]
    page.goto(write_page(tmp_path, "", [Group(f"g{n}", clips) for n in range(300)]).as_uri())
    assert 0 < page.locator("li").count() < 500
    page.keyboard.press("End")
    expect(page.get_by_role("heading", name="g25", exact=True)).to_be_attached()
    page.get_by_label("Find a group").fill("G299")
    page.get_by_role("button", name="Show 18 more").click()
    expect(page.locator("li")).to_have_count(30)


def test_a_copy_is_on_the_clock_of_lipwise(tmp_path):
    write_video(tmp_path / "v.mp4", np.zeros((40, 32, 32), np.uint8))
    late = write(tmp_path / "late.mp4", say("water"), RATE, "aac", tmp_path / "v.mp4", delay=0.5)
    assert not plays_exactly(late)
    own = np.concatenate(list(samples(late, RATE)))
    for copy in (tmp_path / "copy.flac", tmp_path / "copy.mp4"):
        write_copy(late, copy)
        assert plays_exactly(copy)
        copied = np.concatenate(list(samples(copy, RATE)))
        assert np.corrcoef(own[:RATE], copied[:RATE])[0, 1] > 0.98


@pytest.mark.parametrize("name", ["phone-rotated.mov", "non-square-pixels.mp4", "original.mpg"])
def test_a_copied_picture_is_upright(data, name):
    with av.open(str(data / "grid" / "s1" / "bgaa6n.mp4")) as container:
        plain = next(container.decode(video=0)).to_ndarray(format="rgb24")
    shown = next(pictures(data / "as-saved" / name))[1].whole(640)
    assert np.abs(shown - plain.astype(int)).mean() < 5
