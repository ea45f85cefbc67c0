"""A pretrained speech model as an encoder of the voice: wav2vec 2.0, HuBERT, WavLM and such."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np

from lipwise import hub
from lipwise.frames import SAMPLE_RATE
from lipwise.streams import cache as store
from lipwise.streams.encoder import Encoder
from lipwise.streams.signal import Form, Rows, StoredSignal
from lipwise.streams.voice import HOP, RATE

_WANTED = "a speech model with safetensors weights, such as facebook/wav2vec2-base-960h"
_STRIDE = 2
_WINDOW = 400  # samples that its first frame takes
_REACH = RATE  # frames of context; it has no true limit
_DEPTH = 2 / 3  # of its layers, at which words differ the most
_loading = Lock()


@dataclass(frozen=True)
class Pretrained:
    about: dict[str, Any]  # its name, layer and width

    @classmethod
    def named(cls, name: str) -> "Pretrained":
        """From NAME or NAME@LAYER."""
        model, _, layer = name.rpartition("@")
        model, layer = (model, layer) if layer.isdecimal() else (name, "")
        model = str(Path(model).absolute()) if Path(model).is_dir() else model
        with hub.loading(model, _WANTED) as transformers:
            config = transformers.AutoConfig.from_pretrained(model, **hub.NO_CODE)
            if math.prod(getattr(config, "conv_stride", ())) != _STRIDE * HOP:
                raise ValueError("it does not turn a waveform into 50 frames a second")
            depth = int(layer or round(_DEPTH * config.num_hidden_layers))
            if not 1 <= depth <= config.num_hidden_layers:
                raise ValueError(f"its layers are 1 to {config.num_hidden_layers}")
        return cls({"name": model, "layer": depth, "width": int(config.hidden_size)})

    def unpack(self) -> Encoder:
        return Encoder(self._cached, _REACH, _STRIDE, np.ravel)

    def _cached(self, samples: np.ndarray) -> list[np.ndarray]:
        """It is a hundred times slower than the bundled encoder, so its frames are kept."""
        form = Form(RATE // _STRIDE, "<f2", (self.about["width"],))
        entry = store.entry_for(samples.data, str(self.about))
        frames = StoredSignal(entry, form, entry, lambda: [self._rows(samples)], Event())
        return [frames.read(0, len(frames))[0].astype(np.float32)[None]]

    def _rows(self, samples: np.ndarray) -> Rows:
        with _loading:
            extractor, model = _loaded(self.about["name"], self.about["layer"])
        margin = (_WINDOW - _STRIDE * HOP) // 2
        padded = np.pad(samples, (margin, margin + -len(samples) % (_STRIDE * HOP)))
        given = extractor(padded, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
        values = model(given).last_hidden_state[0].numpy()
        return values, np.ones(len(values))


@cache
def _loaded(name: str, layer: int) -> tuple[Any, Any]:
    with hub.loading(name, _WANTED) as transformers:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, **hub.NO_CODE)
        unmasked = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}  # which takes a weight away
        model = hub.weights(transformers.AutoModel, name, None, num_hidden_layers=layer, **unmasked)
    return extractor, model
