"""Drawing costs the detections nothing: it is skipped, or left to another thread."""

from types import SimpleNamespace

from ros.harness import raw, scene

from cgs_perception.detections import Detections
from cgs_perception.ros import topics
from cgs_perception.ros.camera import Camera


def test_drawing_is_handed_to_its_own_worker_and_only_while_someone_watches(rig):
    drawings = []
    camera = Camera(rig.probe, lambda rgb: Detections.from_records([]))
    inference = SimpleNamespace(submit=lambda key, job: job() or False)
    camera.start(inference, SimpleNamespace(submit=lambda key, job: drawings.append(job)))
    rig.name = f"{rig.namespace}/probe"
    rig.listen(topics.DETECTIONS)
    images = rig.probe.create_publisher(topics.IMAGE.type, "image", 1)

    def answered():
        image = raw(scene())
        images.publish(image)
        return rig.wait(lambda: rig.said(topics.DETECTIONS, image))

    answered()
    answered()
    assert not drawings
    rig.listen(topics.DEBUG_IMAGE)
    rig.wait(lambda: answered() and drawings)
    assert not rig.heard[topics.DEBUG_IMAGE]
    drawings[0]()
    rig.wait(lambda: rig.heard[topics.DEBUG_IMAGE])
