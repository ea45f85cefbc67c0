"""Still pictures in the forms that people save them in."""

import numpy as np
import pytest
from PIL import Image

from lipwise.errors import MediaError
from lipwise.media.photos import photo


def test_pictures_as_phones_save_them(tmp_path):
    grey = np.full((96, 128), 255, np.uint8)
    grey[:48, :40], grey[60:, 70:] = 0, 128
    picture, turned = Image.fromarray(grey), Image.Exif()
    turned[0x0112] = 6
    picture.convert("RGB").save(tmp_path / "plain.png")
    picture.rotate(90, expand=True).save(tmp_path / "turned.JPG", exif=turned, quality=95)
    picture.convert("CMYK").save(tmp_path / "cmyk.jpg", quality=95)
    picture.convert("P").save(tmp_path / "palette.gif")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * grey] * 3 + [255 - grey])).save(tmp_path / "alpha.png")
    plain = photo(tmp_path / "plain.png", 48).astype(int)
    for path in tmp_path.iterdir():
        assert np.abs(photo(path, 48) - plain).mean() < 3, path.name
    (cut := tmp_path / "cut.jpg").write_bytes((tmp_path / "cmyk.jpg").read_bytes()[:-300])
    picture.save(tmp_path / "program.eps")
    for path, cause in ((cut, "damaged"), (tmp_path / "program.eps", "not a picture")):
        with pytest.raises(MediaError, match=cause):
            photo(path, 48)
