"""A contact sheet of mouth crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lipwise.frames import CROP
from lipwise.storage import replacing

MOST_CROPS = 150

_COLUMNS = 15
_GAP, _CAPTION = 3, 15  # pixels


def write_sheet(path: Path, cells: Sequence[tuple[float, np.ndarray, float]]) -> None:
    """Draw each (seconds, crop, weight) with its time, framed in colour where the face was lost."""
    width, height = CROP + _GAP, CROP + _CAPTION
    rows = -(-len(cells) // _COLUMNS)
    size = (min(len(cells), _COLUMNS) * width + _GAP, rows * height + _GAP)
    sheet = Image.new("RGB" if any(weight < 1 for *_, weight in cells) else "L", size, "white")
    draw = ImageDraw.Draw(sheet)
    for index, (seconds, crop, weight) in enumerate(cells):
        row, column = divmod(index, _COLUMNS)
        x, y = _GAP + column * width, _GAP + row * height
        sheet.paste(Image.fromarray(crop), (x, y))
        caption, colour = f"{seconds:.2f} s", "black"
        if weight < 1:
            caption += "  bridged" if weight else "  no face"
            colour = "darkorange" if weight else "red"
            draw.rectangle((x, y, x + CROP - 1, y + CROP - 1), outline=colour, width=3)
        draw.text((x + 1, y + CROP + 1), caption, colour)
    with replacing(path, durable=False) as file:
        sheet.save(file, "PNG", compress_level=1)
