"""The node's decoding, held to the real cv_bridge wherever that is installed."""

import cv2
import numpy as np
import pytest
from ros.harness import new_header, raw
from skimage import data

from cgs_perception.ros.messages import decode, to_image

cv_bridge = pytest.importorskip("cv_bridge", reason="cv_bridge comes only with a full ROS 2", exc_type=ImportError)

CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "mono": 1}
BAYER = [f"bayer_{pattern}8" for pattern in ("rggb", "bggr", "gbrg", "grbg")]
LAYOUTS = [
    *((f"{name}{bits}", channels, f"u{bits // 8}") for name, channels in CHANNELS.items() for bits in (8, 16)),
    *((name, 1, "u1") for name in BAYER),
    ("yuv422", 2, "u1"),
    ("yuv422_yuy2", 2, "u1"),
]


@pytest.mark.parametrize(("encoding", "channels", "dtype"), LAYOUTS)
def test_raw_images_decode_as_in_cv_bridge(encoding, channels, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (48, 64, channels), dtype, endpoint=True)
    image = raw(pixels, encoding)
    expected = cv_bridge.CvBridge().imgmsg_to_cv2(image, "rgb8")
    assert cv2.absdiff(decode(image), expected).max() <= (dtype == "u2")


@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_compressed_images_decode_as_in_cv_bridge(kind):
    image = cv_bridge.CvBridge().cv2_to_compressed_imgmsg(data.coffee(), kind)
    expected = cv_bridge.CvBridge().compressed_imgmsg_to_cv2(image, "rgb8")
    assert cv2.absdiff(decode(image), expected).max() <= 2 * (kind == "jpg")


def test_cv_bridge_reads_the_debug_image():
    image = to_image(new_header(), data.coffee())
    assert np.array_equal(cv_bridge.CvBridge().imgmsg_to_cv2(image, "bgr8"), data.coffee()[..., ::-1])
