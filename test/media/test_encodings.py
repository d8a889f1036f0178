import array
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import picture
from PIL import Image

from cgs_perception.errors import InputError
from cgs_perception.media.encodings import ENCODINGS, decode_compressed, decode_raw
from cgs_perception.media.images import encode_image

RGB = picture()
HEIGHT, WIDTH = RGB.shape[:2]
COLOUR = [name for name in ENCODINGS if not name.startswith(("mono", "8uc1"))]


def yuv(rgb):
    """BT.601, limited range."""
    matrix = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]])
    return np.moveaxis((rgb / 255 @ matrix.T + (16, 128, 128)).round().astype(np.uint8), 2, 0)


def rows_of(encoding, big_endian=False):
    """The picture in that encoding, from the encoding's definition, as rows of bytes."""
    name = {"8uc3": "bgr8", "8uc4": "bgra8", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}.get(encoding, encoding)
    y, u, v = yuv(RGB)
    if name in ("uyvy", "yuyv"):
        planes = {"u": iter([u[:, ::2]]), "v": iter([v[:, ::2]]), "y": iter([y[:, ::2], y[:, 1::2]])}
        return np.dstack([next(planes[letter]) for letter in name]).reshape(HEIGHT, -1)
    if name in ("nv12", "nv21"):
        pairs = np.dstack((u, v) if name == "nv12" else (v, u))[::2, ::2]
        return np.vstack([y, pairs.reshape(HEIGHT // 2, -1)])
    order = name.rstrip("168")
    if order.startswith("bayer"):
        channel = np.tile(np.reshape(["rgb".index(letter) for letter in order[-4:]], (2, 2)), (HEIGHT // 2, WIDTH // 2))
        pixels = np.take_along_axis(RGB, channel[..., None], 2)
    else:
        pixels = np.dstack([RGB[..., "rgb".find(letter)] for letter in ("r" if order == "mono" else order)])
    if name.endswith("16"):
        pixels = (pixels.astype(np.uint16) * 256 + 128).astype(">u2" if big_endian else "<u2")
    return pixels.reshape(HEIGHT, -1).view(np.uint8)


def decode(encoding, padding=0, big_endian=False):
    rows = np.pad(rows_of(encoding, big_endian), ((0, 0), (0, padding)), constant_values=255)
    return decode_raw(encoding, HEIGHT, WIDTH, rows.shape[1], big_endian, array.array("B", rows.tobytes()))


@pytest.mark.parametrize("encoding", COLOUR)
def test_a_colour_encoding_gives_the_picture_at_any_step_and_byte_order(encoding):
    rgb = decode(encoding)
    assert (rgb.dtype, rgb.flags.c_contiguous) == (np.uint8, True)
    assert np.abs(rgb.astype(int) - RGB).max() <= (6 if encoding.startswith(("bayer", "nv", "yu", "uy")) else 1)
    assert np.array_equal(decode(encoding, padding=7, big_endian=True), rgb)


@pytest.mark.parametrize("encoding", ["mono8", "mono16"])
def test_mono_fills_every_channel(encoding):
    assert np.abs(decode(encoding, 3, True).astype(int) - RGB[..., :1]).max() <= 1


def test_padded_rows_decode_and_a_frame_one_byte_short_is_refused():
    rgb = picture(480, 641)
    data = np.pad(rgb[..., ::-1].reshape(480, -1), ((0, 0), (0, 61))).tobytes()
    assert np.array_equal(decode_raw("bgr8", 480, 641, 1984, 0, data), rgb)
    with pytest.raises(InputError, match="needs 952320 bytes, but has 952319"):
        decode_raw("bgr8", 480, 641, 1984, 0, data[:-1])


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (("32FC1", 2, 2, 8), "32FC1"),
        (("16UC1", 2, 2, 4), "16UC1"),
        (("rgb8", 0, 0, 0), "empty"),
        (("rgb8", 2, 2, 5), "step of at least 6"),
        (("nv21", 3, 2, 2), "odd side"),
        (("mono8", 50_000, 50_000, 50_000), "over the limit"),
    ],
)
def test_a_bad_header_is_refused_with_its_reason(header, reason):
    with pytest.raises(InputError, match=reason):
        decode_raw(*header, 0, bytes(64))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(ENCODINGS), *[st.integers(0, 5)] * 2, st.integers(0, 41), st.booleans(), st.integers(0, 300))
def test_any_header_decodes_to_its_size_or_is_refused(encoding, height, width, step, big_endian, length):
    try:
        rgb = decode_raw(encoding, height, width, step, big_endian, bytes(length))
    except InputError:
        return
    assert rgb.shape == (height, width, 3)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_neither_padding_nor_bytes_after_the_last_row_change_a_pixel(encoding):
    random = np.random.default_rng(0)
    rows, row_bytes = rows_of({"8uc1": "mono8"}.get(encoding, encoding)).shape
    for height, width, padding in random.integers(1, 20, (10, 3)) * (2, 2, 1):
        shape = rows * height // HEIGHT, row_bytes * width // WIDTH + padding
        padded = random.integers(0, 256, shape, np.uint8)
        tight = decode_raw(encoding, height, width, shape[1] - padding, 0, padded[:, :-padding].tobytes())
        assert np.array_equal(decode_raw(encoding, height, width, shape[1], 0, padded.tobytes() + b"end"), tight)
        with pytest.raises(InputError, match="bytes"):
            decode_raw(encoding, height, width, shape[1], 0, padded.tobytes()[:-1])


def test_compressed_bytes_decode_and_half_of_them_are_refused():
    assert np.array_equal(decode_compressed(array.array("B", encode_image(RGB, "png"))), RGB)
    jpeg = encode_image(picture(200, 300))
    assert np.abs(decode_compressed(jpeg).astype(int) - picture(200, 300)).mean() < 2
    for bad in (jpeg[: len(jpeg) // 2], b""):
        with pytest.raises(InputError):
            decode_compressed(bad)


@pytest.mark.parametrize(
    "encoding", [name for name in ENCODINGS if name.startswith(("rgb", "bgr", "mono", "bayer", "yuv422"))]
)
def test_the_pixels_are_those_of_cv_bridge(encoding):
    cv_bridge = pytest.importorskip("cv_bridge", exc_type=ImportError)
    rows = rows_of(encoding)
    image = pytest.importorskip("sensor_msgs.msg").Image(
        encoding=encoding, height=HEIGHT, width=WIDTH, step=rows.shape[1], data=rows.tobytes()
    )
    bridge = cv_bridge.CvBridge()
    try:
        bridge.encoding_to_cvtype2(encoding)
    except cv_bridge.CvBridgeError:
        pytest.skip(f"this cv_bridge has no {encoding}")
    theirs = bridge.imgmsg_to_cv2(image, "rgb8")
    assert np.abs(decode(encoding).astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensor_with_fewer_than_16_bits_gives_the_same_picture(bits):
    grey = np.ascontiguousarray(RGB[..., 0])
    wide = (grey * ((2**bits - 1) / 255)).round().astype("<u2")
    assert np.array_equal(decode_raw("mono16", HEIGHT, WIDTH, 2 * WIDTH, False, wide.tobytes())[..., 0], grey)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_compressed_bayer_mosaic_is_demosaiced(kind):
    Image.fromarray(rows_of("bayer_rggb8")).save(packed := io.BytesIO(), kind, quality=100)
    decoded = decode_compressed(packed.getvalue(), f"bayer_rggb8; {kind} compressed")
    assert np.abs(decoded - decode("bayer_rggb8").astype(int)).max() <= 2


@pytest.mark.parametrize("share", [0.35, 0.6, 0.9])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_a_jpeg_that_is_cut_short_and_then_closed_is_refused(share, options):
    noise = np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)
    Image.fromarray(noise).save(packed := io.BytesIO(), "jpeg", **options)
    with pytest.raises(InputError, match="ends before its picture does"):
        decode_compressed(packed.getvalue()[: int(share * packed.tell())] + b"\xff\xd9")


def test_a_jpeg_that_really_ends_in_grey_is_read():
    grey = np.full((64, 64, 3), 128, np.uint8)
    assert np.array_equal(decode_compressed(encode_image(grey)), grey)
