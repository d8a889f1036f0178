"""Messages in metres: 3D boxes, RViz markers, point clouds and the grid."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Detections, Floats
from cgs_perception.media.drawing import COLOURS
from cgs_perception.media.message_types import maker, new
from cgs_perception.media.picture_messages import hypotheses_of, ids_of
from cgs_perception.scene.ground import Placements
from cgs_perception.scene.motion import Motions

CLOUD_HEIGHT_M = 0.25
"""Above the road, since Nav2 discards points that lie on it."""
_XYZ = [(name, "<f4") for name in "xyz"]
TRACK = np.dtype(
    [
        *_XYZ,
        ("id", "<u4"),
        *((name, "<f4") for name in ("vx", "vy", "time_to_collision", "width", "sigma")),
        *((name, "u1") for name in ("in_corridor", "bridged", "doubtful", "scanned")),
    ]
)
_DATATYPES = {"uint8": 2, "uint32": 6, "float32": 7}
_UNKNOWN_ANGLE = math.pi**2 / 3
"""The variance of an angle that could be any."""
_LEAST_MARKER_M = 0.05
_TEXT_M = 0.4
_CUBE, _TEXT, _DELETE_ALL = 1, 9, 3


def pose_covariances(placed: Placements) -> Floats:
    """(G, 36) as ROS lays them out."""
    covariances = np.tile(np.eye(6) * _UNKNOWN_ANGLE, (len(placed), 1, 1))
    covariances[:, :3, :3] = placed.covariances
    return covariances.reshape(-1, 36)


def to_array_3d(header: Any, found: Detections, placed: Placements) -> Any:
    grounded, detections = found[placed.rows], []
    rows = zip(hypotheses_of(grounded), ids_of(grounded), _boxes(placed), pose_covariances(placed), strict=True)
    for hypothesis, name, box, covariance in rows:
        pose = new("geometry_msgs/PoseWithCovariance", pose=box.center, covariance=covariance)
        results = [new("vision_msgs/ObjectHypothesisWithPose", hypothesis=hypothesis, pose=pose)]
        detections.append(new("vision_msgs/Detection3D", header=header, results=results, bbox=box, id=name))
    return new("vision_msgs/Detection3DArray", header=header, detections=detections)


def to_markers(header: Any, found: Detections, placed: Placements) -> Any:
    """They replace the last frame's, and fade when no frame follows."""
    marker, vector = maker("visualization_msgs/Marker"), maker("geometry_msgs/Vector3")
    grounded, markers = found[placed.rows], [marker(header=header, action=_DELETE_ALL)]
    life = new("builtin_interfaces/Duration", sec=2)
    for number, (box, name) in enumerate(zip(_boxes(placed), ids_of(grounded), strict=True)):
        red, green, blue = (value / 255 for value in COLOURS[str(grounded.kinds[number])])
        faint, full = (new("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=alpha) for alpha in (0.6, 1.0))
        shared, centre = {"header": header, "id": number, "lifetime": life}, box.center.position
        scale = vector(**{axis: max(getattr(box.size, axis), _LEAST_MARKER_M) for axis in "xyz"})
        above = _pose(centre.x, centre.y, centre.z + box.size.z / 2 + _TEXT_M)
        text = f"{grounded.labels[number]} {name}".strip()
        markers += [
            marker(ns="boxes", type=_CUBE, pose=box.center, scale=scale, color=faint, **shared),
            marker(ns="labels", type=_TEXT, pose=above, scale=vector(z=_TEXT_M), color=full, text=text, **shared),
        ]
    return new("visualization_msgs/MarkerArray", markers=markers)


def to_cloud(header: Any, on_the_road: Floats) -> Any:
    return point_cloud(header, (on_the_road + np.array([0, 0, CLOUD_HEIGHT_M])).astype("<f4", "C").view(_XYZ))


def to_tracks(header: Any, found: Detections, placed: Placements, motions: Motions) -> Any:
    """A point for each thing, as radar drivers publish theirs."""
    tracks = np.zeros(len(placed), TRACK)
    (tracks["x"], tracks["y"], tracks["z"]), (tracks["vx"], tracks["vy"]) = placed.positions.T, motions.velocities.T
    tracks["time_to_collision"], tracks["in_corridor"] = motions.times_to_collision, motions.in_corridor
    tracks["width"], tracks["doubtful"], tracks["scanned"] = placed.sizes[:, 1], placed.doubtful, placed.scanned
    tracks["sigma"] = np.sqrt(placed.covariances[:, 0, 0] + placed.covariances[:, 1, 1])
    if found.track_ids is not None and found.bridged is not None:
        tracks["id"], tracks["bridged"] = found.track_ids[placed.rows], found.bridged[placed.rows]
    return point_cloud(header, tracks)


def point_cloud(header: Any, points: NDArray[np.void]) -> Any:
    fields = [
        new("sensor_msgs/PointField", name=name, offset=offset, datatype=_DATATYPES[kind.name], count=1)
        for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
    ]
    layout = {"height": 1, "width": len(points), "point_step": points.itemsize, "row_step": points.nbytes}
    data = points.ravel().view(np.uint8)
    return new("sensor_msgs/PointCloud2", header=header, fields=fields, data=data, is_dense=True, **layout)


def to_grid(header: Any, cells: NDArray[np.int8], origin_xy: Floats, cell_m: float) -> Any:
    layout = {"resolution": cell_m, "height": len(cells), "width": cells.shape[1]}
    info = new("nav_msgs/MapMetaData", map_load_time=header.stamp, origin=_pose(*origin_xy.tolist()), **layout)
    return new("nav_msgs/OccupancyGrid", header=header, info=info, data=cells.ravel())


def _pose(x: float = 0, y: float = 0, z: float = 0, yaw: float = 0) -> Any:
    turn = new("geometry_msgs/Quaternion", z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return new("geometry_msgs/Pose", position=new("geometry_msgs/Point", x=x, y=y, z=z), orientation=turn)


def _boxes(placed: Placements) -> list[Any]:
    rows = zip(np.column_stack([placed.centres, placed.yaws]).tolist(), placed.sizes.tolist(), strict=True)
    return [
        new(
            "vision_msgs/BoundingBox3D",
            center=_pose(*centre_and_yaw),
            size=new("geometry_msgs/Vector3", x=x, y=y, z=z),
        )
        for centre_and_yaw, (x, y, z) in rows
    ]
