"""ONNX graphs, run on the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Read when onnxruntime loads; without it the library reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _state

from lipwise.errors import DamageError

# onnxruntime's exceptions have no common base.
_GRAPH_ERRORS: tuple[type[Exception], ...] = (
    *(
        each
        for each in vars(_state).values()
        if isinstance(each, type) and issubclass(each, Exception)
    ),
    RuntimeError,
    ValueError,
)
_LOOP = b"\x22\x04Loop"  # a node's type as protobuf writes it: the one that need never end
_SETTINGS = {
    # Idle threads that spin would take cores from the decoder and from the next graph.
    "session.force_spinning_stop": "1",
    "session.load_model_format": "ONNX",
    # A graph may name files to take its weights from. Nothing lies below this one.
    "session.model_external_initializers_file_folder_path": __file__,
}


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(macs: int) -> int:
    """For a network of so many multiply-adds: on a small one, threads cost what they save."""
    return usable_cores() if macs > 2e8 else 1


class Graph:
    """A graph with one input. Several threads may call it at once.

    A graph that cannot be loaded or run raises `DamageError`.
    """

    def __init__(self, serialized: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        for setting in _SETTINGS.items():
            options.add_session_config_entry(*setting)
        with _blaming():
            if _LOOP in serialized:
                raise ValueError("it has a loop")
            self._session = onnxruntime.InferenceSession(
                serialized, options, ["CPUExecutionProvider"], enable_fallback=False
            )
            (source,) = self._session.get_inputs()
            self._input = source.name

    def __call__(self, array: np.ndarray) -> list[np.ndarray]:
        with _blaming():
            return self._session.run(None, {self._input: array})


@contextmanager
def _blaming() -> Iterator[None]:
    try:
        yield
    except _GRAPH_ERRORS as error:
        if "bad_alloc" in str(error) or "Failed to allocate" in str(error):
            raise MemoryError from error
        raise DamageError(
            "a network in the model is damaged; get a fresh copy or make it again"
        ) from error
