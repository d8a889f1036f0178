from types import SimpleNamespace

import numpy as np

from cgs_perception.decision.search import search
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.decision.templates import REGIONS, Template, View


def test_a_view_that_is_rounded_just_past_its_maps_is_still_searched():
    maps = {"feature_map": np.ones((28, 42, 4), np.float32), "surfaces": np.ones((2, 112, 168), np.float32)}
    view_hw = np.nextafter(np.float32([448, 672]), np.float32(999))
    candidates = SimpleNamespace(view_hw=view_hw, boxes_xyxy=np.float32([[0, 0, 0.5, 0.5]]), **maps)
    boxes = search([Template(np.ones((len(REGIONS), 4), np.float32), 0, 1)], View.of(candidates), 3)[0]
    assert boxes.max() <= 42
    assert SurfaceMap.of(candidates).extent.tolist() == [168, 112, 168, 112]
