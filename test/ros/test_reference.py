"""The parameter file and the manual say what the code declares."""

import re

import pytest
import yaml
from ros.harness import LAUNCH_FILE, ROOT
from ros.launch_stand_in import load

from cgs_perception.decision.settings import Settings
from cgs_perception.errors import InputError
from cgs_perception.ros import topics
from cgs_perception.ros.autoware import OBJECTS, ROIS
from cgs_perception.ros.parameters import SCHEMA, CameraParameters, is_ours, parse_cameras, parse_parameters

ROS_TYPES = {"string": "string", "integer": "integer", "number": "double", "boolean": "bool", "array": "list"}


def table(heading, page="node.md"):
    """The rows of the first table under that heading of the manual, without code marks."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    rows = re.search(r"(?m)(^\|.*\n)+", section)[0].replace("`", "").splitlines()[2:]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]


def test_the_parameter_file_holds_every_default():
    given = yaml.safe_load((ROOT / "config/detector.yaml").read_text())["/**"]["ros__parameters"]
    assert given == {name: schema["default"] for name, schema in SCHEMA.items()}
    assert parse_parameters(given).settings == Settings()


@pytest.mark.parametrize(("heading", "per_camera"), [("Of the node", False), ("Of each camera", True)])
def test_the_manual_lists_every_parameter(heading, per_camera):
    def allowed(schema):
        return f"{schema['minimum']:g} to {schema['maximum']:g}" if "minimum" in schema else schema.get("enum", [])

    listed = [
        (name, kind, yaml.safe_load(default), values if " to " in values else re.findall(r"[\w-]+", values), meaning)
        for name, kind, default, values, meaning in table(heading)
    ]
    assert listed == [
        (name, ROS_TYPES[schema["type"]], schema["default"], allowed(schema), schema["description"])
        for name, schema in SCHEMA.items()
        if (name in CameraParameters.model_fields) == per_camera
    ]


def test_the_manual_lists_every_topic():
    declared = [each for each in (*vars(topics).values(), ROIS, OBJECTS) if isinstance(each, topics.Topic)]
    assert {(name, kind, "transient local" in meaning) for name, _, kind, meaning in table("Topics")} == {
        (each.name, f"{each.type.__module__.split('.')[0]}/{each.type.__name__}", each.latched) for each in declared
    }


@pytest.mark.parametrize(
    ("file", "place"),
    [
        ("detector", ["Launch arguments"]),
        ("autoware", ["Autoware", "planners.md"]),
        ("nav2", ["Nav2", "planners.md"]),
    ],
)
def test_the_manual_lists_every_launch_argument(file, place):
    listed = {
        name: (default.strip('"'), meaning) for name, default, meaning in table("Launch arguments") + table(*place)
    }
    assert listed == {
        name: (default.removeprefix(f"{ROOT}/"), meaning)
        for name, (default, meaning) in load(LAUNCH_FILE.with_name(f"{file}.launch.py"))["ARGUMENTS"].items()
    }


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"backend": "gpu"}, "backend is 'gpu': choose from auto, tensorrt, cuda, cpu"),
        ({"method": "nanspot"}, "method is 'nanspot': choose from fused"),
        ({"known_threshold": 70}, "known_threshold is 70: .*less than or equal to 1"),
        ({"known_threshold": float("nan")}, "known_threshold is nan"),
        ({"unknown_threshold": "0,5"}, "unknown_threshold is '0,5': .*number"),
        ({"unknown_threshold": True}, "unknown_threshold is True"),
        ({"gpu_id": -1}, "gpu_id is -1"),
        ({"bundle": 2024}, "bundle is 2024: .*string"),
        ({"cameras": list("abcdefghijklmnopq")}, "cameras is .*at most 16"),
        ({"cameras": ["front", "front"]}, "distinct names"),
        ({"cameras": ["front left"]}, "distinct names"),
        ({"cameras": ["rear"], "rear.max_rate": 5}, "no parameter 'rear.max_rate': choose from max_rate_hz"),
        ({"cameras": ["rear"], "rear.gpu_id": 1}, "no parameter 'rear.gpu_id'"),
        ({"cameras": ["rear"], "rear.crop": [0, -1, 0, 0]}, r"rear.crop is \[0, -1, 0, 0\]"),
        ({"pitch_deg": 3}, "no effect without height_m"),
        ({"vehicle": True}, "needs a maximum age"),
        ({"vehicle": True, "max_age_s": 1, "backend": "cpu"}, "only on a GPU"),
        ({"autoware": "beside"}, "needs a label_map"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(given, reason):
    with pytest.raises(InputError, match=reason):
        parse_cameras(given, parse_parameters(given))


def test_a_near_miss_of_a_name_is_the_nodes_to_refuse_and_autowares_global_parameters_are_not():
    autowares = (
        "wheel_radius wheel_width wheel_base wheel_tread front_overhang rear_overhang vehicle_height max_steer_angle"
    )
    assert not [name for name in [*autowares.split(), "planner.gain"] if is_ours(name, ["rear"])]
    assert all(is_ours(name, ["rear"]) for name in ("unknown_treshold", "height", "Bundle", "rear.gain", "raer.crop"))


def test_a_choice_may_be_in_any_letter_case():
    given = {"backend": "TensorRT", "cameras": ["rear"], "rear.pixels": "Raw"}
    common = parse_parameters(given)
    assert (common.backend, parse_cameras(given, common)["rear"].pixels) == ("tensorrt", "raw")


def test_a_threshold_of_zero_is_a_threshold():
    assert parse_parameters({"unknown_threshold": 0}).settings == Settings(unknown_threshold=0.0)


def test_detections_have_the_type_hash_of_the_released_vision_msgs(rig):
    topics.DETECTIONS.advertise(rig.probe)
    (publisher,) = rig.wait(lambda: rig.probe.get_publishers_info_by_topic(f"{rig.namespace}/probe/detections"))
    if not hasattr(publisher, "topic_type_hash"):
        pytest.skip("Humble has no type hashes")
    assert str(publisher.topic_type_hash) == "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"


@pytest.mark.parametrize("file", ["nav2.yaml", "nav2_humble.yaml", "detector.rviz"])
def test_the_files_for_nav2_and_rviz_name_topics_of_the_node(file):
    text = (ROOT / "config" / file).read_text()
    named = set(re.findall(r"/cgs_detector/\w+", yaml.dump(yaml.safe_load(text))))
    declared = [each.name for each in vars(topics).values() if isinstance(each, topics.Topic)]
    assert named & {"/cgs_detector/obstacles", "/cgs_detector/keep_out"}
    assert named <= {name.replace("~", "/cgs_detector") for name in declared}
