"""What another vehicle's camera would make of a picture."""

import cv2
import numpy as np

from cgs_perception.detections import Floats, Frame
from cgs_perception.media import weather
from cgs_perception.training.obstacles.pasting import Picture, log_uniform
from cgs_perception.training.surfaces import BACKGROUND, UNSURE


def add_bonnet(image: Floats, picture: Picture, rng: np.random.Generator) -> None:
    height, width = picture.surfaces.shape
    across = (np.arange(width) - rng.uniform(0, width)) / width
    covered = np.arange(height)[:, None] > height * (rng.uniform(0.78, 0.95) + rng.uniform(0, 0.12) * across**2)
    sheen = cv2.blur(image[::-1], (25, 5)) * rng.uniform(0.05, 0.35) + rng.uniform(5, 90) + rng.uniform(0, 20, 3)
    image[covered] = sheen[covered]
    picture.surfaces[covered] = BACKGROUND
    x0, y0, x1, y1 = picture.boxes_xyxy.astype(int).T
    sunk = covered[y1.clip(0, height - 1), (x0 + x1).clip(0, 2 * width - 1) // 2]
    for index in np.flatnonzero(sunk):
        picture.surfaces[y0[index] : y1[index], x0[index] : x1[index]] = UNSURE
    picture.boxes_xyxy = picture.boxes_xyxy[~sunk]


def through_a_camera(image: Floats, rng: np.random.Generator) -> Frame:
    """Another sensor, lens and day."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    image = np.asarray(grey + (image - grey) * rng.uniform(0.5, 1.3), np.float32)
    levels = (np.arange(256)[:, None] / 255) ** log_uniform(0.7, 1.4, rng) * rng.uniform(0.92, 1.08, 3)
    curve = weather.to_frame(levels * rng.uniform(190, 280) + rng.uniform(0, 20))
    rgb = np.asarray(cv2.LUT(weather.to_frame(image), curve[None]), np.uint8)
    for condition in (weather.darkness, weather.rain, weather.glare, weather.blur):
        if rng.random() < 0.06:
            rgb = condition(rgb, rng)
    if rng.random() < 0.3:
        sharpness = rng.uniform(0.2, 1)
        rgb = np.asarray(
            cv2.addWeighted(rgb, 1 + sharpness, cv2.GaussianBlur(rgb, (0, 0), 1.3), -sharpness, 0), np.uint8
        )
    _, jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 99))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
