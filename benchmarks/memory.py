"""Peak memory and time for a long 720p video, against one a tenth as long."""

import footage
from harness import LIPWISE, Row, run


def measure(bench):
    minute, results = bench.work / "minute.mp4", []
    if not minute.exists():
        footage.enlarge(bench.clips[:20], footage.WEBCAM, minute)
    for minutes in (10, 1):
        path = bench.work / f"720p-{minutes}.mp4"
        footage.repeat(minute, minutes, path)
        results.append(run(*LIPWISE, "read", path, "--model", bench.model))
    long, short = results
    sizes = (f"{result.megabytes:.0f} MB" for result in results)
    yield Row(
        "Peak memory, 10 minutes / 1 minute", *sizes, f"{long.megabytes / short.megabytes:.2f}x"
    )
    times = (f"{result.seconds:.1f} s" for result in results)
    yield Row("Time, 10 minutes / 1 minute", *times, f"{long.seconds / short.seconds:.1f}x")
