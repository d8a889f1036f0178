import struct
import zlib

import numpy as np
import pytest
from labelled import found, picture, save_picture
from PIL import Image

from cgs_perception.errors import InputError
from cgs_perception.media.drawing import COLOURS, draw
from cgs_perception.media.images import image_size, read_image


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tiff", "a.ppm", "é ü.PNG"])
def test_a_lossless_file_gives_its_pixels(tmp_path, name):
    assert np.array_equal(read_image(save_picture(tmp_path / name)), picture())


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("P", "a.png")])
def test_other_colour_modes_give_the_same_picture(tmp_path, mode, name):
    image = Image.fromarray(picture())
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name, quality=98)
    assert np.abs(read_image(tmp_path / name).astype(int) - picture()).mean() < 3


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_grey_is_scaled_not_clipped(tmp_path, name, dtype, scale):
    grey = picture()[..., 0]
    Image.fromarray(grey.astype(dtype) * scale).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), np.dstack([grey] * 3))


def test_an_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture())).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), picture())
    assert image_size(tmp_path / "a.png") == (64, 48)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_half_a_file_is_refused_by_name(tmp_path, name):
    path = save_picture(tmp_path / name, 200, 300)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read_image(path)


@pytest.mark.parametrize("content", [b"", b"not a picture", None])
def test_what_is_no_image_is_refused_by_name(tmp_path, content):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.jpg: (not an image|No such file)"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("size", [(50_000, 50_000), (20_000, 10), (9_000, 9_000)])
def test_a_small_file_that_claims_a_huge_size_is_refused(tmp_path, size):
    data = bytearray(save_picture(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="over the limit"):
        read_image(tmp_path / "a.png")


def test_drawing_frames_the_object_and_leaves_the_original():
    rgb = picture(200, 300)
    drawn = draw(rgb, found(("unknown", 0.9, [100, 80, 140, 120]), ("véhicule", 0.8, [200, 80, 260, 150])))
    assert np.array_equal(rgb, picture(200, 300))
    assert np.array_equal(drawn[80:120, 100:140], rgb[80:120, 100:140])
    assert (tuple(drawn[100, 99]), tuple(drawn[100, 199])) == (COLOURS["unknown"], COLOURS["known"])


def test_an_image_one_pixel_wide_is_read_and_drawn_on(tmp_path):
    rgb = read_image(save_picture(tmp_path / "a.png", 9, 1))
    assert draw(rgb, found(("car", 0.9, [0, 0, 1, 9]))).shape == (9, 1, 3)
