"""`lipwise serve` fed as the page feeds it: JPEGs of 640x480, 30 a second, in real time."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil
from harness import Row
from PIL import Image
from serving import Camera, Server, jpeg, message

import lipwise
from lipwise.corpora import records
from lipwise.demo import Take, film
from lipwise.media.write import write_video

RATE, PAUSE = 30, 0.4
PHRASES = [
    f"{first} {second}"
    for first, second in product(
        ("move", "I see", "where is", "wash", "bring"), ("my arm", "you", "the bell", "coffee")
    )
]


class Scene(NamedTuple):
    jpegs: list
    said: list
    ends: list | None  # when the lips truly stop, where that is known


def frames(path):
    with av.open(str(path)) as container:
        yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def grainy(pictures):
    grains = cycle(np.random.default_rng(0).normal(0.5, 3, (7, 480, 640, 1)).astype(np.float32))
    return [jpeg((each + next(grains)).clip(0, 255).astype(np.uint8)) for each in pictures]


def drawn(bench):
    """Takes to teach with, and a scene."""
    takes = [(p, bench.work / "phrases" / f"{p}-{k}.mp4") for p in PHRASES for k in range(3)]
    for seed, (phrase, path) in enumerate(takes):
        if not path.exists():
            film(phrase, path, Take.random(seed))
    path = bench.work / "phrases.mp4"
    times = film(PHRASES, path, Take(1.1, 1.0, (640, 480), RATE, scale=1.7, sway=8))
    return takes, Scene(grainy(frames(path)), PHRASES, [end for _, end in times])


def filmed(bench):
    """Twenty GRID sentences, enlarged, with a slow fade between them. They are their own takes."""
    found = records(bench.data / "grid" / "sentences-val.csv")[:20]

    def pictures():
        last = None
        for record in found:
            clip = [Image.fromarray(frame).resize((640, 480)) for frame in frames(record.path)]
            yield from (Image.blend(last or clip[0], clip[0], k / RATE) for k in range(RATE))
            yield from (clip[k * 25 // RATE] for k in range(len(clip) * RATE // 25))
            last = clip[-1]

    scene = Scene(grainy(map(np.asarray, pictures())), [r.text for r in found], None)
    return [(record.text, record.path) for record in found], scene


def play(server, book, scene):
    """Whether each answer was right, how long after its pause it came, and the pictures dropped."""
    with server.live(book) as socket:
        Camera(socket).do("listen")
        start, heard, dropped = time.perf_counter(), [], 0
        for index, picture in enumerate(scene.jpegs):
            socket.send(message(index / RATE, picture))
            try:
                while True:
                    wait = start + (index + 1) / RATE - time.perf_counter()
                    event = json.loads(socket.recv(max(wait, 0)))
                    dropped = event.get("dropped", dropped)
                    heard += [(event, time.perf_counter() - start)] * bool(event.get("text"))
            except TimeoutError:
                pass
    ends = [min(scene.ends or [e["end"]], key=lambda t, e=e: abs(t - e["end"])) for e, _ in heard]
    delays = [came - end - PAUSE for (_, came), end in zip(heard, ends, strict=True)]
    return matching([event["text"] for event, _ in heard], scene.said), delays, dropped


def matching(first, second):
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks)


def real_time(what, server, books, scene):
    process, start = psutil.Process(server.process.pid), time.perf_counter()
    before = sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(len(books)) as pool:
        runs = [
            pool.submit(play, server, book, own) for book, own in zip(books, scene, strict=True)
        ]
        right, delays, dropped = zip(*(run.result() for run in runs), strict=True)
    load = (sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - start)
    delays = sorted(delay for own in delays for delay in own)
    return Row(
        what,
        f"{load:.1%} of a core; {sum(right)} of {sum(len(own.said) for own in scene)} right; "
        f"{sum(dropped)} dropped; answer after {1e3 * statistics.median(delays):.0f} ms "
        f"(at most {1e3 * delays[-1]:.0f})",
        f"a frame: {1e3 / RATE:.0f} ms",
        f"{statistics.median(delays) * RATE:.1f} frames",
    )


def memory(server, book, scene):
    """Half an hour of pictures, as fast as the server takes them."""
    process, sizes = psutil.Process(server.process.pid), {}
    with server.live(book) as socket:
        Camera(socket).do("listen")
        for index, picture in enumerate(islice(cycle(scene.jpegs), 30 * 60 * RATE), 1):
            socket.send(message(index / RATE, picture))
            while index % RATE == 0 and json.loads(socket.recv()).get("pictures", 0) < index - 2:
                pass
            if index % (60 * RATE) == 0:
                sizes[index // (60 * RATE)] = process.memory_info().rss / 1e6
    cells = (f"{sizes[minute]:.0f} MB" for minute in (30, 3))
    return Row("Memory after 30 minutes / after 3", *cells, f"{sizes[30] / sizes[3]:.2f}x")


def agreement(bench):
    """On other takes than those taught, where the answers are often close."""
    grid, path = bench.data / "grid", bench.work / "sentences.mp4"
    words = records(grid / "words-train.csv")[:600]
    clips = bench.clips[:50]
    held = (f for clip in clips for own in [list(frames(clip))] for f in own + own[-1:] * 25)
    write_video(path, held)
    model = lipwise.teach([record for record in words if len(record.text) > 2])
    listener, live = model.listen(drop=False), []
    for tick, picture in enumerate(frames(path)):
        live += listener.push_picture(picture, tick / 25)
    live = [word.text for utterance in live + listener.finish() for word in utterance.words]
    whole = [word.text for word in model.read(path).words]
    return Row(
        "Words found in 50 sentences: live / in the file",
        *(str(len(each)) for each in (live, whole)),
        f"{matching(live, whole)} the same",
    )


def measure(bench):
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        (takes, scene), (real_takes, real_scene) = drawn(bench), filmed(bench)
        book, real = server.book(takes), server.book(real_takes)
        for each in (book, real):
            server("GET", f"books/{each}")
        yield real_time("One stream, drawn talker", server, [book], [scene])
        yield real_time("One stream, GRID", server, [real], [real_scene])
        yield real_time("Four streams", server, [book, real] * 2, [scene, real_scene] * 2)
        yield memory(server, book, scene)
    yield agreement(bench)
