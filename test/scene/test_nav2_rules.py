"""Our clouds under the rules of Nav2's collision monitor and obstacle layer, with the values that we ship."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from staged_scenes import Drive, box

from cgs_perception.media.metric_messages import CLOUD_HEIGHT_M
from cgs_perception.scene.ground import GroundSettings
from cgs_perception.scene.metres import curtain
from cgs_perception.scene.pose import CameraPose

JAZZY, HUMBLE, OURS = (
    yaml.safe_load((Path(__file__).parents[2] / "config" / f"{name}.yaml").read_text())
    for name in ("nav2", "nav2_humble", "nav2_detector")
)
ROBOT = {name: OURS["/**"]["ros__parameters"][name] for name in ("front_m", "corridor_m")}
STOCK_RADIUS_M = 0.22


def stops(config, points, speed):
    monitor = config["collision_monitor"]["ros__parameters"]
    zone, source = monitor["CameraStop"], monitor["camera"]
    assert source["min_height"] <= CLOUD_HEIGHT_M <= source["max_height"]
    if zone["type"] == "velocity_polygon":  # The first whose range holds the commanded speed.
        parts = map(zone.get, zone["velocity_polygons"])
        corners = json.loads(
            next(each for each in parts if each["linear_min"] <= speed <= each["linear_max"])["points"]
        )
    else:
        corners = np.reshape(zone["points"], (-1, 2))
    inside = ((points[:, :2] > np.min(corners, 0)) & (points[:, :2] < np.max(corners, 0))).all(1).sum()
    return inside >= zone["min_points"] if "min_points" in zone else inside > zone["max_points"]


@pytest.mark.parametrize("config", [JAZZY, HUMBLE], ids=["jazzy", "humble"])
@pytest.mark.parametrize("camera_m", [0.3, 1.5])
@pytest.mark.parametrize("width", [0.2, 0.45, 1, 2])
@pytest.mark.parametrize("left", [0, 0.2])
def test_an_obstacle_trips_the_stop_polygon_before_contact_and_still_at_half_a_metre(config, camera_m, width, left):
    pose = CameraPose.from_height(camera_m)

    def tripped(x, height):
        thing = ("unknown", box(x, left, width, height, pose))
        return thing[1][3] - thing[1][1] > 4 and stops(config, Drive(camera_m, **ROBOT).see(thing).obstacles, 0.5)

    assert any(tripped(x, 0.2) for x in np.arange(4, STOCK_RADIUS_M + 0.2, -0.1))
    assert (tripped(0.5, 1.6), tripped(6, 1.6)) == (True, False)


def test_a_blind_robot_may_back_away_and_turn_but_not_go_on():
    unseen = curtain(GroundSettings(**ROBOT), None)
    assert [stops(JAZZY, unseen, speed) for speed in (0.3, 0, -0.3)] == [True, False, False]
    assert "camera" not in JAZZY["collision_monitor"]["ros__parameters"]["FootprintApproach"]["sources_names"]
    assert stops(HUMBLE, unseen, 0.3)


@pytest.mark.parametrize("name", ["local_costmap", "global_costmap"])
def test_no_ray_clears_a_mark_in_the_blind_zone(name):
    costmap = JAZZY[name][name]["ros__parameters"]
    view, drive = costmap["camera_layer"]["view"], Drive()
    drive.bonnet_row = 92  # The road begins at 5.9 m, as it does for KITTI's camera.
    metres = drive.see()
    _, columns = np.nonzero(metres.grid() == 0)
    nearest_seen_m = metres.view.origin[0] + columns.min() * metres.view.cell_m
    assert 5 < nearest_seen_m <= view["raytrace_min_range"] < costmap.get("width", 100) / 2
    assert np.hypot(*metres.far_edge().T[:2]).max() > view["raytrace_min_range"]
    assert costmap["plugins"].index("camera_layer") < costmap["plugins"].index("inflation_layer")
