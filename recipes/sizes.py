"""Count every preset, for `lipwise models`, which runs without PyTorch."""

import torch

from lipwise.nets import Network
from lipwise.nets.sizes import size_of, size_of_keywords
from lipwise.presets import SIZES
from lipwise.presets.keywords import NETWORKS
from lipwise.presets.table import ROWS
from lipwise.streams.features import Features

if __name__ == "__main__":
    with torch.device("meta"):
        sizes = {name: size_of(Network(row.design.architecture, 500)) for name, row in ROWS.items()}
    for name, spec in NETWORKS.items():
        heard = Features.named(spec.features, "voice")
        sizes[name] = size_of_keywords(spec, 500, heard.width, heard.rate)
    lines = (f' "{name}": {list(size)}' for name, size in sizes.items())
    SIZES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
