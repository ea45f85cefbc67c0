"""Pictures as a tagger takes them: small, or as the vectors of a pretrained model."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lipwise import hub
from lipwise.errors import MediaError
from lipwise.media.photos import photo
from lipwise.runtime import usable_cores

_WANTED = "an image model with safetensors weights, such as facebook/dinov2-small"
_PRETRAINED_SIDE = 224
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's
_BATCH = 16


@dataclass(frozen=True)
class Eye:
    side: int  # pixels on a picture's shorter side
    model: str | None = None  # a pretrained one's name or folder

    @classmethod
    def pretrained(cls, name: str) -> "Eye":
        eye = cls(_PRETRAINED_SIDE, os.path.abspath(name) if os.path.isdir(name) else name)
        return cls(eye._loaded[0], eye.model)

    def see(self, paths: Sequence[Path]) -> Iterator[np.ndarray | MediaError]:
        """One for each, in order."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            for at in range(0, len(paths), _BATCH):
                seen = list(pool.map(self._photo, paths[at : at + _BATCH]))
                good = [each for each in seen if isinstance(each, np.ndarray)]
                vectors = iter(self._vectors(good) if self.model and good else good)
                yield from (next(vectors) if isinstance(e, np.ndarray) else e for e in seen)

    def _photo(self, path: Path) -> np.ndarray | MediaError:
        try:
            return photo(path, self.side, square=bool(self.model))
        except MediaError as error:
            return error

    @cached_property
    def _loaded(self) -> tuple[int, np.ndarray, np.ndarray, Any]:
        """Its side, mean, spread and network. transformers' own processors need torchvision."""
        name = str(self.model)
        with hub.loading(name, _WANTED) as transformers:
            about = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
            network = hub.weights(transformers.AutoModel, name, unused="pooler")
            if network.main_input_name != "pixel_values":
                raise ValueError("it does not take pictures alone")
            side = min(getattr(network.config, "image_size", _PRETRAINED_SIDE), _PRETRAINED_SIDE)
            mean, spread = about.get("image_mean", _MEAN), about.get("image_std", _SPREAD)
            return side, np.array(mean, np.float32), np.array(spread, np.float32), network

    def _vectors(self, pictures: list[np.ndarray]) -> np.ndarray:
        """The mean over the picture, beside a transformer's first token or else the greatest."""
        _, mean, spread, network = self._loaded
        import torch

        given = (np.stack(pictures) / np.float32(255) - mean) / spread
        states = network(torch.from_numpy(given).permute(0, 3, 1, 2)).last_hidden_state.numpy()
        if states.ndim == 4:
            return np.hstack([states.mean((2, 3)), states.max((2, 3)) / 4])
        return np.hstack([states.mean(1), states[:, 0]])
