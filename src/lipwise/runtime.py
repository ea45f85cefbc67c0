"""ONNX graphs, run on the CPU."""

import os

# Read when onnxruntime loads; without it the library reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _state

# onnxruntime's exceptions have no common base.
_GRAPH_ERRORS = (
    _state.Fail,
    _state.InvalidArgument,
    _state.InvalidGraph,
    _state.InvalidProtobuf,
    _state.NotImplemented,
    _state.RuntimeException,
)


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(macs: int) -> int:
    """For a network of so many multiply-adds: on a small one, threads cost what they save."""
    return usable_cores() if macs > 2e8 else 1


class Graph:
    """A graph with one input. Several threads may call it at once.

    A graph that cannot be loaded or run raises `RuntimeError`.
    """

    def __init__(self, serialized: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Idle threads that spin would take cores from the decoder and from the next graph.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                serialized, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except _GRAPH_ERRORS as error:
            raise RuntimeError(str(error)) from error
        (source,) = self._session.get_inputs()
        self._input = source.name

    def __call__(self, array: np.ndarray) -> list[np.ndarray]:
        try:
            return self._session.run(None, {self._input: array})
        except _GRAPH_ERRORS as error:
            raise RuntimeError(str(error)) from error
