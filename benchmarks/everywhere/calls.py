"""Times library calls in one process, each from an empty cache: calls.py STATEMENTS...

The first is not reported: it loads what the job needs, as a program's first call does.
"""

import json
import os
import resource
import sys
import tempfile
import time

import lipwise

for number, statements in enumerate(sys.argv[1:]):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        before, _, call = statements.rpartition("; ")
        exec(before, names := {"lipwise": lipwise})
        start = time.perf_counter()
        exec(call, names)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
        if number:
            print(json.dumps([seconds, usage.ru_maxrss * 1024 / 1e6]))
