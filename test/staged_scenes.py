"""Upright boards on a flat road, as a 640x480 camera with a focal length of 500 px and a lidar would see them."""

from dataclasses import replace

import numpy as np
from labelled import found

from cgs_perception.media.message_types import new, new_header
from cgs_perception.media.metric_messages import point_cloud
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.ground import GroundSettings
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen
from cgs_perception.scene.sensors import Sensors
from cgs_perception.scene.surveyor import Mount, Surveyor

K = [500, 0, 320, 0, 500, 240, 0, 0, 1]
CAMERA, LEVEL = CameraModel(640, 480, K), CameraPose.from_height(1.5)
CALIBRATION = f"image_width: 640\nimage_height: 480\ncamera_matrix: {{rows: 3, cols: 3, data: {K}}}\n"


def optical(points, pose=LEVEL):
    return (np.asarray(points, float) - pose.matrix[:3, 3]) @ pose.matrix[:3, :3]


def box(x, y=0, width=0.6, height=0.8, pose=LEVEL, foot=0):
    corners = optical([(x, y + width / 2, height), (x, y - width / 2, foot)], pose)
    return CAMERA.pixels(corners).ravel().clip(0, (640, 480) * 2).tolist()


def face_points(x, y=0, width=0.6, height=0.8):
    return [(x, y + a, b) for a in np.arange(0.05 - width / 2, width / 2, 0.1) for b in np.arange(0.05, height, 0.1)]


def road_points():
    return [(x, y, 0) for x in np.arange(4, 45, 0.4) for y in np.arange(-3, 3, 0.1)]


def cloud(stamp_ns, frame_id, points):
    xyz = np.array(points, "<f4", order="C").view([(name, "<f4") for name in "xyz"])
    return point_cloud(new_header(stamp_ns, frame_id), xyz)


def odometry(stamp_ns, forward, yaw_rate=0.0):
    linear, angular = new("geometry_msgs/Vector3", x=forward), new("geometry_msgs/Vector3", z=yaw_rate)
    twist = new("geometry_msgs/TwistWithCovariance", twist=new("geometry_msgs/Twist", linear=linear, angular=angular))
    return new("nav_msgs/Odometry", header=new_header(stamp_ns, "odom"), twist=twist)


class Drive:
    """A surveyor that is shown ten frames a second, with the road free up to 47 m and each thing under one id."""

    def __init__(self, height_m=1.5, **settings):
        self.sensors, self.stamp_ns, self.bonnet_row = Sensors(), 10**10, 120
        self.surveyor = Surveyor(Mount(height_m=height_m), GroundSettings(**settings), self.sensors)

    def see(self, *things):
        """Each is a label and a box."""
        count, stamp_ns, self.stamp_ns = len(things), self.stamp_ns, self.stamp_ns + 10**8
        boxes = found(*((label, 0.9, each) for label, each in things))
        boxes = replace(boxes, track_ids=np.arange(count) + 1, bridged=np.zeros(count, bool))
        road = RoadSeen(
            np.full(160, self.bonnet_row), np.full(160, 64), np.zeros(160, bool), 120, np.array([160, 120.0])
        )
        return self.surveyor.measure(boxes, road, CAMERA, CAMERA, "camera", stamp_ns)
