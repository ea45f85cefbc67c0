"""The page in real Chromium, whose camera and microphone play files."""

import re
import wave

import av
import needs
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server
from voices import RATE, say, spaced, write

from lipwise.demo import Take, film

MARKUP = "<img src=x onerror=alert(1)> ماء من فضلك"
# The first voice would send the words away. Each thing said is noted with its voice.
VOICES = """
window.spoken = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
speechSynthesis.getVoices = () => ["remote", "local"].map((name) => (
  { name, voiceURI: name, lang: "en-US", localService: name === "local", default: name !== "local" }
));
speechSynthesis.speak = (u) => {
  if (u.text) spoken.push([u.text, u.voice.name]);
  setTimeout(() => u.onend?.(), 50);
};
"""
expect.set_options(timeout=30_000)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


def perform(folder, words, take):
    """Put a new video before the camera, which plays it from the top when it next starts."""
    film(words, folder / "scene.mp4", take)
    with (
        av.open(str(folder / "scene.mp4")) as source,
        av.open(str(folder / "next.y4m"), "w") as target,
    ):
        stream = target.add_stream("rawvideo", 25, width=take.size[0], height=take.size[1])
        for frame in source.decode(video=0):
            target.mux(stream.encode(frame))
    (folder / "next.y4m").replace(folder / "camera.y4m")


@pytest.fixture
def page(server, tmp_path):
    chromium = needs.chromium()
    perform(tmp_path, "", Take())
    with wave.open(str(tmp_path / "microphone.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((spaced([say("water", 7)], 2, 1e-3)[0] * 32767).astype("<i2").tobytes())
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_context(permissions=["camera", "microphone"]).new_page()
        page.add_init_script(VOICES)
        faults, asked = [], []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        yield page
        browser.close()
    assert not faults
    assert all(url.startswith((server.url, "data:")) for url in asked)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def taught(talker, words=("water", "no", "help me")):
    return [(word, talker / "train" / word / f"{k}.mp4") for word in words for k in range(2)]


def test_three_phrases_are_taught_and_a_new_take_is_spoken(page, server, tmp_path):
    page.goto(server.url)
    page.get_by_role("link", name="Teach phrases").click()
    phrases = {"help me": "help me", "I am cold": "I am cold", MARKUP: "water please"}
    for seed, (typed, mouthed) in enumerate(phrases.items()):
        count = 1 if seed else 3
        perform(tmp_path, [mouthed] * count, Take(pause=5, offset=10 * seed, speed=1 + seed / 20))
        page.get_by_label("Add a phrase").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=f"Take {count}: {typed}")).to_be_visible()
        page.keyboard.press("Escape")
        press(page, "Turn off the camera")

    perform(tmp_path, ["water please", "open the window"], Take(0.88, 3, light=0.7, tilt=5))
    page.get_by_role("link", name="Talk").click()
    press(page, "Start the camera")
    expect(page.locator("#said")).to_have_text(MARKUP)
    expect(page.locator("#said")).to_have_text("Unknown")
    assert page.evaluate("spoken") == [[MARKUP, "local"]]

    page.locator("#others").get_by_role("button", name="I am cold").click()
    expect(page.locator("#toast")).to_contain_text("Learnt that as “I am cold”")
    assert page.evaluate("spoken")[1] == ["I am cold", "local"]
    assert [len(phrase["takes"]) for phrase in server("GET", "books/1")["phrases"]] == [3, 2, 1]


def test_holding_the_space_bar(page, server, talker, tmp_path):
    server.book(taught(talker))
    perform(tmp_path, "help me", Take(pause=3))
    page.goto(server.url)
    page.get_by_text("Hold to talk").last.click()
    press(page, "Start the camera")
    expect(page.locator("#advice")).to_have_text("The picture is good.")
    page.locator("#hold").focus()
    page.keyboard.down(" ")
    page.wait_for_timeout(4500)
    assert not page.evaluate("spoken")
    page.keyboard.up(" ")
    expect(page.locator("#said")).to_have_text("help me")


def test_a_voice_is_heard_and_answered_with_a_recording(page, server, tmp_path):
    words = ("water", "hello", "pillow")
    takes = [(w, write(tmp_path / f"{w}.wav", spaced([say(w)], noise=1e-3)[0])) for w in words]
    server.book(takes, use="voice")
    page.goto(f"{server.url}#teach")
    press(page, "Voice: water")
    page.locator("#sound-record").click()
    page.wait_for_timeout(3500)
    press(page, "Stop and save")
    expect(page.locator("#sound-state")).to_have_text("Saved.")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Talk").click()
    with page.expect_response(re.compile("sounds/1/media")):
        press(page, "Start the microphone")
    expect(page.locator("#said")).to_have_text("water")
    assert not page.evaluate("spoken")


def test_books_undo_and_files(page, server, talker, clip, cli, tmp_path):
    server.book(taught(talker), name="../ward")
    page.goto(f"{server.url}#teach")
    press(page, "Take 1: water")
    expect(page.locator("#review-clip")).to_have_js_property("videoWidth", 96)
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("button", name="Take 2: water")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.get_by_role("button", name="Take 2: water")).to_be_visible()

    page.get_by_role("link", name="Books").click()
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(file := tmp_path / "moved.lipwise")
    assert cli("read", clip, "--model", file, "--json").json[0]["text"] == "water"
    press(page, "Delete: ../ward")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        press(page, "Upload a book")
    chooser.value.set_files(file)
    expect(page.locator("#shelf")).to_contain_text("3 phrases")

    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "clip.mp4"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, np.fromfile(clip, np.uint8).tolist())
    expect(page.locator("#result-text")).to_have_text("water")


def test_a_refused_camera_a_lost_server_and_changes_made_elsewhere(page, server, talker, tmp_path):
    server.book(taught(talker))
    page.context.clear_permissions()
    page.context.grant_permissions([])
    page.goto(server.url)
    press(page, "Start the camera")
    expect(page.locator("#gate")).to_contain_text("allow the camera")

    page.context.grant_permissions(["camera"])
    perform(tmp_path, "water", Take(pause=1.5))
    press(page, "Try again")
    expect(page.locator("#advice")).to_have_text("The picture is good.")
    server.kill()
    expect(page.get_by_role("alert").first).to_contain_text("“lipwise serve” is still running")
    page.evaluate("spoken.length = 0")
    with Server(tmp_path, port=server.port) as elsewhere:
        expect(page.locator("#offline")).to_be_hidden()
        page.wait_for_function("() => spoken.length")
        elsewhere("DELETE", "books/1")
        expect(page.locator("#toast")).to_contain_text("deleted")
        elsewhere("POST", "books/1/restore")
        elsewhere("PATCH", "phrases/1", json={"text": "I am thirsty"})
        page.wait_for_function("() => spoken.at(-1)[0] === 'I am thirsty'")
