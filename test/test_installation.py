from pathlib import Path

import pytest

from cgs_perception.installation import Installation, Package

JAZZY = {"ROS_DISTRO": "jazzy"}


@pytest.fixture
def traps(tmp_path):
    """The traps of a sound installation after some changes. A version that starts with `apt` is the system's."""

    def traps(packages=None, environment=JAZZY, modules=("rclpy", "vision_msgs"), jetson=False, folder=tmp_path):
        copies = {
            name: [Package(v.removeprefix("apt"), not v.startswith("apt"), folder) for v in versions.split()]
            for name, versions in (packages or {}).items()
        }
        return Installation("3.12", tmp_path, environment, copies, frozenset(modules), jetson).traps()

    return traps


def test_sound_installations_have_no_traps(traps):
    beside_ros = {"numpy": "1.26.4 apt1.24.0", "cv-bridge": "apt4.1.0", "pytest": "8.4.2"}
    assert traps(beside_ros, modules=("rclpy", "vision_msgs", "cv_bridge", "launch_testing")) == []
    assert traps({"ros-rclpy": "7.1.6", "ros-std-msgs": "5.3.6", "opencv-python-headless": "5.1"}, {}) == []
    assert traps({"numpy": "2.4.0"}, {}, ()) == []


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        ({"modules": ()}, "source its setup.bash"),
        ({"modules": ["rclpy"]}, "apt install ros-jazzy-vision-msgs"),
        ({"packages": {"ros-rclpy": "7.1.6"}}, "mixed with ROS 2 jazzy"),
        ({"packages": {"ros-rclpy": "7.1.6"}, "environment": {}, "folder": Path("/other")}, "through PYTHONPATH"),
        ({"packages": {"ros-rclpy": "7.1.6", "ros-std-msgs": "5.5.0"}, "environment": {}}, "partly Jazzy's"),
        ({"packages": {"cv-bridge": "1.13.0"}}, "pip uninstall cv-bridge"),
        ({"packages": {"pytest": "9.0.1"}, "modules": ["rclpy", "vision_msgs", "launch_testing"]}, "pytest<9"),
        ({"packages": {"numpy": "2.4.0 apt1.26.4"}}, "numpy==1.*"),
        ({"packages": {"opencv-python": "4.9", "opencv-python-headless": "5.1"}}, "overwrite each other"),
        ({"packages": {"opencv-python": "5.1"}, "modules": ["rclpy", "vision_msgs", "cv_bridge"]}, "hides the OpenCV"),
        ({"packages": {"torch": "2.8.0+cpu"}, "jetson": True}, "NVIDIA's build"),
        ({"packages": {"tensorrt": "11.0 apt10.3"}, "jetson": True}, "hides JetPack's own"),
    ],
)
def test_each_trap_is_named_with_its_cure(traps, changes, cure):
    (trap,) = traps(**changes)
    assert cure in trap


def test_a_venv_that_hides_the_system_matters_only_beside_a_ros(traps, tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("include-system-site-packages = false\n")
    assert "--system-site-packages" in traps()[0]
    assert traps(environment={}) == []


def test_a_ros_built_for_another_python_is_named(traps, tmp_path):
    (tmp_path / "humble/local/lib/python3.10/dist-packages/rclpy").mkdir(parents=True)
    assert "built for python3.10" in traps(environment={"AMENT_PREFIX_PATH": str(tmp_path / "humble")})[0]


def test_a_node_that_colcon_tied_to_the_systems_python_is_named(traps, tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("include-system-site-packages = true\n")
    node, environment = tmp_path / "ws/lib/cgs_perception/detector", {"AMENT_PREFIX_PATH": str(tmp_path / "ws")}
    node.parent.mkdir(parents=True)
    node.write_text("#!/usr/bin/python3\n")
    assert f"python:={tmp_path}/bin/python" in traps(environment=environment)[0]
    node.write_text(f"#!{tmp_path}/bin/python\n")
    assert traps(environment=environment) == []
