"""Messages in metres: 3D boxes, RViz markers, point clouds and the grid."""

import math
from array import array

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from nav_msgs.msg import MapMetaData, OccupancyGrid
from numpy.typing import NDArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from vision_msgs.msg import BoundingBox3D, Detection3D, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from cgs_perception.detections import Detections, Floats
from cgs_perception.media.drawing import COLOURS
from cgs_perception.ros.messages import ids_of, results_of
from cgs_perception.scene.ground import Placements

CLOUD_HEIGHT_M = 0.25
"""Above the road, since Nav2 discards points that lie on it."""
_UNKNOWN_ANGLE = math.pi**2 / 3
"""The variance of an angle that could be any."""
_LEAST_MARKER_M = 0.05
_TEXT_M = 0.4
_MARKER_LIFE = Duration(sec=2)
_XYZ = [PointField(name=name, offset=4 * n, datatype=PointField.FLOAT32, count=1) for n, name in enumerate("xyz")]


def to_array_3d(header: Header, found: Detections, placed: Placements) -> Detection3DArray:
    grounded, detections = found[placed.rows], []
    rows = zip(results_of(grounded), ids_of(grounded), _boxes(placed), placed.covariances, strict=True)
    for result, name, box, of_position in rows:
        covariance = np.eye(6) * _UNKNOWN_ANGLE
        covariance[:3, :3] = of_position
        result.pose.pose, result.pose.covariance = box.center, covariance.ravel()
        detections.append(Detection3D(header=header, results=[result], bbox=box, id=name))
    return Detection3DArray(header=header, detections=detections)


def to_markers(header: Header, found: Detections, placed: Placements) -> MarkerArray:
    """They replace the last frame's, and fade when no frame follows."""
    grounded, markers = found[placed.rows], [Marker(header=header, action=Marker.DELETEALL)]
    for number, (box, name) in enumerate(zip(_boxes(placed), ids_of(grounded), strict=True)):
        red, green, blue = (value / 255 for value in COLOURS[str(grounded.kinds[number])])
        shared = {"header": header, "id": number, "lifetime": _MARKER_LIFE}
        centre, size = box.center.position, box.size
        cube = Marker(ns="boxes", type=Marker.CUBE, pose=box.center, **shared)
        cube.scale = Vector3(**{axis: max(getattr(size, axis), _LEAST_MARKER_M) for axis in "xyz"})
        cube.color = ColorRGBA(r=red, g=green, b=blue, a=0.6)
        text = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, scale=Vector3(z=_TEXT_M), **shared)
        text.text, text.color = f"{grounded.labels[number]} {name}".strip(), ColorRGBA(r=red, g=green, b=blue, a=1.0)
        text.pose.position = Point(x=centre.x, y=centre.y, z=centre.z + size.z / 2 + _TEXT_M)
        markers += [cube, text]
    return MarkerArray(markers=markers)


def to_cloud(header: Header, on_the_road: Floats) -> PointCloud2:
    points = (on_the_road + np.array([0, 0, CLOUD_HEIGHT_M])).astype("<f4")
    layout = {"height": 1, "width": len(points), "fields": _XYZ, "point_step": 12, "row_step": points.nbytes}
    return PointCloud2(header=header, data=array("B", points.tobytes()), is_dense=True, **layout)


def to_grid(header: Header, cells: NDArray[np.int8], origin_xy: Floats, cell_m: float) -> OccupancyGrid:
    info = MapMetaData(map_load_time=header.stamp, resolution=cell_m, height=len(cells), width=cells.shape[1])
    info.origin.position.x, info.origin.position.y = origin_xy.tolist()
    return OccupancyGrid(header=header, info=info, data=array("b", cells.tobytes()))


def _boxes(placed: Placements) -> list[BoundingBox3D]:
    rows = zip(placed.centres.tolist(), placed.yaws.tolist(), placed.sizes.tolist(), strict=True)
    return [
        BoundingBox3D(
            center=Pose(
                position=Point(x=x, y=y, z=z), orientation=Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
            ),
            size=Vector3(x=length, y=width, z=height),
        )
        for (x, y, z), yaw, (length, width, height) in rows
    ]
