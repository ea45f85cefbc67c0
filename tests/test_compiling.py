"""Kernels that an earlier process compiled."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from lipwise.kernels import dtw

dtw.warm_up()
print(dtw.align(np.eye(3), np.eye(3)[::-1]).distance, "numba.np.linalg" in sys.modules)
"""


def test_they_load_without_the_compiler():
    first, second = (subprocess.check_output([sys.executable, "-c", SCRIPT]) for _ in range(2))
    assert second.split() == [first.split()[0], b"False"]
