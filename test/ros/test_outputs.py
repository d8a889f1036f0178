"""An output costs nothing until someone subscribes, and drawing is left to another thread."""

from contextlib import ExitStack
from types import SimpleNamespace

from ros.harness import new_header, scene

from cgs_perception.ros import topics
from cgs_perception.ros.outputs import Outputs
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.visibility import Visibility
from cgs_perception.scene.window import Window


def test_drawing_is_handed_to_its_own_worker_and_only_while_someone_watches(rig):
    drawings, frame = [], (new_header(), scene(), Outcome(Visibility()), Window.of(scene(), (0, 0, 0, 0)))
    drawing = SimpleNamespace(submit=lambda key, job: drawings.append(job))
    outputs = Outputs(ExitStack(), rig.probe, "", CameraParameters(), None)
    outputs.pictures(*frame, drawing)
    assert not drawings
    rig.name = f"{rig.namespace}/probe"
    rig.listen(topics.DEBUG_IMAGE)
    rig.wait(lambda: outputs.pictures(*frame, drawing) or drawings)
    assert not rig.heard[topics.DEBUG_IMAGE]
    rig.wait(lambda: drawings[0]() or rig.heard[topics.DEBUG_IMAGE])
