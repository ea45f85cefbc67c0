"""Peak memory and time for a long 720p video, against one a tenth as long."""

import av
from harness import LIPWISE, Row, run


def film(clips, minutes, path):
    """The clips end to end, enlarged to 720p; one minute is encoded, and then repeated."""
    minute = path.with_name("minute.mp4")
    if not minute.exists():
        with av.open(str(minute), "w") as target:
            stream = target.add_stream(
                "libx264", 25, {"preset": "veryfast"}, width=1280, height=720
            )
            for clip in clips[:20]:
                with av.open(str(clip)) as source:
                    for frame in source.decode(video=0):
                        wide = av.VideoFrame.from_image(frame.to_image().crop((0, 60, 360, 262)))
                        target.mux(stream.encode(wide.reformat(1280, 720, "yuv420p")))
            target.mux(stream.encode())
    with av.open(str(path), "w") as target:
        for repeat in range(minutes):
            with av.open(str(minute)) as source:
                original = source.streams.video[0]
                stream = stream if repeat else target.add_stream_from_template(original)
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts += repeat * original.duration
                        packet.dts += repeat * original.duration
                        packet.stream = stream
                        target.mux(packet)


def measure(bench):
    results = []
    for minutes in (10, 1):
        path = bench.work / f"720p-{minutes}.mp4"
        film(bench.clips, minutes, path)
        results.append(run(*LIPWISE, "read", path, "--model", bench.model))
    long, short = results
    sizes = (f"{result.megabytes:.0f} MB" for result in results)
    yield Row(
        "Peak memory, 10 minutes / 1 minute", *sizes, f"{long.megabytes / short.megabytes:.2f}x"
    )
    times = (f"{result.seconds:.1f} s" for result in results)
    yield Row("Time, 10 minutes / 1 minute", *times, f"{long.seconds / short.seconds:.1f}x")
