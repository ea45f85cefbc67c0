"""Pictures as a tagger takes them: small, or as the vectors of a pretrained model."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise import hub
from lipwise.errors import MediaError
from lipwise.media.photos import photo, sides
from lipwise.runtime import usable_cores

_WANTED = "an image model with safetensors weights, such as facebook/dinov2-small"
_PRETRAINED_SIDE = 224
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's
_BATCH = 16


@dataclass(frozen=True)
class Eye:
    side: int  # pixels on a picture's shorter side
    model: str | None = None  # a pretrained one's name or folder
    longest: float = 4.0  # the ratio of its sides, over which a picture is seen in square tiles

    @classmethod
    def pretrained(cls, name: str) -> "Eye":
        name = os.path.abspath(name) if os.path.isdir(name) else name
        return cls(_loaded(name)[0], name)

    def see(self, paths: Sequence[Path]) -> Iterator[np.ndarray | MediaError]:
        """For each in turn, its tiles: (tiles, height, width, 3), or a vector for each."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            for at in range(0, len(paths), _BATCH):
                seen = list(pool.map(self._photo, paths[at : at + _BATCH]))
                good = [each for each in seen if isinstance(each, np.ndarray)]
                if self.model and good:
                    ends = np.cumsum([len(each) for each in good])
                    good = np.split(self._vectors(np.concatenate(good)), ends[:-1])
                made = iter(good)
                yield from (next(made) if isinstance(e, np.ndarray) else e for e in seen)

    def _photo(self, path: Path) -> np.ndarray | MediaError:
        try:
            shorter, longer = sides(path)
            whole = min(longer / shorter, 4) <= self.longest
            picture = photo(path, self.side, square=whole and bool(self.model))
        except MediaError as error:
            return error
        if whole:
            return picture[None]
        squares = sliding_window_view(picture, (self.side, self.side, 3)).reshape(
            -1, self.side, self.side, 3
        )
        count = round(2 * len(squares) / self.side) + 1
        return squares[np.linspace(0, len(squares) - 1, count).astype(int)]

    def _vectors(self, pictures: np.ndarray) -> np.ndarray:
        """The mean over the picture, beside a transformer's first token or else the greatest."""
        _, mean, spread, network = _loaded(str(self.model))
        import torch

        given = (pictures / np.float32(255) - mean) / spread
        states = network(torch.from_numpy(given).permute(0, 3, 1, 2)).last_hidden_state.numpy()
        if states.ndim == 4:
            return np.hstack([states.mean((2, 3)), states.max((2, 3)) / 4])
        return np.hstack([states.mean(1), states[:, 0]])


@lru_cache(1)
def _loaded(name: str) -> tuple[int, np.ndarray, np.ndarray, Any]:
    """Its side, mean, spread and network. transformers' own processors need torchvision."""
    with hub.loading(name, _WANTED) as transformers:
        about = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
        network = hub.weights(transformers.AutoModel, name, unused="pooler")
        if network.main_input_name != "pixel_values":
            raise ValueError("it does not take pictures alone")
        side = min(getattr(network.config, "image_size", _PRETRAINED_SIDE), _PRETRAINED_SIDE)
        mean, spread = about.get("image_mean", _MEAN), about.get("image_std", _SPREAD)
        return side, np.array(mean, np.float32), np.array(spread, np.float32), network
