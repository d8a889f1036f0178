"""What another vehicle's camera would make of a picture."""

import cv2
import numpy as np

from cgs_perception.detections import Floats, Frame
from cgs_perception.media import weather
from cgs_perception.training.obstacles.pasting import log_uniform


def through_a_camera(image: Floats, rng: np.random.Generator) -> Frame:
    """Another sensor, lens and day."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    lit = grey.mean() > 60  # A night that is darkened further would hide what was pasted.
    image = np.asarray(grey + (image - grey) * rng.uniform(0.5, 1.3), np.float32)
    levels = (np.arange(256)[:, None] / 255) ** log_uniform(0.7, 1.4 if lit else 1.05, rng) * rng.uniform(0.92, 1.08, 3)
    curve = weather.to_frame(levels * rng.uniform(190, 280) + rng.uniform(0, 20))
    rgb = np.asarray(cv2.LUT(weather.to_frame(image), curve[None]), np.uint8)
    for condition in (weather.darkness, weather.rain, weather.glare, weather.blur):
        if rng.random() < 0.05 and (lit or condition is not weather.darkness):
            rgb = condition(rgb, rng)
    if rng.random() < 0.3:
        sharpness = rng.uniform(0.2, 1)
        rgb = np.asarray(
            cv2.addWeighted(rgb, 1 + sharpness, cv2.GaussianBlur(rgb, (0, 0), 1.3), -sharpness, 0), np.uint8
        )
    _, jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 99))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
